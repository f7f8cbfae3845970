"""A key's life at the page, in Chromium: set-up, advice, backups, a spare and the settings."""

import base64
import subprocess

from qey.shared.recovery_code import BackupRecipient, RecoveryCode
from tests.host.support import PIN, accepts, add_passkey, client_pin, info, qey
from tests.support.commands import forget_rights
from tests.support.swtpm import Swtpm


def swap(key, state):
    key.state = key.state.with_name(state)
    key.replug()


def test_a_new_key_is_set_up_with_a_sheet_that_is_checked(new_key, owner, data_folder, tmp_path):
    owner.click("Set up the key", "Go on").sees("This PIN was chosen at random")
    owner.new_pin("short").sees("must have")
    owner.type("New PIN", PIN).enter("Once more", "another")
    owner.new_pin(PIN).sees("Qey recovery code")
    pdf = owner.page.send("Page.printToPDF")["data"]
    owner.click("I have it on paper")
    for _ in range(3):
        owner.sees("Recovery code")
        owner.enter("Recovery code", str(RecoveryCode.new()))
    owner.sees("does not have this code yet")
    assert not info(new_key).options["clientPin"]
    code = owner.take_down_code()
    owner.done("The key is set up")
    owner.sees("This key is safe")
    assert (
        accepts(new_key, PIN) and "is whole" in qey(None, "restore", "--dry-run", typed=[code]).out
    )
    kept = "[location.href, history.state, {...localStorage}, {...sessionStorage}, document.cookie]"
    kept = owner.page.evaluate(f"JSON.stringify({kept}) + document.documentElement.outerHTML")
    assert PIN not in kept and code[:11] not in kept and "#" not in kept.partition(",")[0]
    printed = subprocess.check_output(["pdftotext", "-", "-"], input=base64.b64decode(pdf)).decode()
    assert all(group in printed for group in code.split()) and "Cancel" not in printed


def test_a_key_with_a_tpm_is_set_up_for_it_and_home_notices_a_dead_chip(new_key, owner, tmp_path):
    with Swtpm(tmp_path / "chip") as chip:
        new_key.flags = ["--tpm", chip.tcti]
        new_key.replug()
        owner.click("Set up the key", "Go on").new_pin(PIN).take_down_code()
        owner.done("The key is set up")
        assert qey(new_key, "info", "--json").json()["protect"] == "tpm"
        add_passkey(new_key, "bank.example", "me")
        chip.cut()
        new_key.replug()
        owner.sees("Locked")
        owner.click("Passkeys", "Show the passkeys").enter("PIN", PIN).sees("bank.example")
        owner.click("Home")
        chip.stop()
        new_key.replug()
        assert "reset" not in owner.sees("The TPM does not answer").lower()


def test_home_leads_a_key_that_was_only_used_to_a_pin_and_a_code(new_key, owner, tmp_path):
    client_pin(new_key).ctap.make_credential(
        bytes(32),
        {"id": "old.example"},
        {"id": b"1"},
        [{"type": "public-key", "alg": -7}],
        options={"rk": True},
    )
    assert "no recovery code" in owner.sees("The key has no PIN")
    owner.click("Set a PIN").new_pin(PIN).done("The PIN is set")
    owner.click("Review them", "Show the passkeys").enter("PIN", PIN).sees("not sealed")
    owner.click("Home").sees("1 passkey is not sealed")

    (drive := tmp_path / "QEY").mkdir()
    (drive / "qey-card.txt").touch()
    owner.click("Get a recovery code").sees("Unplug the key")
    new_key.unplug()
    code = owner.click("Go on").enter("Drive", str(drive)).take_down_code()
    owner.done("Eject the card")
    assert BackupRecipient.read(drive / "qey-recovery.bin").belongs_to(RecoveryCode.parse(code))
    new_key.flags = ["--recovery", str(drive / "qey-recovery.bin")]
    new_key.plug_in()
    owner.click("Make a backup").enter("PIN", PIN).done("The backup holds")
    assert "A backup is due" not in owner.sees("needs a moment")
    owner.click("Show them", "Show the passkeys").enter("PIN", PIN).click("Delete old.example")
    owner.sees("for good")
    owner.click("Delete").enter("PIN", PIN).is_back().click("Home")
    owner.sees("This key is safe")  # since the backup has refreshed itself


def test_a_key_in_use_gets_its_twins_new_code_by_its_card(code, owner, tmp_path):
    (drive := tmp_path / "QEY").mkdir()
    (drive / "qey-card.txt").touch()
    twins_code = RecoveryCode.new()
    owner.click("Backup", "Enter a recovery code").sees("Unplug the key")
    owner.click("Go on").enter("Drive", str(drive)).enter("Recovery code", str(twins_code))
    owner.done("Eject the card")
    assert BackupRecipient.read(drive / "qey-recovery.bin").belongs_to(twins_code)


