"""Other apps' exports: what is taken, what is named, and what is refused."""

import base64
import json
import random
import string

import pytest

from qey.errors import QeyError
from qey.host.otp import adding, exports, found
from qey.host.otp.entries import Unfit
from tests.host.otp.samples import (
    ACCOUNTS,
    BASE_32,
    COUNTING,
    FILES,
    FREE_OTP,
    JSON,
    LINKS,
    SECRET,
    STEAM,
    USUAL,
    field,
    google_link,
    google_page,
    google_payload,
    parsed,
)

CSV = FILES["Bitwarden's CSV"]
GOOGLES = [(SECRET, b"me@example.com", "Bänk".encode(), 1, 1, 2)]
GOOGLES += [(SECRET, b"VPN:me", b"VPN", 1, 1, 1, 7), (SECRET, b"Steam:me")]


def vault(**login):
    return json.dumps({"items": [{"name": "My bank", "login": {"username": "ada"} | login}]})


@pytest.mark.parametrize("app", FILES)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("\n", "\r")])
def test_each_app_gives_the_same_accounts(app, start, newline):
    assert parsed(start + FILES[app].replace("\n", newline)) == found.Found(ACCOUNTS)


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace("login_username", "Login Username").replace("LOGIN_TOTP", " Login Totp"),
        "sep=;\n" + CSV.replace(",", ";") + ";;;;\n",
        "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
    ],
    ids=["semicolons", "tabs", "words", "a line above", "quotes"],
)
def test_a_table_is_read_as_a_spreadsheet_saves_it(text):
    assert parsed(text) == found.Found(ACCOUNTS)


@pytest.mark.parametrize("app", JSON)
@pytest.mark.parametrize("damaged", [None, 7, {"login": 7, "content": {"uri": "lost"}}])
def test_a_damaged_entry_is_named_and_the_rest_are_taken(app, damaged):
    (first, *rest), export = JSON[app]
    result = parsed(json.dumps(export([first, damaged, *rest])))
    assert (result.accounts, result.unfit) == (ACCOUNTS, [Unfit("Entry 2", "it is damaged")])


def test_a_damaged_entry_goes_by_its_name_if_it_has_one():
    result = parsed(FILES["Aegis"].replace('"info"', '"lost"', 1))
    assert (result.accounts, result.unfit) == (ACCOUNTS[1:], [Unfit(USUAL.name, "it is damaged")])


def test_the_bytes_of_free_otp_are_signed():
    tokens = [FREE_OTP[0] | {"secret": secret} for secret in ([-1, -128, 127], [300])]
    result = parsed(json.dumps({"tokens": tokens}))
    assert [each.secret for each in result.accounts] == [b"\xff\x80\x7f"] and len(result.unfit) == 1


def test_proton_may_keep_a_secret_of_steam_in_base_64():
    text = FILES["Proton"].replace(f"//{BASE_32}", f"//{base64.b64encode(SECRET).decode()[:-1]}")
    assert text != FILES["Proton"] and parsed(text).accounts[-1] == STEAM
    assert parsed(text.replace("steam://", "steam://!!!!")).unfit == [Unfit("me", "it is damaged")]


def test_a_secret_that_is_no_text_is_named():
    result = parsed(FILES["andOTP"].replace(f'"{BASE_32}"', f'["{BASE_32}"]', 1))
    assert result.unfit == [Unfit(USUAL.name, "it has no secret")]


@pytest.mark.parametrize(
    ("label", "name"), [("bob", "My bank:bob"), ("", "My bank:ada"), ("Bank:bob", "Bank:bob")]
)
def test_bitwardens_title_and_user_fill_in_what_a_link_lacks(label, name):
    [account] = parsed(vault(totp=f"otpauth://totp/{label}?secret={BASE_32}")).accounts
    assert account.name == name


@pytest.mark.parametrize(
    "note",
    [
        "see phone",
        "call john soon",
        "it is on my other phone now",
        "look on my other phone now",
        "use the old authenticator",
        "microsoft authenticator",
        "authenticator backup",
        "GoogleAuthenticator",
        "googleauthenticator",
        "call your bank asap",
        "TEXT SENT FROM BANK",
        "backup stored inside locker",
        "seeotherphoneforcodes",
    ],
)
def test_a_note_in_the_field_for_a_secret_is_named(note):
    [unfit] = parsed(vault(totp=note)).unfit
    assert unfit.name == "My bank:ada" and "it has words" in unfit.why


