"""A new recovery code takes the old one's place only once its owner has it."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from qey.errors import QeyError
from qey.host.card import setup
from qey.shared.card import read_settings
from qey.shared.recovery_code import BackupRecipient, RecoveryCode
from tests.host.card.test_card import BOOT
from tests.host.support import Terminal, needs_terminal
from tests.support.commands import qey, snapshot
from tests.support.sessions import Answers

OLD = RecoveryCode(b"o" * 20)
FILE = "qey-recovery.bin"


@pytest.fixture
def fresh(tmp_path):
    return shutil.copytree(BOOT, tmp_path / "QEY")


@pytest.fixture
def drive(fresh):
    (fresh / FILE).write_bytes(OLD.recipient().encode())
    (fresh / "qey.toml").write_text(f'recovery = "{FILE}"\n')
    return fresh


def refused(drive, answers):
    before = snapshot(drive)
    done = qey("card", "setup", drive, input=answers)
    assert (done.returncode, done.stdout, snapshot(drive)) == (1, "", before)
    return done.stderr.splitlines()[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("output", [">/dev/full", ">&-"])
@pytest.mark.parametrize("words", ['card setup "$1"', 'recovery new "$1/another"'])
def test_a_code_that_cannot_be_shown_changes_nothing(drive, words, output):
    before = snapshot(drive)
    command = ["sh", "-c", f'"$0" -m qey {words} {output}', sys.executable, drive]
    done = subprocess.run(command, input="\nnew\n", capture_output=True, text=True)
    assert (done.returncode, snapshot(drive)) == (1, before)
    assert "cannot be shown" in done.stderr.splitlines()[-1]


def test_read_only_settings_change_nothing(drive):
    (drive / "qey.toml").chmod(0o444)
    assert "qey.toml is read-only" in refused(drive, "\nnew\n")


@pytest.mark.parametrize("answer", ["", "keep"])
def test_a_damaged_file_is_not_kept(drive, answer):
    (drive / FILE).write_bytes((drive / FILE).read_bytes()[:-1])
    assert "is damaged" in refused(drive, f"\n{answer}\n")
    assert qey("card", "setup", drive, input=f"\nexisting\n{OLD}\n").returncode == 0


def test_a_file_that_the_settings_have_lost_is_not_replaced_unasked(drive):
    (drive / "qey.toml").write_text("")
    for answers in ("\nnew\n", f"\nexisting\n{RecoveryCode.new()}\n"):
        assert "holds another code" in refused(drive, answers)
    assert qey("card", "setup", drive).returncode == 0 and not read_settings(drive).recovery
    assert qey("card", "setup", drive, input="\nkeep\n").returncode == 0
    assert BackupRecipient.read(read_settings(drive).recovery).belongs_to(OLD)


def shown_code(terminal):
    terminal.expect("Enter the recovery code")
    return RecoveryCode.parse(
        re.search(r"(\w{5} ){7}\w{5}(?=\r)", terminal.screen.split("Write")[-1])[0]
    )


@needs_terminal
def test_a_new_code_is_typed_back(fresh):
    with Terminal(None, "card", "setup", str(fresh)) as terminal:
        terminal.answer("[no change]", "")
        terminal.answer("[none]", "new")
        code = shown_code(terminal)
        assert not (fresh / FILE).exists()
        terminal.answer("Enter the recovery code", str(OLD))
        terminal.answer("that is needed.\r\nEnter the recovery code", str(code).lower())
        assert terminal.status() == 0
    assert BackupRecipient.read(read_settings(fresh).recovery).belongs_to(code)


@needs_terminal
def test_a_code_that_is_not_typed_back_is_void(tmp_path):
    with Terminal(None, "recovery", "new", str(tmp_path / "file")) as terminal:
        for _ in range(3):
            terminal.answer("Enter the recovery code: ", "0" * 40)
            terminal.screen = ""
        assert terminal.status() == 1 and "void" in terminal.screen
    assert os.listdir(tmp_path) == []


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is memory guarded.")
def test_setup_turns_core_dumps_off(fresh):
    program = (
        "import ctypes, sys, qey.cli; qey.cli.main(); print('dumpable', ctypes.CDLL(None).prctl(3))"
    )
    command = [sys.executable, "-c", program, "card", "setup", fresh]
    assert subprocess.run(command, input=b"", capture_output=True).stdout == b"dumpable 0\n"


@pytest.mark.parametrize(
    "settings",
    [
        'protect = "{}"',
        "protect = {}",
        '"{}" = 1',
        '["{0}"]\n["{0}"]',
        "a = " + "[" * 5000 + "]" * 5000,
        "a" + ".a" * 5000 + " = 1",
        "port = " + "9" * 5000,
        "#" * 20_000,
    ],
    ids=["value", "bare", "name", "table", "nested", "dotted", "long number", "huge"],
)
def test_bad_settings_get_one_sentence_that_repeats_no_secret(fresh, settings):
    (fresh / "qey.toml").write_text(settings.format(OLD))
    done = qey(
        "run", "--config", fresh / "qey.toml", "--transport", "udp", "--state", fresh / "qey.toml"
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "qey.toml" in done.stderr and str(OLD)[:5] not in done.stderr
    cause = "protect must be one of|not a setting|not valid TOML|nested too deeply|larger than"
    assert re.search(cause, done.stderr)


@pytest.mark.parametrize("by", ["the manager", "the command"])
def test_a_card_that_is_swapped_while_the_code_is_written_down_keeps_its_own(
    drive, monkeypatch, by
):
    theirs = RecoveryCode.new().recipient().encode()
    person = Answers()
    person.take_down = lambda code: (drive / FILE).write_bytes(theirs)
    monkeypatch.setattr(setup, "AtTerminal", lambda: person)
    monkeypatch.setattr(setup, "guard_memory", lambda: None)
    monkeypatch.setattr(setup, "read_line", lambda: b"new")
    with pytest.raises(QeyError, match="no longer as it was"):
        if by == "the manager":
            setup.give_code(drive, person, existing=False)
        else:
            setup.set_up(drive, only_the_code=True)
    assert (drive / FILE).read_bytes() == theirs
