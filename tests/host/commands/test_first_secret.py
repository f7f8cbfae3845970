"""A key is set up before it gets an SSH key, an age key, an account or a challenge secret."""

import re

import pytest

from qey.shared.recovery_code import RecoveryCode
from qey.storage.backups import archive
from tests.host.commands.test_setup import CODE_LINE, info, opens, reset
from tests.host.otp.samples import BASE_32, LINKS
from tests.host.support import Terminal, needs_terminal, qey
from tests.support.rig import PIN, verify
from tests.support.screen import willing


def listed(key, kind):
    return qey(key.emulator, kind, "list", "--json", typed=[PIN]).json()


def choose_pin(terminal):
    terminal.answer("Set up the key first?", "y")
    terminal.answer("new PIN: ", PIN)
    terminal.answer("again: ", PIN)


def take_down_code(terminal):
    terminal.expect("recovery code: ")
    terminal.answer("recovery code: ", code := re.search(CODE_LINE, terminal.screen)[0])
    return code


@pytest.mark.parametrize(
    ("words", "typed"),
    [
        ("ssh new work", ""),
        ("age new files", ""),
        ("otp add Bank", BASE_32),
        ("otp import", ""),
        ("challenge new --yes", ""),
        ("challenge import", "ab" * 20),
    ],
)
def test_a_script_is_refused_unless_it_allows_that(emulate, tmp_path, words, typed):
    (file := tmp_path / "links.txt").write_text(LINKS[0])
    key, words = emulate(), words.split() + [str(file)] * (words == "otp import")
    refusal = qey(key.emulator, *words, typed=[typed]).refusal()
    assert "qey setup" in refusal and "--allow-weaker" in refusal
    qey(key.emulator, "setup", typed=[PIN]).output()  # which only an empty key takes
    reset(key)
    done = qey(key.emulator, *words, "--allow-weaker", typed=[typed])
    assert done.status == 0 and done.err.count("no backup holds that yet") == 1, done.err


def test_a_key_with_second_factors_needs_a_pin_for_all_that_a_pin_would_seal(emulate):
    key = emulate()
    key.register()
    assert "qey setup" in qey(key.emulator, "ssh", "new", "work").refusal()
    qey(key.emulator, "challenge", "new").output()
    qey(key.emulator, "pin", "set", typed=[PIN]).output()
    qey(key.emulator, "ssh", "new", "work", typed=[PIN]).output()


@needs_terminal
@pytest.mark.parametrize("mode", ["file", "pin", "tpm"])
def test_a_terminal_is_led_through_set_up(emulate, data_folder, request, mode):
    chip = ["--tpm", request.getfixturevalue("chip").tcti] if mode == "tpm" else []
    key = emulate(*chip, *["--protect", mode] * (mode == "pin"))
    with Terminal(key.emulator, "otp", "add", "Bank") as terminal:
        terminal.answer("secret or link: ", BASE_32)
        choose_pin(terminal)
        code = RecoveryCode.parse(take_down_code(terminal))
        assert terminal.status() == 0, terminal.screen
    key.replug()
    assert [each["sealed"] for each in listed(key, "otp")] == [True]
    assert (info(key)["protect"], info(key)["backed_up"]) == (mode, True)
    backups = [archive.open_backup(each.read_bytes(), code, "") for each in data_folder.iterdir()]
    assert sorted(each.summary.held.total for each in backups) == [0, 1]


@needs_terminal
def test_the_recovery_code_never_goes_into_the_file_of_a_public_key(emulate, tmp_path):
    key, file = emulate(), tmp_path / "work.pub"
    with file.open("w") as out, Terminal(key.emulator, "ssh", "new", "a", stdout=out) as terminal:
        choose_pin(terminal)
        take_down_code(terminal)
        terminal.answer("Enter the PIN: ", PIN)
        assert terminal.status() == 0, terminal.screen
    assert file.read_text() == qey(key.emulator, "ssh", "list").output()
    assert listed(key, "ssh")[0]["sealed"]


@needs_terminal
def test_nor_does_it_go_into_a_log(emulate, tmp_path):
    key, file = emulate(), tmp_path / "log"
    with file.open("w") as log, Terminal(key.emulator, "ssh", "new", "a", stderr=log) as terminal:
        assert terminal.status() == 1
    assert "first run 'qey setup'" in file.read_text()


@needs_terminal
def test_one_who_declines_gets_nothing_made(emulate):
    key = emulate()
    with Terminal(key.emulator, "age", "new", "files") as terminal:
        terminal.answer("Set up the key first?", "")
        assert terminal.status() == 1
    assert listed(key, "age") == [] and info(key)["pin_state"] == "not_set"


@needs_terminal
def test_a_key_in_use_gets_its_pin_and_keeps_its_second_factors(emulate):
    key = emulate()
    made = key.register()
    with Terminal(key.emulator, "ssh", "new", "work") as terminal:
        choose_pin(terminal)
        terminal.expect("no recovery code")
        terminal.answer("Enter the PIN: ", PIN)
        assert terminal.status() == 0, terminal.screen
    assert listed(key, "ssh")[0]["sealed"]
    verify(made, key.sign_in(made))


@needs_terminal
def test_a_code_that_the_card_has_stays_the_keys(emulate, paper, data_folder):
    key = emulate("--recovery", paper.file)
    with Terminal(key.emulator, "age", "new", "files") as terminal:
        choose_pin(terminal)
        terminal.answer("Enter the PIN: ", PIN)
        assert terminal.status() == 0, terminal.screen
    assert opens(max(data_folder.iterdir()), paper.code) and listed(key, "age")[0]["sealed"]


def test_setup_gives_a_key_in_use_the_pin_that_it_lacks(emulate, paper, data_folder):
    key = emulate("--recovery", paper.file)
    key.register()
    qey(key.emulator, "setup", typed=[PIN, PIN]).output()
    assert key.token() and opens(*data_folder.iterdir(), paper.code)
    assert "in use" in qey(key.emulator, "setup", typed=[PIN]).refusal()


@needs_terminal
def test_with_a_screen_the_code_and_the_pin_stay_on_the_key(emulate_screen):
    key, paper = emulate_screen(), []

    def owner(text):
        if text.startswith("Write this on paper"):
            paper.append(" ".join(text.splitlines()[1:4]))
            return "a"
        return (
            f"type {RecoveryCode.parse(paper[0])}" if text.startswith("Code, ") else willing(text)
        )

    key.emulator.owner = owner
    with Terminal(key.emulator, "ssh", "new", "work") as terminal:
        terminal.answer("Set up the key first?", "y")
        assert terminal.status() == 0, terminal.screen
    assert not re.search(CODE_LINE, terminal.screen) and listed(key, "ssh")[0]["sealed"]
