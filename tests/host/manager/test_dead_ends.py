"""A refusal, a cancel or an interruption leaves the owner with what they typed, and the truth."""

import re

from qey.shared.recovery_code import RecoveryCode
from tests.host.otp.samples import BASE_32, LINKS, picture
from tests.host.support import PIN, accepts, qey
from tests.support.owner import swap

VOID = "so that sheet is void"


def needs_touches(key):
    key.presence = "terminal"
    key.replug()


def test_a_refused_form_comes_back_with_its_text_and_states_its_limits(new_key, code, owner):
    owner.click("Codes", "Add an account").sees("at most 64 bytes")
    owner.type("Link or secret", "not a secret!").enter("Name", "é" * 33)
    assert owner.step() == "form" and "base 32" not in owner.text()
    assert "Try again" not in owner.enter("Name", "Bank").sees("must be in base 32")
    assert (owner.value("Link or secret"), owner.value("Name")) == ("not a secret!", "Bank")
    owner.paste(picture=b"no picture").sees("image.png")
    owner.enter("Link or secret", BASE_32).enter("PIN", PIN).done("Added 1 account: Bank.")


def test_a_form_that_is_sent_goes_before_anything_more_can_be_typed(new_key, owner):
    owner.click("Set up the key").sees("More choices")
    send = """(async () => {
        document.querySelector("dialog form").requestSubmit();
        await null;
        return document.querySelector("dialog").dataset.state;
    })()"""
    assert owner.page.evaluate(send) == "working"


def test_links_and_screenshots_are_pasted_on_the_view(new_key, code, owner):
    owner.click("Codes").sees("no accounts yet")
    owner.paste(picture=picture(LINKS[1])).enter("PIN", PIN).done("Added 1 account: Shop:me.")
    two = f"otpauth://hotp/A?secret={BASE_32}\notpauth://hotp/B?secret=AAAAAAAA"
    owner.paste(text=two).click("Add").done("Added 2 accounts: A and B.")
    owner.click("Add an account").enter("Link or secret", two.replace("hotp/", "hotp/X"))
    owner.done("Added 2 accounts: XA and XB.")
    for name in "A", "XA":
        assert qey(new_key, "otp", "code", name).output() == "755224\n"


def test_set_up_keeps_its_suggestion_and_says_when_its_sheet_is_void(new_key, owner):
    needs_touches(new_key)
    assert "Restore a backup" in owner.click("Settings").sees("Your first Qey")
    assert "Set a PIN" not in owner.text()
    owner.click("Set up the key").sees("More choices")
    assert "second place" in owner.page.evaluate("document.activeElement.labels[0].innerText")
    suggested = re.search(r"(\w{4} ){4}\w{4}\n", owner.press("Enter").sees("At least 8 char"))[0]
    assert suggested in owner.new_pin("short").sees("must have")
    assert (owner.value("New PIN"), owner.value("Once more")) == ("short", "")
    owner.new_pin(PIN).click("I have it on paper")
    owner.enter("Recovery code", other := str(RecoveryCode.new())).sees("another recovery code")
    assert owner.value("Recovery code") == other
    owner.click("Cancel").sees(VOID)

    owner.click("Close", "Set up the key", "Go on").new_pin(PIN).take_down_code()
    owner.sees("Hold the key's button")
    owner.click("Cancel").sees(VOID)
    owner.click("Close", "Set up the key", "Go on").new_pin(PIN).take_down_code()
    owner.sees("Hold the key's button")
    new_key.replug()
    owner.sees("If the key is still new when you plug it in again, the sheet")

    owner.click("Go on").new_pin(PIN).sees("Qey recovery code")
    owner.page.send("Page.reload")
    owner.sees(VOID)


