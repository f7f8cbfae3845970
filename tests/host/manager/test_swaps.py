"""The page shows the key that is plugged in, as it is now, and acts on no other."""

import json

from qey.host.backup import saving
from qey.host.backup.restoring import Choices
from qey.host.manager.actions import ACTIONS
from qey.shared import modes
from tests.host.otp.samples import BASE_32
from tests.host.support import PIN, accepts, add_passkey, client_pin, qey
from tests.properties.kinds import ChallengeSecret
from tests.support.commands import forget_rights, snapshot
from tests.support.household import delete, make
from tests.support.manager import second_tab
from tests.support.owner import swap

REFUSED = "Another Qey is plugged in|swapped for another Qey|stopped answering"


def fill(key):
    """Give a key one thing of each kind, with the names that every such key has."""
    add_passkey(key, "bank.example", "ann")
    qey(key, "otp", "add", "Bank", typed=[BASE_32]).output()
    qey(key, "ssh", "new", "work", typed=[PIN]).output()
    qey(key, "challenge", "new", "--yes").output()
    forget_rights()  # or a look would refresh the backup, and so write to the key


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


# For each kind of key: each action, and the clicks that open its dialog.
DIALOGS = {
    "empty": {"set_up": ["Home", "Set up the key"], "restore": ["Home", "Restore a backup"]},
    "no PIN": {"set_pin": ["Settings", "Set a PIN"]},
    "locked": {
        "unlock": ["Home", "Unlock"],
        "accounts": ["Codes", "Show the accounts"],
        "keys": ["Keys", "Show the keys"],
    },
    "in use": {
        "passkeys": ["Passkeys", "Show the passkeys"],
        "rename_passkey": ["Passkeys", "Show the passkeys", "Rename bank"],
        "delete_passkey": ["Passkeys", "Show the passkeys", "Delete bank"],
        "code": ["Codes", "Get a code"],
        "add_accounts": ["Codes", "Add an account"],
        "rename_account": ["Codes", "Rename Bank"],
        "delete_account": ["Codes", "Delete Bank"],
        "new_key": ["Keys", "Make an SSH key"],
        "rename_key": ["Keys", "Rename work"],
        "delete_key": ["Keys", "Delete work"],
        "challenge": ["Keys", "Replace the secret"],
        "delete_challenge": ["Keys", "Delete the secret"],
        "backup": ["Backup", "Make a backup"],
        "check_backup": ["Backup", "Check a backup"],
        "spare": ["Backup", "Update the spare"],
        "code_by_card": ["Backup", "Get a recovery code"],
        "existing_code_by_card": ["Backup", "Enter a recovery code"],
        "change_pin": ["Settings", "Change the PIN"],
        "reset_pin": ["Settings", "Replace a forgotten PIN"],
        "always_uv": ["Settings", "Turn on Ask for the PIN"],
        "protect": ["Settings", "Change the protection"],
        "smart_card": ["Settings", "Turn off Smart card"],
        "reset": ["Settings", "Reset the key"],
        "name_key": ["Settings", "Rename the key"],
        "second_place": ["Backup", "Choose a second place"],
        "lock": ["Settings", "Lock"],
        "check": ["Settings", "Check the key"],
    },
}
# For a key with a weaker twin. The last click opens the dialog or the question that is meant.
TWINS_DIALOGS = {
    "with twins": {
        "spare": ["Home", "Update this key", "Go on"],  # which asks what to keep
        "reset": ["Settings", "Reset the key"],  # which offers a backup
        "choose_key": ["Backup", "Choose a key"],
        "protect_twin": ["Home", "Protect the twin"],
        "end_second_place": ["Backup", "End the second place"],
        "dismiss": ["Backup", "Dismiss spare"],
    }
}
ASKS_NOTHING = ("lock", "check")  # so the swap comes before the click
# These are not for the key that was there when they began, and go on.
GO_ON_TO = {
    "check_backup": "Recovery code",
    "spare": f"plug in its spare|{REFUSED}",
    "protect_twin": "no twin of that one",
    "second_place": "whole path",
    "end_second_place": "^$",
    "dismiss": "^$",
    "code_by_card": "Drive named",
    "existing_code_by_card": "Drive named",
}


