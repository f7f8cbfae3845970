"""``qey otp``, ``qey challenge`` and ``qey smartcard``, as processes."""

import plistlib
import sys

import pytest

from qey.errors import QeyError
from qey.host.client import libccid
from qey.host.client.emulator import Emulator
from qey.host.commands.otp_choice import choose
from qey.shared.otp import Account
from tests.host.otp.samples import BASE_32, FILES, LINKS, google_page
from tests.host.support import PIN, Terminal, needs_terminal, qey
from tests.support.commands import forget_rights


@pytest.fixture
def code(new_key):
    return qey(new_key, "setup", typed=[PIN]).output().strip()


def otp(key, *words, typed=()):
    words += ("--allow-weaker",) * (words[0] in ("add", "import"))
    return qey(key, "otp", *map(str, words), typed=[*typed, PIN])


def test_an_account_is_added_found_renamed_and_deleted(new_key, code):
    added = otp(new_key, "add", "--hotp", "Bank:Ann", typed=[BASE_32.lower()])
    assert added.output() == "Bank:Ann is added.\n" and "A new backup" in added.err
    otp(new_key, "add", typed=[LINKS[1]]).output()
    assert "choose another name" in otp(new_key, "add", "Bank:Ann", typed=["AAAA"]).refusal()
    assert "base 32" in otp(new_key, "add", "x", typed=["123!"]).refusal()
    new_key.replug()
    assert otp(new_key, "code", "ANN").output() == "755224\n"
    assert "2 accounts match" in otp(new_key, "code", ":").refusal()
    otp(new_key, "rename", "shop", "Store:me").output()
    assert "--yes" in otp(new_key, "delete", "bank").refusal()
    otp(new_key, "delete", "bank", "--yes").output()
    assert otp(new_key, "list", "--json").json() == [
        {"name": "Store:me", "type": "totp", "algorithm": "SHA256", "digits": 8}
        | {"period": 60, "counter": None, "touch": True, "sealed": True}
    ]


def test_a_second_import_adds_nothing_and_no_secret_is_shown(new_key, code, tmp_path):
    file = tmp_path / "export.json"
    file.write_text(FILES["Aegis"].replace('"steam"', '"motp"').replace("Steam", r"\u001b[2JVPN"))
    first, second = (otp(new_key, "import", file) for _ in range(2))
    assert first.output() == "Added 3 accounts.\n"
    assert second.output() == "Added 0 accounts. 3 were on the key already.\n"
    assert "VPN:me was not taken" in first.err and "holds the secrets" in first.err
    assert not any(each in first.err + new_key.log() for each in (BASE_32, "\x1b", "delete"))


def test_deleting_is_advised_only_once_every_page_is_in(new_key, tmp_path):
    pages = [tmp_path / f"{number}.txt" for number in (1, 2, 3)]
    for number, page in enumerate(pages, 1):
        page.write_text(google_page(number, 3, f"{'long ' * 20}user{number}"))
    one = otp(new_key, "import", pages[0])
    assert "Pages 2 and 3 of the 3" in one.err and "delete" not in one.err
    assert "too long, and is now long" in one.err
    whole = otp(new_key, "import", *pages)
    assert whole.output() == "Added 2 accounts. 1 was on the key already.\n"
    assert "missing" not in whole.err and "delete them" in whole.err


def test_add_takes_neither_two_links_nor_one_page_of_several(new_key):
    for text in (LINKS[0] + LINKS[1], google_page(1, 2, "me")):
        assert "more than one account" in otp(new_key, "add", typed=[text]).refusal()


def test_an_account_of_steam_stays_one_under_another_name_or_its_owner_is_told(new_key):
    assert otp(new_key, "add", "Games", typed=[LINKS[3]]).output() == "Steam:Games is added.\n"
    assert "SHA1 Steam yes" in " ".join(otp(new_key, "list").output().split())
    assert "now digits" in otp(new_key, "rename", "games", "Games:me").err


@needs_terminal
def test_a_terminal_chooses_among_several_matches(new_key):
    for name, counter in [("GitHub:dev-work", 0), ("GitHub:ops-work", 1)]:
        otp(new_key, "add", "--hotp", "--counter", counter, name, typed=[BASE_32]).output()
    for answer, status, result in [("3", 1, "no number from 1 to 2"), ("2", 0, "287082")]:
        with Terminal(new_key, "otp", "code", "github work") as terminal:
            terminal.answer("Which one?", answer)
            assert terminal.status() == status and result in terminal.screen


def test_a_terminal_is_offered_no_choice_that_would_fill_its_screen(monkeypatch):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    with pytest.raises(QeyError, match="21 accounts match"):
        choose([Account(f"Site:{number}", b"") for number in range(21)])


