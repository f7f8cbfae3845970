"""Each row tells its item from all others, is found by what it shows, and stays in its place."""

import subprocess
import time

import pyotp
import pytest
from fido2.ctap2 import ClientPin

from tests.host.otp.samples import BASE_32
from tests.host.support import PIN, add_passkey, client_pin, qey

PERSIAN, FAMILY = "علی\u200cرضا", "👩\u200d👩\u200d👧"  # noqa: RUF001


def add_accounts(key, tmp_path, *labels):
    links = (f"otpauth://totp/{label}secret={BASE_32}" for label in labels)
    (file := tmp_path / "links.txt").write_text("\n".join(links), encoding="utf-8")
    qey(key, "otp", "import", str(file)).output()


def add_namesake(key, user_id):
    client, digest = client_pin(key), bytes(32)
    token = client.get_pin_token(PIN, ClientPin.PERMISSION.MAKE_CREDENTIAL, "bank.example")
    client.ctap.make_credential(
        digest,
        {"id": "bank.example"},
        {"id": user_id, "name": "ann"},
        [{"type": "public-key", "alg": -7}],
        options={"rk": True},
        pin_uv_param=client.protocol.authenticate(token, digest),
        pin_uv_protocol=client.protocol.VERSION,
    )


def test_of_two_passkeys_with_one_name_the_keyboard_deletes_the_one_it_was_on(new_key, code, owner):
    add_namesake(new_key, b"1"), add_namesake(new_key, b"2")
    listing = ["passkeys", "list", "--json"]
    first, second = (each["id"][:12] for each in qey(new_key, *listing, typed=[PIN]).json())
    owner.click("Passkeys", "Show the passkeys").enter("PIN", PIN).is_back().sees(second)
    owner.page.evaluate("document.querySelector('.row:last-child button:last-child').focus()")
    assert first not in owner.press("Enter").sees(f"ID {second})\n\nYou can no longer")
    owner.press("Escape").is_back().press("Enter").sees(f"ID {second})\n\nYou can no longer")
    owner.click("Delete").enter("PIN", PIN).sees("Deleted the passkey for bank.example (ann, ES")
    assert first in owner.focused()  # its row, where one more Enter does nothing
    assert owner.page.evaluate("document.activeElement.tagName") == "LI"
    assert [each["id"][:12] for each in qey(new_key, *listing, typed=[PIN]).json()] == [first]


def test_a_rename_is_named_and_keeps_the_place_in_a_long_list(new_key, code, owner, tmp_path):
    add_accounts(new_key, tmp_path, *(f"Site{number:02}?period=60&" for number in range(70)))
    owner.click("Codes", "Show more", "Rename Site60").sees("the account Site60 (TOTP, 60 s)")
    scrolled = owner.page.evaluate("scrollY")
    owner.enter("Name", "Another").sees("Renamed Site60 (TOTP, 60 s) to Another.")
    assert owner.focused() == "Rename Another (TOTP, 60 s)"
    assert owner.looks_away(False).sees("Another").count("Get a code") == 70
    assert "Site59" in owner.text().partition("Another")[0] and scrolled > 1000
    assert owner.page.evaluate("scrollY") == scrolled
    assert qey(new_key, "otp", "list", "--json").json()[0]["period"] == 60


@pytest.mark.parametrize("width", [1100, 360])
def test_a_code_moves_no_button(new_key, code, owner, tmp_path, width):
    add_accounts(new_key, tmp_path, "Bank:me?digits=8&", "Shop?")
    owner.resize(width, 760)
    owner.click("Codes")
    buttons = ["Get a code for Bank", "Delete Bank", "Delete Shop"]
    places = list(map(owner.place_of, buttons))
    owner.click("Get a code for Bank").sees("Copy")
    assert list(map(owner.is_back().place_of, buttons)) == places