def go_on_willingly(owner, code, until):
    """Answer each step as an owner who has not noticed the swap, until the dialog says so."""
    typed = {"code": code, "form": f"otpauth://totp/New?secret={BASE_32}"}
    script = f"""{{
        const dialog = document.querySelector("dialog"), step = dialog.dataset.state;
        const hasEnded = /{until}/.test(dialog.innerText);
        if (dialog.open && !hasEnded && !["working", "wanted", "done", "failed"].includes(step)) {{
            for (const each of dialog.querySelectorAll("input"))
                if (each.type === "radio" && each.required) each.checked = true;
                else if (["text", "password"].includes(each.type) && each.name !== "folder")
                    each.value = {json.dumps(typed)}[step] ?? "{PIN}";
            for (const each of dialog.querySelectorAll("[name=folder]:required")) each.value = "a";
            dialog.querySelector("form").requestSubmit();
        }}
        hasEnded && !(dialog.open && step === "working");
    }}"""
    owner.until(lambda: owner.page.evaluate(script))


def test_a_swap_and_a_second_tab_in_every_dialog(new_key, code, owner, devtools, server, tmp_path):
    assert {it for each in (DIALOGS | TWINS_DIALOGS).values() for it in each} == set(ACTIONS)
    fill(new_key)
    first, empty, bare = new_key.state, tmp_path / "empty", tmp_path / "bare"
    swap(new_key, second := tmp_path / "second")
    qey(new_key, "setup", typed=[PIN]).output()
    fill(new_key)
    swap(new_key, bare)
    algorithms = [{"type": "public-key", "alg": -7}]
    client_pin(new_key).ctap.make_credential(bytes(32), {"id": "a.b"}, {"id": b"1"}, algorithms)
    pairs = {"empty": (empty, tmp_path / "empty too"), "no PIN": (bare, empty)}
    pairs |= dict.fromkeys(("locked", "in use"), (first, second))
    go_through(DIALOGS, pairs, new_key, code, owner, devtools, server)


def test_a_swap_and_a_second_tab_in_the_dialogs_of_twins(home, new_key, owner, devtools, server):
    main = home.set_up(modes.PIN)
    spare, weaker = home.spare_of(main, Choices("pin")), Choices("file", allow_weaker=True)
    home.spare_of(main, weaker)
    made = make(main, "ada")
    for key in main, spare:
        ChallengeSecret(2).make(key, PIN, key.store.name)
    home.carry(main, spare)
    home.update(main)
    delete(spare, made)
    home.back_up(spare)
    make(main, "bob")
    (stick := home.folder.with_name("stick")).mkdir()
    saving.copy_to(stick)
    code, home.code = home.code, None
    stranger = home.set_up()
    main.close(), stranger.close()
    forget_rights()
    pairs = {"with twins": (main.directory, stranger.directory)}
    go_through(TWINS_DIALOGS, pairs, new_key, str(code), owner, devtools, server)


def go_through(kinds, pairs, new_key, code, owner, devtools, server):
    def plug_in(state, kind, presence):
        new_key.presence = presence
        swap(new_key, state)
        assert kind not in ("in use", "with twins") or accepts(new_key, PIN)

    with second_tab(devtools, server.address) as other:
        devtools.send("Page.bringToFront")
        other.looks_away()  # so that it looks only when this test has it look
        for kind, dialogs in kinds.items():
            shown, swapped_in = pairs[kind]
            for action, (view, *clicks, last) in dialogs.items():
                plug_in(shown, kind, "terminal")  # which waits for a touch, as the other does not
                owner.looks_away(False).click(view)
                for each in clicks:
                    owner.click(each)
                    if each.startswith("Show"):
                        owner.enter("PIN", PIN).is_back()
                if action in ASKS_NOTHING:
                    owner.looks_away()
                else:
                    owner.click(last).until(lambda: owner.step() != "closed")
                if last == "Go on":
                    owner.until(lambda: owner.step() != "form")
                    if owner.step() == "secret":
                        owner.enter("PIN", PIN)
                    owner.sees("Tick what you want to keep")
                is_running = owner.step() not in ("form", "closed")
                seen = other.looks_away().text()
                assert "Plug in" not in seen and ("Another tab" in seen) == is_running, action

                plug_in(swapped_in, kind, "auto")
                before = snapshot(swapped_in)
                if action in ASKS_NOTHING:
                    owner.click(last)
                go_on_willingly(owner, code, until=GO_ON_TO.get(action, REFUSED))
                owner.press("Escape").is_back()
                assert snapshot(swapped_in) == before, action
