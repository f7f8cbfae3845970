"""Opens each dialog of the page, looks at the key from a second tab, and then swaps the key."""

import json
import re
from importlib import resources
from typing import NamedTuple

from qey.host.backup import saving
from qey.host.backup.restoring import Choices
from qey.host.client import naming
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
NOT_ITS_TWIN = f"plug in its spare|{REFUSED}"
CLOSED = "^$"
LINK = f"otpauth://totp/New?secret={BASE_32}"


class Dialog(NamedTuple):
    action: str
    clicks: str  # from its view to the button that opens it
    at: str = ""  # the words of the step at which the key is swapped, if that is not the first
    ends: str = REFUSED  # those that end otherwise are not for the key that they began with
    asks: bool = True  # if not, the swap comes before the last click


EMPTY = [
    Dialog("set_up", "Home > Set up the key"),
    Dialog("set_up", "Home > Set up the key", at="New PIN"),
    Dialog("set_up", "Home > Set up the key", at="Qey recovery code"),
    Dialog("set_up", "Home > Set up the key", at="Now type the code"),
    Dialog("set_up", "Home > Set up the key", at="Hold the key's button"),
    Dialog("restore", "Home > Restore a backup"),
    Dialog("restore", "Home > Restore a backup", at="several keys"),
    Dialog("spare", "Home > Make it a spare", at="several keys"),
]
EMPTY_AND_HASTY = [Dialog("set_up", "Home > Set up the key", at="not touched in time")]
NO_PIN = [
    Dialog("set_pin", "Settings > Set a PIN"),
    Dialog("new_key", "Keys > Make an SSH key", at="Set up the key first"),
]
LOCKED = [
    Dialog("unlock", "Home > Unlock"),
    Dialog("accounts", "Codes > Show the accounts"),
    Dialog("keys", "Keys > Show the keys"),
]
IN_USE = [
    Dialog("passkeys", "Passkeys > Show the passkeys"),
    Dialog("rename_passkey", "Passkeys > Show the passkeys > Rename bank"),
    Dialog("delete_passkey", "Passkeys > Show the passkeys > Delete bank"),
    Dialog("code", "Codes > Get a code"),
    Dialog("add_accounts", "Codes > Add an account"),
    Dialog("add_accounts", "Codes > Import a file"),
    Dialog("rename_account", "Codes > Rename Bank"),
    Dialog("delete_account", "Codes > Delete Bank"),
    Dialog("new_key", "Keys > Make an SSH key"),
    Dialog("new_key", "Keys > Make an age key"),
    Dialog("rename_key", "Keys > Rename work"),
    Dialog("delete_key", "Keys > Delete work"),
    Dialog("challenge", "Keys > Make a secret"),
    Dialog("challenge", "Keys > Replace the secret"),
    Dialog("delete_challenge", "Keys > Delete the secret"),
    Dialog("backup", "Backup > Make a backup"),
    Dialog("check_backup", "Backup > Check a backup", ends="Nothing was changed"),
    Dialog("spare", "Backup > Update the spare", ends=NOT_ITS_TWIN),
    Dialog("second_place", "Backup > Choose a second place", ends="Give the folder's whole path"),
    Dialog("code_by_card", "Backup > Get a recovery code", "Drive named", "not a Qey.s boot drive"),
    Dialog("existing_code_by_card", "Backup > Enter a recovery code", ends="Drive named"),
    Dialog("change_pin", "Settings > Change the PIN"),
    Dialog("reset_pin", "Settings > Replace a forgotten PIN"),
    Dialog("always_uv", "Settings > Turn on Ask for the PIN"),
    Dialog("protect", "Settings > Change the protection"),
    Dialog("smart_card", "Settings > Turn off Smart card"),
    Dialog("reset", "Settings > Reset the key"),
    Dialog("name_key", "Settings > Rename the key"),
    Dialog("lock", "Settings > Lock", asks=False),
    Dialog("check", "Settings > Check the key", asks=False),
]
MAIN = [  # which has a weaker twin, and one that has deleted something
    Dialog("spare", "Home > Update this key"),
    Dialog("spare", "Home > Update this key", at="Tick what you want to keep"),
    Dialog("reset", "Settings > Reset the key", at="Make a backup first"),
    Dialog("check_backup", "Backup > Check a backup", at="Recovery code", ends="NOT a backup"),
    Dialog("check_backup", "Backup > Check a backup", at="several keys", ends="NOT a backup"),
    Dialog("choose_key", "Backup > Choose a key"),
    Dialog("protect_twin", "Home > Protect the twin", ends="no twin of that one"),
    Dialog("end_second_place", "Backup > End the second place", ends=CLOSED),
    Dialog("dismiss", "Backup > Dismiss spare", ends=CLOSED),
]
SPARE = [Dialog("spare", "Home > Update the main key", ends=NOT_ITS_TWIN)]


def filled(key, state):
    """Set up a key with one thing of each kind, under the names that every such key has."""
    swap(key, state)
    qey(key, "setup", typed=[PIN]).output()
    add_passkey(key, "bank.example", "ann")
    qey(key, "otp", "add", "Bank", typed=[BASE_32, PIN]).output()
    qey(key, "ssh", "new", "work", typed=[PIN]).output()
    qey(key, "challenge", "new", "--yes", typed=[PIN]).output()
    return state


def without_a_pin(key, state):
    swap(key, state)
    algorithms = [{"type": "public-key", "alg": -7}]
    client_pin(key).ctap.make_credential(bytes(32), {"id": "a.b"}, {"id": b"1"}, algorithms)
    return state