def test_they_are_in_info_a_restore_and_a_spare(new_key, code, tmp_path):
    otp(new_key, "add", "--hotp", "VPN", typed=[BASE_32]).output()
    qey(new_key, "challenge", "import", typed=["ab " * 20, PIN]).output()
    shown = qey(new_key, "info", "--json").json()
    assert [shown[each] for each in ("otp_accounts", "challenge_slots", "smartcard")] == [
        1,
        [2],
        True,
    ]
    assert "--yes" in qey(new_key, "challenge", "new", typed=[PIN]).refusal()
    with Emulator(tmp_path / "spare") as spare:
        assert otp(new_key, "code", "VPN").output() == "755224\n"
        assert qey(new_key, "info", "--json").json()["backed_up"] is False
        made = qey(spare, "spare", typed=[code, PIN])
        assert made.status == 0 and "HOTP" in made.out + made.err
        assert qey(spare, "info", "--json").json()["smartcard"] is True
        qey(new_key, "backup", typed=[PIN]).output()
        qey(spare, "spare", typed=[PIN]).output()
        assert [otp(spare, "code", "VPN").output() for _ in range(2)] == ["287082\n", "359152\n"]
        qey(new_key, "backup", typed=[PIN]).output()
        qey(spare, "spare", typed=[PIN]).output()
        assert otp(spare, "code", "VPN").output() == "969429\n"  # it never goes back


def test_a_reset_names_what_is_in_no_backup(new_key):
    assert "no backup holds that" in otp(new_key, "add", "Bank", typed=[BASE_32]).err
    qey(new_key, "challenge", "new", "--yes", "--allow-weaker").output()
    warning = qey(new_key, "reset", "--yes").err
    assert "1 one-time code account" in warning and "A database that needs such a secret" in warning


def test_libccid_gets_the_key_once_and_keeps_its_other_readers(tmp_path):
    usb_id = libccid.UsbId(0x1209, 1)
    assert "Install pcscd" in libccid.missing_step(usb_id, tmp_path).text
    file = tmp_path / "usr/lib/pcsc/drivers/ifd-ccid.bundle/Contents/Info.plist"
    file.parent.mkdir(parents=True)
    lists = {"ifdVendorID": ["0x1209"], "ifdProductID": ["0xBEEE"], "ifdFriendlyName": ["Other"]}
    file.write_bytes(plistlib.dumps(lists))
    assert "does not know" in libccid.missing_step(usb_id, tmp_path).text
    assert [libccid.add(usb_id, tmp_path) for _ in range(2)] == [[file], []]
    assert plistlib.loads(file.read_bytes())["ifdProductID"] == ["0x0001", "0xBEEE"]
    assert libccid.missing_step(usb_id, tmp_path) is None
    file.write_text("<plist>")
    with pytest.raises(QeyError, match="damaged"):
        libccid.add(usb_id, tmp_path)


def test_an_account_with_another_period_does_not_hide_behind_one_of_its_name(new_key, tmp_path):
    link, file = f"otpauth://totp/Router:ada?secret={BASE_32}", tmp_path / "links.txt"
    otp(new_key, "add", typed=[link]).output()
    file.write_text(f"{link}&amp;digits=8&amp;period=60")
    assert "Another account is named Router:ada" in otp(new_key, "import", file).err
    held = [(each["name"], each["period"]) for each in otp(new_key, "list", "--json").json()]
    assert held == [("Router:ada", 30), ("Router:ada (2)", 60)]


def test_a_file_that_has_counted_further_than_the_key_is_not_to_be_deleted(new_key, tmp_path):
    link, file = f"otpauth://hotp/Vpn:ada?secret={BASE_32}&counter=", tmp_path / "links.txt"
    otp(new_key, "add", typed=[f"{link}5"]).output()
    file.write_text(f"{link}90")
    later = otp(new_key, "import", file).err
    assert "Vpn:ada is at 5 on the key, but at 90 in this import" in later
    assert "Keep the other app" in later
    file.write_text(f"{link}5")
    assert "Keep the other app" not in otp(new_key, "import", file).err


def test_a_row_that_a_comma_has_shifted_is_named(new_key, tmp_path):
    file = tmp_path / "export.csv"
    file.write_text(
        "folder,favorite,type,name,login_uri,login_totp\n"
        f",,1,Shop,,{LINKS[1]},Shop,60,8\n"
        f",,1,Acme, Inc,,{LINKS[0]},Acme, Inc,30,6\n"
        ",,1,No secret,,,,,\n"
    )
    done = otp(new_key, "import", file)
    assert done.output() == "Added 1 account.\n"
    assert "Acme was not taken" in done.err and "No secret" not in done.err
    assert "delete" not in done.err


def test_importing_again_makes_the_backup_that_the_first_import_missed(new_key, code, tmp_path):
    (file := tmp_path / "links.txt").write_text(LINKS[0])
    forget_rights()
    assert "no backup holds that" in qey(new_key, "otp", "import", str(file)).err
    assert "A new backup" in otp(new_key, "import", file).err
    assert "backup" not in otp(new_key, "import", file).err
