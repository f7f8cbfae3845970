import time

import pytest

from qey.ctap.reset import WINDOW
from qey.host.client.emulator import Emulator
from tests.host.support import (
    ANOTHER_MAKER,
    PIN,
    Terminal,
    add_passkey,
    client_pin,
    finished,
    info,
    needs_terminal,
    qey,
    started,
)
from tests.support import owner

IMPATIENT = "import qey.host.client.replugging as r; r.PATIENCE = 1"
SOON_GIVES_UP = (
    "import qey.host.client.connection as c; c.UdpConnection.__init__.__defaults__ = (3,)"
)

# What a host sees when the cable is replugged but the Pi has power from another.
STILL_POWERED = """
import itertools, qey.host.client.connection as connection
def open_udp(port, person=None, calls=itertools.count(1), real=connection.open_udp):
    if next(calls) == 3:
        raise connection.NoKey("It is unplugged.")
    return real(port, person)
connection.open_udp = open_udp
"""


def has_pin(key):
    return info(key).options["clientPin"]


def test_a_key_that_has_just_started_is_reset_at_once(key):
    add_passkey(key, "example.com", "ada")
    assert "--yes" in qey(key, "reset", typed=["y"]).refusal()
    assert "not a Qey" in qey(key, "reset", "--yes", prelude=ANOTHER_MAKER).refusal()
    assert has_pin(key)
    key.replug()
    assert qey(key, "reset", "--yes").output() == "The key is erased.\n"
    assert not has_pin(key)
    assert info(key).remaining_disc_creds == 10_000


def test_a_closed_window_needs_a_replug(key):
    time.sleep(WINDOW)
    assert "was not replugged" in qey(key, "reset", "--yes", prelude=IMPATIENT).refusal()
    assert "its power too" in qey(key, "reset", "--yes", prelude=STILL_POWERED).refusal()
    assert has_pin(key)

    with started(key, "reset", "--yes") as process:
        assert "in no backup" in process.stderr.readline()
        assert "start it again" in process.stderr.readline()
        key.unplug()
        assert "Waiting for the key" in process.stderr.readline()
        key.plug_in()
        assert finished(process).output() == "The key is erased.\n"
    assert not has_pin(key)


@pytest.mark.parametrize(("long", "prompt"), [(False, "for 2 seconds"), (True, "for 5 seconds")])
def test_it_says_when_to_touch(tmp_path, long, prompt):
    with Emulator(tmp_path / "key", presence="terminal") as key:
        client_pin(key).set_pin(PIN)
        if long:
            qey(key, "config", "long-touch", "--yes", typed=[PIN]).output()
        with started(key, "reset", "--yes") as process:
            assert "in no backup" in process.stderr.readline()
            assert prompt in process.stderr.readline()
            key.process.stdin.write(b"\n")
            key.process.stdin.flush()
            assert finished(process).status == 0
        assert not has_pin(key)


def test_no_touch_erases_nothing(tmp_path):
    settings = tmp_path / "qey.toml"
    settings.write_text("touch_timeout = 1")
    with Emulator(tmp_path / "key", "--config", str(settings), presence="never") as key:
        client_pin(key).set_pin(PIN)
        assert "not touched in time" in qey(key, "reset", "--yes").refusal()
        assert has_pin(key)


def test_unplugging_at_the_touch_calls_it_off(tmp_path):
    with Emulator(tmp_path / "key", presence="never") as key:
        client_pin(key).set_pin(PIN)
        with started(key, "reset", "--yes", prelude=SOON_GIVES_UP) as process:
            assert "in no backup" in process.stderr.readline()
            assert "Hold the" in process.stderr.readline()
            key.presence = "auto"
            key.replug()
            assert "stopped answering" in finished(process).refusal()
        assert has_pin(key)


@needs_terminal
def test_a_terminal_is_asked_first(key):
    for answer, status in ("no", 1), ("y", 0):
        with Terminal(key, "reset") as terminal:
            terminal.expect("[y/N] ")
            key.replug()
            terminal.answer("[y/N] ", answer)
            assert terminal.status() == status
        assert has_pin(key) == (answer == "no")


@needs_terminal
def test_a_yes_for_one_key_erases_no_other_that_looks_the_same(key, tmp_path):
    first = key.state
    owner.swap(key, tmp_path / "other")
    client_pin(key).set_pin(PIN)
    with Terminal(key, "reset") as terminal:
        terminal.expect("[y/N] ")
        owner.swap(key, first)
        terminal.answer("[y/N] ", "y")
        terminal.expect("Another Qey")
        assert terminal.status() == 1
    assert has_pin(key)


@needs_terminal
def test_a_key_that_has_more_to_lose_than_was_agreed_asks_again(key):
    with Terminal(key, "reset") as terminal:
        terminal.expect("[y/N] ")
        add_passkey(key, "example.com", "ada")
        key.replug()
        terminal.answer("[y/N] ", "y")
        terminal.expect("1 passkey")
        terminal.answer("[y/N] ", "no")
        assert terminal.status() == 1
    assert has_pin(key)
