"""otpauth links as sites, apps and clipboards really give them, and the names that they get."""

import json
import unicodedata

import pytest

from qey.errors import QeyError
from qey.host.client.otp import checked_name
from qey.host.otp import links
from qey.host.otp.found import Found
from qey.shared import search
from qey.shared.otp import MAX_TYPED_LENGTH, Account
from tests.host.otp.samples import ACCOUNTS, BASE_32, LINKS, SECRET, USUAL, parsed

S = f"secret={BASE_32}"
ADA = Account("ada", SECRET)


@pytest.mark.parametrize(
    ("link", "differences"),
    [
        (f"totp/ada?{S}&amp;digits=8&amp;amp;period=60", {"id": "60/ada", "digits": 8}),
        (f"totp/ada?{S}&algorithm=Algorithm.sha256", {"algorithm": "SHA256"}),
        (f"totp/ada?{S}&algorithm=null&digits=null&period=null&counter=null", {}),
        (f"totp/ada?{S}&period=60.0", {"id": "60/ada"}),
        (f"hotp/ada?{S}&period=x", {"is_hotp": True}),
        (f"totp/Steam:ada?{S}&issuer=Steam&digits=5", {"id": "Steam:ada"}),
        (f"totp/steam?{S}", {"id": "Steam:Steam"}),
        (f"steam/Valve:ada?{S}", {"id": "Steam:Valve:ada"}),
        (f"totp/ada?{S}&digits=5&steam", {"id": "Steam:ada"}),
        (f"totp/ada?{S}&digits=5&encoder=steam", {"id": "Steam:ada"}),
        (f"totp/Shop%3A%20Berlin%3Aada?{S}&issuer=Shop%3A%20Berlin", {"id": "Shop Berlin:ada"}),
        (f"totp/Shop%3A%20Berlin:ada?{S}", {"id": "Shop Berlin:ada"}),
        (f"TOTP/ada?SECRET={BASE_32}&{'Digits=7&' * 2}", {"digits": 7}),
    ],
)
def test_a_link_is_read_as_its_writer_means_it(link, differences):
    assert parsed(f"otpauth://{link}") == Found([ADA._replace(**differences)])


@pytest.mark.parametrize(
    ("rest", "why"),
    [
        ("?issuer=", "no secret"),
        ("?secret=018!", "not in base 32"),
        ("?secret=%C3%9FAAAAAA", "not in base 32"),
        (f"?{S} my bank", "words where a secret"),
        ("?secret=" + "A" * 2000, "secret is too long"),
        (f"?{S}&digits=9", "6 to 8 digits"),
        (f"?{S}&period=0", "a second or more"),
        (f"?{S}&period=-1", "not a whole number"),
        (f"?{S}&algorithm=MD5", "its algorithm"),
        (f"?{S}&encoder={BASE_32}", "an unknown kind"),
        (f"?{S}&digits=6&digits=8", 'more than one "digits"'),
        (f"?{S}&issuer=totp/bob?{S}", "more than one secret"),
        (f"&{S}", "no secret"),
        (f"?{S}&codeDisplay=%7B%22trashed%22%3Atrue%7D", "Ente's bin"),
        (f"?{S}&a={'a' * links.MAX_LENGTH}&digits=8", "link is too long"),
        (f"?{S}{'&' * 100}", "link is too long"),
    ],
    ids=lambda each: each[-24:],
)
def test_a_link_that_would_give_wrong_codes_is_named_without_its_secret(rest, why):
    result = parsed(f"otpauth://totp/ada{rest}\n{LINKS[0]}")
    [unfit] = result.unfit
    assert result.accounts == [USUAL] and unfit.name.endswith("ada") and why in unfit.why
    assert BASE_32[:16] not in str(unfit).upper()


@pytest.mark.parametrize("between", ["", " ", ",", ";", '", "', "\t"])
def test_links_that_are_pasted_together_stay_apart(between):
    assert parsed(f'"{between.join(LINKS)}"') == Found(ACCOUNTS)


def test_a_line_that_is_no_link_is_named_but_a_comment_is_not():
    [unfit] = parsed(f"# mine\n{LINKS[0]}\n\n{LINKS[1][1:]}").unfit
    assert unfit.name == "Line 4 of file"


@pytest.mark.parametrize("start", ["Site:" + "a" * 60, "é" * 40 + ":" + "é" * 30, "a" * 70])
def test_long_names_are_found_by_their_endings(start):
    endings = ["-staging", "-production"]
    result = parsed(*(f"otpauth://totp/{start}{each}?{S}&period=60" for each in endings))
    assert result.shortened == [each.name for each in result.accounts]
    for ending, account in zip(endings, result.accounts, strict=True):
        assert search.matches(result.accounts, ending) == [account]
        assert account.flaw() is None and account.name.count(":") == start.count(":")


def test_a_huge_name_is_never_normalized(monkeypatch):
    def normalize(form, text, real=unicodedata.normalize):
        assert len(text) < 2 * MAX_TYPED_LENGTH
        return real(form, text)

    monkeypatch.setattr(unicodedata, "normalize", normalize)
    huge = "e" + "\u0301\u0323" * 100_000
    assert parsed(json.dumps([{"label": huge, "secret": BASE_32}])).shortened
    assert search.matches([ADA], huge) == []
    with pytest.raises(QeyError, match="at most 64 bytes"):
        checked_name(huge)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("github work", ["GitHub:dev-work"]),
        ("WORK git", ["GitHub:dev-work"]),
        ("societe", ["Société:ada"]),
        ("github", ["GitHub:dev-work", "GitHub:ada"]),
        ("ada", ["ada"]),
        ("resume", ["Resume:x"]),
        (" ", []),
        ("\u0301", []),
    ],
)
def test_a_name_is_found_by_the_strictest_rule_that_fits(query, expected):
    held = ["GitHub:dev-work", "GitHub:ada", "Société:ada", "ada", "Resume:x", "Résumé:x"]
    matches = search.matches([Account(each, b"") for each in held], query)
    assert [each.id for each in matches] == expected


@pytest.mark.parametrize("name", ["ada", "A&B + C?:a/b#c%41 d", "Site:a:b", "12/34"])
def test_a_written_link_gives_the_account_back(name):
    for account in (*ACCOUNTS, *(each.named(name) for each in ACCOUNTS)):
        assert parsed(links.write(account)).accounts == [account]