def twins(home):
    """Give a main key and its spare, each behind the other. Another key has their code too."""
    main = home.set_up(modes.PIN)
    spare = home.spare_of(main, Choices("pin"))
    home.spare_of(main, Choices("file", allow_weaker=True))
    made = make(main, "ada")
    for key in main, spare:
        ChallengeSecret(2).make(key, PIN, key.store.name)
    home.carry(main, spare)
    home.update(main)
    delete(spare, made)
    home.back_up(spare)
    make(main, "bob")
    home.do(other := home.set_up(), lambda session: naming.rename_key(session, "work"))
    home.back_up(other)
    (stick := home.folder.with_name("stick")).mkdir()
    saving.copy_to(stick)
    main.close(), spare.close()
    return main.directory, spare.directory


def go_on_willingly(owner, code, export, until):
    """Answer each step as an owner who has noticed nothing, until the dialog has these words."""
    script = f"""{{
        const dialog = document.querySelector("dialog"), step = dialog.dataset.state;
        const hasEnded = /{until}/.test(dialog.innerText);
        const sheet = dialog.querySelector(".recovery")?.textContent;
        if (sheet) window.paper = sheet;
        const typed = {{code: window.paper ?? {json.dumps(code)}, form: {json.dumps(LINK)}}};
        if (dialog.open && !hasEnded && !["working", "wanted", "done", "failed"].includes(step)) {{
            for (const each of dialog.querySelectorAll("input"))
                if (each.type === "radio" && each.required)
                    each.checked = !each.parentElement.innerText.startsWith("'work'");
                else if (["text", "password"].includes(each.type) && each.name !== "folder")
                    each.value = typed[step] ?? "{PIN}";
            for (const each of dialog.querySelectorAll("[name=folder]:required")) each.value = "a";
            dialog.querySelector("form").requestSubmit();
        }}
        hasEnded && !(dialog.open && step === "working");
    }}"""
    if "One or more files" in owner.text():
        owner.choose_file(export)
    owner.until(lambda: owner.page.evaluate(script))


def test_a_swap_and_a_second_tab_in_every_dialog(home, new_key, owner, devtools, server, tmp_path):
    owner.looks_away()  # or a swap below could cut off a backup that the page is refreshing
    main, spare = twins(home)
    first, second = filled(new_key, tmp_path / "first"), filled(new_key, tmp_path / "second")
    bare, empty = without_a_pin(new_key, tmp_path / "bare"), tmp_path / "empty"
    forget_rights()  # or a look would refresh the backup, and so write to the key
    (export := tmp_path / "links.txt").write_text(LINK)
    (hasty := tmp_path / "hasty.toml").write_text("touch_timeout = 1")
    # The dialogs, the key that they begin on, the one that is swapped in, and whether unlocked.
    rounds = [
        (EMPTY, empty, tmp_path / "empty too", False),
        (EMPTY_AND_HASTY, empty, tmp_path / "empty too", False),
        (NO_PIN, bare, empty, False),
        (LOCKED, first, second, False),
        (IN_USE, first, second, True),
        (SPARE, spare, second, True),
        (MAIN, main, second, True),
    ]
    steps = set()

    def plug_in(state, presence, is_unlocked):
        new_key.presence = presence
        swap(new_key, state)
        assert not is_unlocked or accepts(new_key, PIN)

    def open_and_swap(dialog, shown, swapped_in, is_unlocked):
        plug_in(shown, "terminal", is_unlocked)  # which waits for a touch, as the other does not
        owner.page.evaluate("window.paper = null")
        view, *clicks, last = dialog.clicks.split(" > ")
        owner.looks_away(False).click(view)
        for each in clicks:
            owner.click(each).enter("PIN", PIN).is_back()
        if dialog.asks:
            owner.click(last).until(lambda: owner.step() != "closed")
        else:
            owner.looks_away()
        if dialog.at:
            go_on_willingly(owner, str(home.code), export, until=dialog.at)
        steps.add(step := owner.step())
        seen, is_running = other.looks_away().text(), step not in ("form", "closed")
        assert "Plug in your" not in seen and ("Another tab" in seen) == is_running, dialog

        plug_in(swapped_in, "auto", is_unlocked)
        before = snapshot(swapped_in)
        if not dialog.asks:
            owner.click(last)
        go_on_willingly(owner, str(home.code), export, until=dialog.ends)
        owner.press("Escape").until(lambda: owner.step() in ("closed", "failed"))
        if owner.step() == "failed":  # which says what the cancel has cost
            owner.click("Close")
        owner.is_back()
        assert snapshot(swapped_in) == before, dialog

    with second_tab(devtools, server.address) as other:
        devtools.send("Page.bringToFront")
        other.looks_away()  # so that it looks only when this test has it look
        for dialogs, *keys in rounds:
            new_key.flags = ["--config", str(hasty)] if dialogs is EMPTY_AND_HASTY else []
            for dialog in dialogs:
                open_and_swap(dialog, *keys)

    # No action, no button of a shared job and no kind of question has been left out.
    tried = [dialog for dialogs, *_ in rounds for dialog in dialogs]
    script = resources.files("qey.host.manager").joinpath("static/actions.js").read_text("utf-8")
    labels = re.findall(r'"(.+)"', script.partition("const LABELS")[2].partition("}")[0])
    kinds = 'import("/static/questions.js").then(({QUESTIONS}) => Object.keys(QUESTIONS))'
    assert {each.action for each in tried} == set(ACTIONS)
    assert labels and set(labels) <= {each.clicks.rpartition(" > ")[2] for each in tried}
    assert steps == {*owner.page.evaluate(kinds), "form", "wanted", "closed"}
