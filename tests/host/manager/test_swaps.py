"""The page shows the key that is plugged in, as it is now, and acts on no other."""

from tests.host.otp.samples import BASE_32
from tests.host.support import PIN, add_passkey, qey
from tests.support.commands import forget_rights
from tests.support.manager import second_tab
from tests.support.owner import swap


def test_a_row_of_one_key_never_deletes_anothers_account_of_that_name(new_key, code, owner):
    qey(new_key, "otp", "add", "Bank", typed=[BASE_32]).output()
    qey(new_key, "otp", "add", "Only-first", typed=[BASE_32]).output()
    owner.click("Codes").sees("Only-first")
    owner.looks_away()
    swap(new_key, new_key.state.with_name("other"))
    qey(new_key, "setup", typed=[PIN]).output()
    qey(new_key, "otp", "add", "Bank", typed=[BASE_32]).output()
    owner.click("Delete Bank").sees("Another Qey is plugged in")
    assert "Only-first" not in owner.click("Close").sees("1 account.")
    assert "Bank" in qey(new_key, "otp", "list").output()


def test_a_list_follows_the_command_line_and_another_tab(new_key, code, owner, devtools, server):
    add_passkey(new_key, "bank.example", "ann")
    qey(new_key, "age", "new", "files", typed=[PIN]).output()
    owner.click("Keys").sees("files\n")
    qey(new_key, "passkeys", "delete", "files", "--yes", typed=[PIN]).output()
    owner.until(lambda: "Copy" not in owner.text().replace("what Copy gives", ""))

    owner.click("Passkeys", "Show the passkeys").enter("PIN", PIN).sees("1 passkey")
    assert "Passkeys\n1" in owner.click("Home").sees("Last backup")
    forget_rights()
    add_passkey(new_key, "shop.example", "ann")
    assert "Passkeys\n1" not in owner.sees("lacks 1 passkey")

    owner.click("Codes").sees("no accounts yet")
    with second_tab(devtools, server.address) as other:
        other.click("Codes", "Add an account").type("Link or secret", BASE_32).enter("Name", "Mail")
        other.enter("PIN", PIN).done("Added 1 account: Mail.")
    owner.sees("1 account.")


def test_an_account_that_takes_the_name_during_the_question_is_not_deleted(new_key, code, owner):
    qey(new_key, "otp", "add", "Bank", typed=[BASE_32]).output()
    owner.click("Codes", "Delete Bank").sees("for good?")
    owner.click("Delete").sees("PIN")
    qey(new_key, "otp", "rename", "Bank", "Old").output()
    qey(new_key, "otp", "add", "Bank", typed=["AAAA"]).output()
    assert "Try again" not in owner.enter("PIN", PIN).sees("has changed since the page listed it")
    owner.click("Close").sees("2 accounts")


def test_a_list_that_a_hidden_tab_holds_is_gone_when_it_is_shown_again(new_key, code, owner):
    qey(new_key, "otp", "add", "Bank", typed=[BASE_32]).output()
    owner.click("Codes").sees("Bank")
    owner.looks_away()
    swap(new_key, new_key.state.with_name("other"))
    shown = """Object.defineProperty(document, "hidden", {value: false});
        document.dispatchEvent(new Event("visibilitychange")), document.body.innerText"""
    assert "Bank" not in owner.page.evaluate(shown)
    owner.sees("no accounts yet")
