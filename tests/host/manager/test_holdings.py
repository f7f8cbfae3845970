"""Passkeys, codes, and SSH and age keys at the page, in Chromium."""

import re
import shutil

import pytest

from tests.fixtures.write_records import RECORDS
from tests.host.otp.samples import BASE_32, FILES, LINKS, google_page, picture
from tests.host.support import PIN, add_passkey, qey
from tools.targets import stores

MARKUP = "<img src=x onerror=alert(1)>\u202e"


def clipboard(owner):
    both = ["clipboardReadWrite", "clipboardSanitizedWrite"]  # it denies all that is not named
    owner.page.send("Browser.grantPermissions", permissions=both)
    return owner.page.evaluate("navigator.clipboard.readText()")


def test_passkeys_are_searched_renamed_and_deleted_and_names_stay_text(new_key, code, owner):
    add_passkey(new_key, "bank.example", "Zoë", algorithm=-48)
    add_passkey(new_key, "shop.example", MARKUP)
    listed = (
        owner.click("Passkeys", "Show the passkeys").enter("PIN", PIN).sees("2 passkeys, 1 post")
    )
    assert MARKUP[:-1] + r"\u{202e}" in listed
    assert owner.page.evaluate("document.querySelectorAll('main img').length") == 0
    assert "shop" not in owner.type("Search", "ZOE").text()
    owner.click("Rename").enter("User name", "Ann").enter("PIN", PIN).sees("Renamed the")
    owner.type("Search", "shop").click("Delete").sees("You can no longer sign in with it")
    owner.click("Delete").enter("PIN", PIN).sees("1 passkey, 1 post")
    [left] = qey(new_key, "passkeys", "list", "--json", typed=[PIN]).json()
    assert (left["rp_id"], left["name"]) == ("bank.example", "Ann")
    qey(new_key, "lock").output()
    assert "bank" not in owner.sees("Show the passkeys")


def test_ten_thousand_passkeys_show_progress_and_draw_one_page(new_key, owner, tmp_path):
    new_key.state = stores.with_pin(tmp_path, 10_000, "file").state
    new_key.replug()
    owner.click("Passkeys", "Show the passkeys").enter("PIN", stores.PIN)
    owner.until(lambda: (owner.page.evaluate("document.querySelector('progress')?.value") or 0) > 0)
    assert owner.sees("10,000 passkeys").count("Rename") == 50
    assert owner.click("Show more").text().count("Rename") == 100
    assert owner.type("Search", "site9876").text().count("Rename") == 1


def test_accounts_come_by_link_secret_screenshot_and_file(new_key, code, owner, tmp_path):
    owner.click("Codes", "Add an account").enter("Link or secret", LINKS[2])
    owner.enter("PIN", PIN).done("A new backup")
    owner.click("Add an account").type("Link or secret", BASE_32).enter("Name", MARKUP[:-1])
    owner.done("Added 1 account")
    owner.click("Add an account").sees("Paste a screenshot")
    owner.paste(picture=picture(LINKS[1]))
    owner.done("Added 1 account")
    (export := tmp_path / "export.json").write_text(FILES["2FAS"])
    (page := tmp_path / "page.png").write_bytes(picture(google_page(1, 2, "Mail")))
    owner.click("Import a file").choose_file(export, page)
    said = owner.click("Import").done("2 were on the key")
    assert "Added 3 accounts: Bänk:me@example.com, Steam:me and Mail." in said
    assert "Page 2 of the 2" in said and "files hold the secrets" in said
    assert MARKUP[:-1] in owner.sees("6 accounts")
    owner.click("Rename Steam").enter("Name", "Games:me").done("now digits")

    owner.click("Get a code for VPN", "Copy the code").sees("Copied")
    assert clipboard(owner) == "162583"
    owner.click("Get a code for Shop").until(lambda: re.search(r"\d{8}\s+\d+ s", owner.text()))
    owner.page.evaluate("Date.now = (now => () => now() + 61_000)(Date.now)")
    owner.until(lambda: not re.search(r"\d{6}", owner.text()))
    owner.click("Rename Shop").enter("Name", "Store:me").sees("Store")
    owner.click("Delete VPN").sees("goes on asking for codes")
    owner.click("Delete").enter("PIN", PIN).sees("5 accounts")
    assert "Store:me" in qey(new_key, "otp", "list").output()


def test_ssh_and_age_keys_are_made_and_what_is_public_is_the_commands(
    new_key, code, owner, downloads
):
    owner.click("Keys", "Make an SSH key").enter("Name", "work").enter("PIN", PIN).done("is made")
    owner.click("Copy work").sees("Copied")
    assert f"{clipboard(owner)}\n" == qey(new_key, "ssh", "list").output()
    owner.click("Make an age key").enter("Name", "files").enter("PIN", PIN).done("A new backup")
    owner.click("Save files")
    saved = owner.until(lambda: next(downloads.glob("files.txt"), None))
    assert saved.read_text() == qey(new_key, "age", "list").output()
    owner.click("Delete files").sees("Every file that is encrypted only to it")
    owner.click("Delete").enter("PIN", PIN).is_back().until(
        lambda: "Deleted the age key files" in (t := owner.text()) and "files\n" not in t
    )
    assert qey(new_key, "age", "list", "--json").json() == []


def test_an_openpgp_keys_fingerprint_is_copied(new_key, owner, tmp_path):
    new_key.state = shutil.copytree(RECORDS / "state", tmp_path / "with-openpgp")
    new_key.replug()
    owner.sees("Locked")
    owner.click("Keys").sees("Signature key")
    owner.click("Copy the fingerprint").sees("Copied")
    assert clipboard(owner) == qey(new_key, "openpgp", "list", "--json").json()[0]["fingerprint"]


@pytest.mark.parametrize("kind", ["ssh", "otp"])
def test_a_new_key_is_set_up_first_and_with_no_guessable_pin(new_key, owner, kind):
    if kind == "ssh":
        owner.click("Keys", "Make an SSH key").enter("Name", "work")
    else:
        owner.click("Codes", "Add an account").enter("Link or secret", LINKS[2])
    owner.sees("Set up the key first?")
    owner.click("Go on").new_pin("12345678").sees("too easy to guess")
    owner.new_pin(PIN).take_down_code()
    if kind == "ssh":
        owner.enter("PIN", PIN)
    owner.done("A new backup")
    assert [each["sealed"] for each in qey(new_key, kind, "list", "--json").json()] == [True]
