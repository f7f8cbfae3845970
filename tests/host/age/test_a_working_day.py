"""The plugin when age is stopped, has no terminal, or hides what it says."""

import os
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest

from qey.host.age import plugin
from qey.host.age.identity import public_key_of
from qey.host.client.keys import Keys
from qey.host.client.person import Person
from qey.shared.kinds import AGE
from tests.support.computer import (
    LETTER,
    Terminal,
    finish,
    in_the_foreground,
    other_program,
    output,
    wait_for,
)
from tests.support.owner import PIN, blinks, browser_waiting, set_pin, touch, use_the_button

DECRYPT = ["age", "-d", "-i", "files.txt", "letter.age"]


@pytest.fixture
def patient(qey, computer):
    """A file, and a key that waits for its touch."""
    computer.new("age", "files")
    computer.encrypt("files")
    qey.flags += ["--trace"]
    use_the_button(qey)


@pytest.mark.usefixtures("patient")
def test_a_stopped_age_frees_the_key(qey, computer):
    stops = [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGTERM), (os.killpg, signal.SIGHUP)]
    for blink, (kill, number) in enumerate(stops, 1):
        usual = signal.signal(signal.SIGHUP, signal.SIG_DFL)
        age = computer.start(*DECRYPT)
        signal.signal(signal.SIGHUP, usual)
        assert "Touch the Qey" in age.stderr.readline() and blinks(qey) == blink
        kill(age.pid, number)
        wait_for(lambda blink=blink: qey.log().count("KEEPALIVE_CANCEL") == blink)


@pytest.mark.usefixtures("patient")
def test_it_waits_for_a_busy_key(qey, computer):
    with browser_waiting(qey):
        age = computer.start(*DECRYPT)
        wait_for((computer.home / ".cache/qey/age.lock").exists)
    touch(qey, 2)
    assert output(finish(age)) == LETTER


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is memory guarded.")
@pytest.mark.usefixtures("patient")
def test_its_memory_stays_out_of_core_dumps(computer):
    age = computer.start("sh", "-c", f"ulimit -c 1000; exec {' '.join(DECRYPT)}")
    age.stderr.readline()
    tasks = Path(f"/proc/{age.pid}/task").iterdir()
    [child] = "".join((task / "children").read_text() for task in tasks).split()
    limits = Path(f"/proc/{child}/limits").read_text()
    assert limits.partition("Max core file size")[2].split()[:2] == ["0", "0"]


@pytest.mark.usefixtures("patient")
def test_under_sops_the_request_for_a_touch_appears(qey, computer):
    sops, env = other_program("bin/sops"), {"SOPS_AGE_KEY_FILE": "files.txt", "DISPLAY": ":0"}
    encrypted = computer.run(sops, "encrypt", "--age", computer.recipient("files"), "letter")
    decrypt = [sops, "decrypt", computer.write("letter.enc", output(encrypted))]

    terminal = computer.enter_context(Terminal())
    started = computer.start(*in_the_foreground(*decrypt), env=env, stdin=terminal.theirs)
    terminal.expect("Touch the Qey to decrypt with files.")
    touch(qey, 1)
    assert output(finish(started)) == LETTER and computer.read("asked") == ""

    started = computer.start(*decrypt, env=env)
    wait_for(lambda: computer.read("asked") == "noneTouch the Qey to decrypt with files.\n")
    touch(qey, 2)
    assert output(finish(started)) == LETTER


def test_with_no_terminal_askpass_is_asked_and_no_pin_leaves_the_next_identity(qey, computer):
    set_pin(qey)
    computer.new("age", "files", "--verify-required", pin=PIN)
    computer.new("age", "plain", pin=PIN)
    computer.encrypt("files", "plain")
    for program in ("age", other_program("bin/rage")):
        done = computer.run(program, "-d", "-i", "files.txt", "-i", "plain.txt", "letter.age")
        assert output(done) == LETTER and "No PIN was given" in done.stderr

    computer.write("asked", "")
    computer.write("slip", "not the PIN")
    computer.write("pin", PIN)
    assert output(computer.decrypt("files")) == LETTER
    question = "Enter the Qey's PIN to decrypt with files:"
    assert computer.questions() == [question, f"Wrong PIN; 7 tries left. {question}"]


def test_each_reply_is_wrapped_for_a_key_of_its_own(qey, computer):
    """Or a recording of the cable would open the file."""
    public_key = public_key_of(computer.new("age", "files").split()[-1])
    keys, file_key = Keys(AGE, qey.port, Person()), os.urandom(16)
    [key] = keys.held()
    wrapped = plugin.age_key.wrap(file_key, public_key, plugin.age_key.IN_FILE)
    with mock.patch.object(keys, "decrypt", wraps=keys.decrypt) as use:
        assert [plugin._decrypt(keys, key, wrapped) for _ in "ab"] == [file_key] * 2
    first, second = (call.args[-1] for call in use.call_args_list)
    assert first[:-32] != second[:-32] and first[-32:] != second[-32:]
