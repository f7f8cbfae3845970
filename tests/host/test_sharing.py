"""Several programs use one key."""

import contextlib
import gc
import subprocess
import sys
import threading

import pytest

from qey.ctap.context import Context
from qey.host.client import usb
from qey.host.client.keyring import Keyring
from qey.host.client.keys import Keys
from qey.host.client.person import Person
from qey.host.client.session import Session
from qey.host.terminal.person import AtTerminal
from qey.shared.kinds import AGE, SSH
from tests.ctap import test_ssh_and_age as ssh_and_age
from tests.support.commands import qey, refusal
from tests.support.rig import ERR, PIN, fails
from tests.support.sessions import Answers, open_session
from tests.support.wire import CANCEL, CBOR, KEEPALIVE, Wire


@contextlib.contextmanager
def on_channel(key, channel):
    usual, key.person.channel = key.person.channel, channel
    try:
        yield
    finally:
        key.person.channel = usual


@pytest.mark.parametrize("command", [["info"], ["lock"], ["ssh", "list"], ["reset", "--yes"]])
def test_a_command_says_that_the_key_is_busy_and_then_goes_on(emulate, command):
    key = emulate(presence="never")
    other = Wire(key.device._connection)
    other.send(CBOR, b"\x0b")
    assert other.read()[0] == KEEPALIVE
    words = [sys.executable, "-m", "qey", *command, "--udp", str(key.emulator.port)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as waiting:
        assert b"busy with another program" in waiting.stderr.readline()
        other.send(CANCEL)
        if command[0] == "reset":
            waiting.kill()
        else:
            assert waiting.wait(60) == 0


def test_a_read_that_cannot_be_timed_is_cancelled(monkeypatch):
    cancelled = threading.Event()

    class Silent:
        close = cancelled.clear

        def read_packet(self):
            assert cancelled.wait(60)
            raise OSError("cancelled")

    monkeypatch.setattr(usb, "PATIENCE", 0.1)
    connection = usb.Interrupted(Silent(), cancelled.set)
    with contextlib.closing(connection), pytest.raises(OSError, match="cancelled"):
        connection.read_packet()


def test_a_listing_goes_on_between_another_programs_questions(core):
    for _ in range(5):
        core.passkey()
    if not core.store.pin.is_set:
        core.pin.set_pin(PIN)

    def ask_between(done):
        with on_channel(core, b"other"):
            core.ctap.get_info()

    keyring = Keyring(open_session(core, Answers(PIN)))
    assert len(keyring.passkeys(ask_between)) == 5


def test_a_listing_keeps_no_chain_of_its_earlier_requests(blank_core):
    key = blank_core
    for number in range(20):
        key.passkey(rp=f"{number}.example")
    key.pin.set_pin(PIN)
    manager = key.credman()
    for site in manager.enumerate_rps():
        manager.enumerate_creds(site[4])
    gc.collect()
    assert sum(type(each) is Context and each.store is key.store for each in gc.get_objects()) == 1


def test_but_not_once_another_has_changed_the_passkeys(blank_core):
    key = blank_core
    for _ in range(3):
        key.passkey()
    key.sign_in()
    with on_channel(key, b"other"):
        key.passkey()
    with fails(ERR.NOT_ALLOWED):
        key.ctap.get_next_assertion()


def test_a_listing_that_is_remembered_sees_a_rename(emulate):
    key, known = emulate(), {}
    for number in range(9):
        ssh_and_age.make(key, SSH, f"key {number}")
    key.pin.set_pin(PIN)
    names = lambda: [each.name for each in Keys(SSH, key.emulator.port, Person(), known).held()]  # noqa: E731
    assert names()[0] == "key 0"
    on = "--udp", key.emulator.port
    assert qey("passkeys", "rename", "key 0", "--name", "new", *on, input=PIN).returncode == 0
    assert names()[0] == "new"


def test_an_exact_name_wins(emulate):
    key = emulate()
    key.pin.set_pin(PIN)
    for name in ("ada", "adam"):
        key.passkey(user={"id": name.encode(), "name": name})
    done = qey("passkeys", "delete", "ADA", "--yes", "--udp", key.emulator.port, input=PIN)
    assert "(ada)" in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="It reads /dev/zero.")
def test_a_line_that_never_ends_is_refused(emulate):
    words = [sys.executable, "-m", "qey", "pin", "set", "--udp", str(emulate().emulator.port)]
    with open("/dev/zero") as endless:
        done = subprocess.run(words, stdin=endless, capture_output=True, text=True)
    assert "longer than 4,096 bytes" in refusal(done)


def test_no_pin_is_taken_that_programs_would_send_differently(emulate):
    key, loose = emulate(), "cafe\u0301 au lait"
    typed = qey("pin", "set", "--udp", key.emulator.port, input=loose)
    assert "accented letter typed as one character" in refusal(typed)
    with fails(ERR.PIN_POLICY_VIOLATION):
        key.pin.set_pin(loose)
    key.pin.set_pin("caf\xe9 au lait")
    assert key.token(pin="caf\xe9 au lait")


def test_the_owner_is_told_of_a_pin_that_the_screen_waits_for(emulate_screen, capsys):
    key = emulate_screen("--protect", "pin")
    key.pin.set_pin(PIN)
    keys = Keys(AGE, key.emulator.port, AtTerminal())
    with Session(key.emulator.port, AtTerminal()) as session:
        keys.new(session, "files", verify_required=False)
    told = capsys.readouterr().err
    assert "Enter the PIN on the Qey" in told and "Touch" not in told