def test_home_notices_a_key_that_goes_locks_is_blocked_or_is_out_of_order(new_key, code, owner):
    owner.sees("This key is safe")
    new_key.unplug()
    owner.sees("Plug in your Qey")
    new_key.plug_in()
    owner.click("Unlock").enter("PIN", "not the PIN").sees("Wrong PIN; 7 tries left")
    owner.enter("PIN", PIN).is_back().sees("Plugged in")
    for _ in range(8):
        new_key.replug()
        qey(new_key, "unlock", typed=["not the PIN"])
    blocked = owner.sees("The PIN is blocked")
    assert "backed up" not in blocked and "qey pin" not in blocked
    owner.click("Replace a forgotten PIN", "Go on").enter("Recovery code", code)
    owner.new_pin("dove jilu pesu niko").done("The key has its new PIN")
    assert accepts(new_key, "dove jilu pesu niko")
    new_key.unplug()
    (new_key.state / "passkeys.db").write_bytes(b"damaged" * 1000)
    new_key.plug_in()
    assert "passkeys.db" in owner.sees("out of order")


def test_a_backup_is_made_checked_and_restored(new_key, code, owner, downloads):
    add_passkey(new_key, "example.com", "ann")
    owner.sees("No backup holds 1 passkey")
    owner.click("Make a backup").enter("PIN", PIN).click("Save a copy").done("1 passkey")
    copy = owner.until(lambda: next(downloads.glob("*.backup"), None))
    new_key.unplug()
    owner.sees("Plug in your Qey")
    owner.click("Backup", "Check a backup").choose_file(__file__).click("Go on")
    owner.sees("test_life.py is not a Qey backup")
    owner.click("Cancel", "Check a backup", "Go on").enter("Recovery code", code).done("is whole")
    swap(new_key, "another")
    owner.click("Restore a backup").choose_file(copy).click("Go on")
    owner.enter("Recovery code", code).new_pin("the second PIN, and longer").done("Restored")
    assert "ann" in qey(new_key, "passkeys", "list", typed=["the second PIN, and longer"]).output()


def test_a_spare_is_made_falls_behind_and_is_updated(new_key, code, owner):
    swap(new_key, "spare")
    owner.click("Make it a spare", "Go on").enter("Recovery code", code).new_pin(PIN)
    owner.done("This key is a spare now")
    swap(new_key, "key")
    add_passkey(new_key, "example.com", "ann")
    assert "spare" not in owner.sees("A backup is due")
    owner.click("Make a backup").enter("PIN", PIN).done("The backup holds")
    owner.sees("Your spare is behind")
    owner.click("Update the spare").sees("The spare must be the key that is plugged in")
    swap(new_key, "spare")
    owner.click("Go on").enter("PIN", PIN).done("1 added")
    swap(new_key, "key")
    assert "behind" not in owner.sees("This key is safe")


def test_each_setting_is_changed_and_a_reset_says_what_is_lost(new_key, code, owner):
    second, third = "the second PIN, and longer", "the third long PIN"
    owner.click("Settings", "Check the key").done("in order")
    owner.click("Change the PIN").enter("Current PIN", PIN).new_pin(second).done("changed")
    owner.click("Turn on Smart card").done("The smart card is on")
    owner.click("Keys", "Make a secret in slot 2").enter("PIN", second).done(
        "Slot 2 has its secret"
    )
    owner.click("Replace the secret").sees("no longer opens")
    assert owner.focused() == "Cancel"
    owner.press("Escape").is_back().click("Settings", "Change the protection", "pin", "Go on")
    owner.sees("Second factors will need the PIN")
    owner.click("Go on").enter("Current PIN", second).new_pin(third).done("protection is pin")
    owner.click("Turn on Ask for the PIN").enter("PIN", third).sees("On. Even where")
    owner.click("Check the key").done("1 challenge secret is not sealed")
    shown = qey(new_key, "info", "--json").json()
    assert (shown["protect"], shown["challenge_slots"], shown["always_uv"]) == ("pin", [2], True)
    forget_rights()
    qey(new_key, "otp", "add", "a", typed=["AAAA"], prelude=NO_BACKUP).output()
    owner.click("Lock").sees("Locked")
    assert "1 one-time code account" in owner.click("Reset the key", "No").sees("Erase the key?")
    new_key.replug()
    assert "keep or destroy its card" in owner.click("Reset").done("The key is erased")
    owner.click("Home", "Set up the key", "Go on").sees("Stop the emulator and start it again")
    new_key.replug()
    owner.new_pin(PIN).take_down_code()
    owner.done("The key is set up")
    shown = qey(new_key, "info", "--json").json()  # a buyer has none of the seller's choices
    assert (shown["protect"], shown["always_uv"], shown["smartcard"]) == ("file", False, False)


NO_BACKUP = "import qey.host.backup.saving as s; s.after_new_secret = lambda *both: None"
