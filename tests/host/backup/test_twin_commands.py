"""``qey spare``, ``name`` and ``choose`` on the command line, and what ``info`` says of twins."""

import re

import pytest

from qey.host.backup.restoring import Choices
from qey.host.client.protecting import Protecting
from qey.shared import modes
from tests.host.support import Terminal, needs_terminal, plugged_in, qey
from tests.properties.kinds import ChallengeSecret
from tests.support.household import delete, make, passkeys
from tests.support.rig import PIN, verify
from tests.support.vendor import NEW_PIN

KEEP = "or nothing to stop: "


@pytest.fixture
def behind(home, main, spare):
    """A spare with two passkeys that the main key has deleted, and without its new one."""
    made = [make(main, name) for name in ("ada", "bob")]
    home.carry(main, spare)
    for each in made:
        delete(main, each)
    make(main, "cy")
    home.back_up(main)
    return spare


@needs_terminal
@pytest.mark.parametrize(
    ("answer", "left"),
    [("", ["ada", "bob"]), ("yes", ["cy"]), ("2", ["bob", "cy"]), ("all", ["ada", "bob", "cy"])],
)
def test_a_terminal_is_asked_before_an_update_deletes(home, main, behind, answer, left):
    with plugged_in(behind) as key, Terminal(key, "spare") as terminal:
        terminal.answer("Enter the PIN", PIN)
        terminal.answer(KEEP, "3")  # which names nothing
        terminal.answer("3\r\nType 'yes'", answer)
        assert terminal.status() == (0 if answer else 1)
    listed = re.findall(r"(\d) +delete +example.com +(\w+)", terminal.screen)
    assert listed == [("1", "ada"), ("2", "bob")] and passkeys(behind) == left
    if answer:
        home.update(main)
        assert passkeys(main) == left


def test_a_script_is_told_what_the_update_has_deleted(behind):
    with plugged_in(behind) as key:
        done = qey(key, "spare", typed=[PIN])
    assert done.output().endswith(": 1 added, 0 changed and 2 deleted.\n")
    assert "as on its twin:\n  example.com  ada\n  example.com  bob\n" in done.err
    assert "Warning" not in done.err and passkeys(behind) == ["cy"]


@needs_terminal
def test_yes_answers_for_a_terminal(behind):
    with plugged_in(behind) as key, Terminal(key, "spare", "--yes") as terminal:
        terminal.answer("Enter the PIN", PIN)
        assert terminal.status() == 0
    assert passkeys(behind) == ["cy"]


def test_a_script_gives_the_pin_and_then_the_code_after_a_stronger_protection(home, main, spare):
    def protect(session):
        session.person.new_pin = NEW_PIN
        Protecting(session).protect(modes.PIN)

    home.do(main, protect)
    with plugged_in(main) as key:
        qey(key, "backup", typed=[NEW_PIN]).output()
    with plugged_in(spare) as key:
        assert "--allow-weaker" in qey(key, "spare", typed=[PIN, home.code]).refusal()
        done = qey(key, "spare", "--allow-weaker", typed=[PIN, home.code])
        assert "has taken in" in done.output() and "Warning" not in done.err
        assert "every backup" in qey(key, "spare", typed=[PIN]).output()


@needs_terminal
@pytest.mark.parametrize(("answer", "name"), [("y", "'spare'"), ("n", "'spare 2'")])
def test_a_second_spare_gets_a_name_of_its_own_unless_it_replaces_the_first(
    home, spare, answer, name
):
    with plugged_in(home.empty_key()) as key, Terminal(key, "spare") as terminal:
        terminal.answer("recovery code: ", home.code)
        terminal.answer("new PIN: ", NEW_PIN)
        terminal.answer("again: ", NEW_PIN)
        terminal.answer("replace it? [y/N] ", answer)
        assert terminal.status() == 0 and f"named {name}" in terminal.screen


def test_info_and_the_doctor_say_which_twin_is_behind(main, behind):
    with plugged_in(main) as key:
        assert "Its twin 'spare' lacks some" in qey(key, "info").err
        assert "Its twin 'spare' lacks some" in qey(key, "doctor").output()
    with plugged_in(behind) as key:
        shown = qey(key, "info")
        assert re.search(r"Name +spare\n(?s:.*)Brought up to +the backup of 'main' of", shown.out)
        assert "A backup here of 'main' may have something that this key lacks" in shown.err
        qey(key, "spare", typed=[PIN]).output()
        assert qey(key, "info").err == ""