def test_a_cancelled_backup_keeps_its_warning_and_a_second_import_makes_it(new_key, code, owner):
    qey(new_key, "otp", "add", "Bank", typed=[BASE_32]).output()  # with no PIN, and so no backup
    needs_touches(new_key)
    assert accepts(new_key, PIN)
    for is_cancelled in True, False:
        owner.click("Codes", "Add an account").type("Link or secret", BASE_32).enter("Name", "Bank")
        owner.enter("PIN", PIN).sees("Touch the key's button")
        owner.click("Cancel") if is_cancelled else new_key.touch()
        said = owner.done("1 was on the key already")
        assert ("Warning: no backup holds that yet" in said) == is_cancelled
        assert qey(new_key, "info", "--json").json()["backed_up"] != is_cancelled


def test_a_locked_key_keeps_the_setting_that_it_cannot_tell(new_key, owner):
    qey(new_key, "setup", "--protect", "pin", typed=[PIN]).output()
    new_key.replug()
    assert "Ask for the PIN at every use" in owner.click("Settings").sees("Unlock the key to see")
    owner.click("Unlock").enter("PIN", PIN).sees("On. Even where")
    owner.click("Home").sees("This key is safe")


def test_a_restore_is_weaker_only_if_the_owner_names_the_protection(new_key, owner):
    code = qey(new_key, "setup", "--protect", "pin", typed=[PIN]).output().strip()
    swap(new_key, new_key.state.with_name("another"))
    owner.looks_away(False).click("Restore a backup", "More choices", "Allow weaker", "Go on")
    assert owner.step() == "form"
    assert "which protection" in owner.page.evaluate("document.activeElement.validationMessage")
    owner.click("file", "Go on").enter("Recovery code", code).new_pin(PIN).done("Restored")
    assert qey(new_key, "info", "--json").json()["protect"] == "file"


def test_home_and_the_doctor_name_what_is_not_sealed_and_rows_mark_it(new_key, owner, paper):
    new_key.flags = ["--recovery", str(paper.file)]
    new_key.replug()
    for words in ("ssh", "new", "work"), ("age", "new", "files"), ("otp", "add", "Bank"):
        qey(new_key, *words, "--allow-weaker", typed=[BASE_32]).output()
    owner.click("Set a PIN").new_pin(PIN).done("The PIN is set")
    qey(new_key, "otp", "add", "Sealed", typed=[BASE_32, PIN]).output()
    home, doctor = owner.sees("up to date"), qey(new_key, "doctor").output()
    for noun in "SSH key", "age key", "one-time code account":
        assert f"1 {noun} is not sealed" in home and f"todo  seal        1 {noun} is not" in doctor
    assert "This key is safe" not in home
    assert "Sealed" not in owner.click("Show them (1 one-time").sees("Banknot sealed")
    assert "filesnot sealed" in owner.click("Home", "Show them (1 SSH").sees("worknot sealed")
    qey(new_key, "protect", "pin", "--yes", typed=[PIN, "dove jilu pesu niko"]).output()
    new_key.replug()
    assert "This key is safe" not in owner.click("Home").sees("A locked key cannot tell")


def test_a_challenge_secret_from_before_the_protection_that_seals_it_is_named(new_key, code, owner):
    stronger = "dove jilu pesu niko"
    qey(new_key, "challenge", "new", "--yes", typed=[PIN]).output()
    assert "not sealed" not in qey(new_key, "doctor").output()  # since "file" does not promise it
    qey(new_key, "protect", "pin", "--yes", typed=[PIN, stronger]).output()
    qey(new_key, "challenge", "new", "--slot", "1", "--yes", typed=[stronger]).output()
    assert "This key is safe" not in owner.sees("1 challenge secret is not sealed")
    assert "todo  seal        1 challenge secret is not" in qey(new_key, "doctor").output()
    owner.click("Show them", "Delete the secret in slot 2").sees("no longer opens")
    owner.click("Delete").enter("PIN", stronger).sees("Slot 2 is empty")
    owner.click("Home").sees("This key is safe")