@pytest.mark.parametrize("secret", ["gezd gnbv gy3t qojq", "GEZDG-NBVGY-3TQOJ-Q"])
def test_a_secret_in_groups_is_no_note(secret):
    assert parsed(vault(totp=secret)).accounts[0].secret == SECRET[:10]


def test_a_secret_that_happens_to_have_no_digit_is_no_note():
    chance = random.Random(1)
    for _ in range(200):
        secret = " ".join("".join(chance.choices(string.ascii_lowercase, k=4)) for _ in range(4))
        assert parsed(vault(totp=secret)).accounts, secret


def test_passkeys_are_said_to_be_left_behind():
    with pytest.raises(QeyError, match=r"1 passkey was not taken \(My bank:ada\)"):
        adding.require_any_account(parsed(vault(fido2Credentials=[{"rpId": "bank.example"}])))


def test_google_authenticators_export_is_read():
    result = parsed(google_link(google_payload(*GOOGLES)))
    assert result.accounts == [USUAL, COUNTING, STEAM] and not result.missing_pages()


@pytest.mark.parametrize(
    ("damage", "name"),
    [
        (field(1, b"\x0f\x00"), "Entry 2 of Google"),
        (google_payload((SECRET, b"odd", b"", 1, 1, 9)), "odd"),
        (google_payload(GOOGLES[1])[:-5], "The rest of Google"),
        (b"\x18\xff\xff\xff\xff\x07", "The rest of Google"),
        (field(3, b"pages"), "The rest of Google"),
    ],
)
def test_damage_in_googles_export_costs_only_what_it_touches(damage, name):
    result = parsed(google_link(google_payload(GOOGLES[0]) + damage))
    assert result.accounts == [USUAL] and result.unfit[0].name.startswith(name)


def test_googles_link_is_read_with_its_plus_signs_unescaped():
    link = google_link(google_payload((b"ab" + base64.b64decode("++++" * 4), b"me")))
    assert "%2B" in link and parsed(link.replace("%2B", "+")) == parsed(link)


def test_an_empty_export_of_google_is_named():
    assert [each.why for each in parsed(google_link(b"")).unfit] == ["it is empty"]


def test_the_pages_of_each_export_are_counted_apart():
    first, third = google_page(1, 3, "a"), google_page(3, 3, "c")
    other = google_page(2, 3, "b", export=8)
    assert parsed(first, third, other).missing_pages() == [([2], 3), ([1, 3], 3)]
    assert parsed(first, third, google_page(2, 3, "b")).missing_pages() == []


REFUSED = {
    "in Aegis, under": lambda: '{"header": {"slots": []}, "db": "AAAA"}',
    "in 2FAS, under": lambda: '{"services": [], "servicesEncrypted": "AAAA"}',
    "in Ente, under": lambda: '{"kdfParams": {}, "encryptedData": "AAAA"}',
    "in Bitwarden, export": lambda: '{"encrypted": true, "data": "AAAA"}',
    "in Proton Authenticator": lambda: '{"version": 1, "salt": "AAAA", "content": "AAAA"}',
    "without a password": lambda: b"AUTHENTICATORPRO\xff\xfe",
    "is a web page": lambda: f"<!DOCTYPE html>\n<code>{LINKS[0]}</code>",
    "cut short at line": lambda: FILES["Aegis"][:-9],
    "save it as UTF-8": lambda: FILES["links"].encode("utf-16"),
    "stray quotation mark": lambda: CSV.replace("hunter2", '"hunter2', 1),
    "nested too deeply": lambda: '{"a":' * 100_000,
    "larger than": lambda: b" " * (exports.MAX_SIZE + 1),
    "1,000,000 lines": lambda: LINKS[0] + "\n" * (exports.MAX_PARTS + 1),
    "lines or values": lambda: "[" + "[]," * (exports.MAX_PARTS // 2) + "[]]",
    "or values": lambda: CSV + "," * exports.MAX_PARTS,
    "at most 10,000 entries": lambda: LINKS[0] + "\nx" * found.MAX_ENTRIES,
    "Qey can find": lambda: "a" * 200_000,
    "no accounts": lambda: "",
    "has no accounts": lambda: "BMW\nand other notes",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_gives_nothing_gets_its_cause(cause):
    with pytest.raises(QeyError, match=cause):
        parsed(LINKS[0], REFUSED[cause]())


def test_a_files_name_stays_text():
    with pytest.raises(QeyError) as refused:
        exports.parse([("a\x1b[2J.txt", b"nothing")])
    assert "a\\x1b[2J.txt" in str(refused.value)