def test_info_and_the_doctor_say_that_a_weaker_twin_undoes_the_seal(home):
    home.spare_of(main := home.set_up(modes.PIN), Choices("file", allow_weaker=True))
    with plugged_in(main) as key:
        assert qey(key, "info", "--json").json()["sealed"] is False
        for command in "info", "doctor":
            assert "'spare' has the weaker protection file" in qey(key, command).output()


def test_a_forgotten_twin_is_not_reported_until_it_makes_a_backup(home, main, behind):
    files = {*home.folder.glob("*.backup")}
    assert "a key named 'other'" in qey(None, "spare", "--forget", "other").refusal()
    assert "forgotten" in qey(None, "spare", "--forget", "spare").output()
    assert {*home.folder.glob("*.backup")} == files
    with plugged_in(main) as key:
        assert qey(key, "info").err == ""
        home.back_up(behind)
        assert "Its twin 'spare' lacks some" in qey(key, "info").err


def test_a_keys_name_goes_into_its_backups_and_comes_back_with_them(home, main):
    with plugged_in(main) as key:
        assert qey(key, "name").output() == "main\n"
        for unfit in " ", "\x1b[31m", "n" * 100:
            assert "printable text" in qey(key, "name", unfit).refusal()
        assert qey(key, "name", " ../Bu\u0308ro ", typed=[PIN]).output() == "../Büro\n"
        assert qey(key, "info", "--json").json()["name"] == "../Büro"
        file = qey(key, "backup", typed=[PIN]).output().strip()
    assert re.fullmatch(rf"{re.escape(str(home.folder))}.qey-[\d_-]+Büro-\w+\.backup", file)
    assert home.restore().store.name == "../Büro"


def test_the_owner_chooses_between_two_secrets_of_one_slot(home, main, spare):
    kind = ChallengeSecret(2)
    own, theirs = kind.make(main, PIN, "main's"), kind.make(spare, PIN, "spare's")
    home.back_up(spare)
    for wanted in theirs, own:
        with plugged_in(main) as key:
            if wanted is theirs:
                assert qey(key, "choose", typed=[PIN]).output() == "No key is kept aside.\n"
                assert "run: qey choose" in qey(key, "spare", typed=[PIN]).err
            _, row = qey(key, "choose", typed=[PIN]).output().splitlines()
            assert "has that id" in qey(key, "choose", "00", typed=[PIN]).refusal()
            assert "kept aside" in qey(key, "choose", row.split()[0].upper(), typed=[PIN]).output()
            assert qey(key, "info", "--json").json()["backed_up"]
        for each in main, home.restore():
            each.token()
            kind.prove(each, PIN, "", wanted)


def test_the_advice_for_a_spare_from_before_the_first_pin_loses_nothing(home, paper):
    def back_up(key):
        return qey(key, "backup", typed=[PIN]).output().strip()

    home.code, flags = paper.code, ("--recovery", paper.file)
    main, spare = home.empty_key(recovery=paper.code.recipient()), home.empty_key()
    made = [main.passkey(user={"id": b"ada", "name": "ada"})]
    home.back_up(main)
    with plugged_in(spare) as key:
        assert "cannot be updated" in qey(key, "spare", typed=[home.code, PIN]).err
    main.pin.set_pin(PIN)
    made += [make(main, "bob"), make(spare, "cy")]
    with plugged_in(main, *flags) as key:
        files = [back_up(key)]
    with plugged_in(spare) as key:
        assert "by naming both" in qey(key, "spare", typed=[PIN, home.code]).refusal()
        files.append(back_up(key))
        key.replug()
        qey(key, "reset", "--yes").output()
        done = qey(key, "spare", *files, typed=[home.code, PIN])
        assert "3 passkeys" in done.output() and "cannot be updated" not in done.err
    with plugged_in(main, *flags) as key:
        assert "1 added" in qey(key, "spare", typed=[PIN, home.code]).output()
    made.append(make(main, "dee"))
    home.carry(main, spare)
    for key in main, spare, home.restore():
        assert passkeys(key) == ["ada", "bob", "cy", "dee"]
        for each in made:
            verify(each, key.sign_in(each, uv=True))


def test_a_new_computer_is_told_only_the_folder(home, behind):
    copies = home.folder
    home.at("a new computer")
    with plugged_in(behind) as key:
        assert "1 added" in qey(key, "spare", copies, typed=[PIN]).output()
        reset = qey(key, "pin", "reset", copies, typed=[str(home.code), NEW_PIN])
    assert "new PIN" in reset.output()