def test_a_code_that_is_about_to_end_gives_way_to_the_next(new_key, code, owner, tmp_path):
    add_accounts(new_key, tmp_path, "Bank?period=6&")
    owner.click("Codes").sees("Bank")
    time.sleep((4.5 - time.time()) % 6)
    asked_at = time.time()
    owner.click("Get a code").sees("Copy")
    shown, totp = (
        owner.page.evaluate("document.querySelector('output').value"),
        pyotp.TOTP(BASE_32, interval=6),
    )
    assert shown != totp.at(asked_at) and shown in (totp.now(), totp.at(time.time() - 3))


def test_search_finds_what_a_row_shows_an_address_and_a_bare_name(new_key, code, owner, tmp_path):
    add_passkey(new_key, "github.com", "Søren", algorithm=-48)
    add_passkey(new_key, "shop.co.uk", PERSIAN, FAMILY)
    add_passkey(new_key, "other.co.uk", "a\u200db")
    add_accounts(new_key, tmp_path, "GitHub:Zoë?", f"Bank:{PERSIAN}?period=60&")

    def found(query):
        owner.type("Search", query)
        return owner.page.evaluate("[...document.querySelectorAll('h3')].map(e => e.innerText)")

    shown = owner.click("Passkeys", "Show the passkeys").enter("PIN", PIN).sees("3 passkeys")
    assert PERSIAN in shown and FAMILY in shown and r"a\u{200d}b" in shown
    for query in "ml-dsa-44", "soren", "https://www.github.com/login?to=x", "gist.github.com":
        assert found(query) == ["github.compost-quantum"], query
    assert (
        found("https://www.shop.co.uk/") == found(PERSIAN.replace("\u200c", "")) == ["shop.co.uk"]
    )
    owner.click("Codes")
    assert found("https://github.com/sessions/two-factor") == found("zoe") == ["GitHub Zoë"]
    assert found("60 s") == [f"Bank {PERSIAN}"]
    owner.click("Rename").enter("Name", f"{FAMILY}:{PERSIAN}").sees("Renamed")
    assert "\\" not in owner.click("Delete").sees(f"{FAMILY}:{PERSIAN} for good?")


def test_an_ssh_key_has_its_fingerprint_its_steps_and_a_new_name(new_key, code, owner):
    for name in "work", "home":
        qey(new_key, "ssh", "new", name, typed=[PIN]).output()
    line = qey(new_key, "ssh", "list", "work").output()
    script = f"echo {line.split()[1]} | base64 -d | openssl sha256 -binary | base64"
    fingerprint = f"SHA256:{subprocess.check_output(['bash', '-c', script], text=True)[:43]}"
    shown = owner.click("Keys").sees(fingerprint)
    for need in "OpenSSH 10.4", "qey ssh autostart on", "PubkeyAcceptedKeyTypes +ssh-*ed25519*":
        assert need in shown
    owner.click("Delete work").sees(f"Delete the SSH key work ({fingerprint})")
    owner.click("Cancel").is_back().click("Rename work").enter("Name", "home").enter("PIN", PIN)
    owner.sees("Another SSH key has that name")
    owner.enter("Name", "job").enter("PIN", PIN).sees("Renamed the SSH key work to job.")
    assert qey(new_key, "ssh", "list", "job").output() == line.replace(" work", " job")
    assert owner.focused() == f"Rename job ({fingerprint})"


def test_both_challenge_slots_are_filled_and_emptied(new_key, code, owner):
    owner.click("Keys")
    owner.click("Make a secret in slot 1").enter("PIN", PIN).done("Slot 1 has")
    owner.click("Make a secret in slot 2").done("Slot 2 has")  # whose backup takes no PIN
    owner.click("Delete the secret in slot 1").sees("needs slot 1 no longer opens")
    owner.click("Delete").enter("PIN", PIN).sees("Slot 1 is empty.")
    assert qey(new_key, "info", "--json").json()["challenge_slots"] == [2]
