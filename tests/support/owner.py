"""What an owner does to an emulated key."""

import contextlib
import threading

from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2

from qey.shared.recovery_code import RecoveryCode
from tests.support.computer import wait_for

PIN = "correct horse battery"


def set_pin(qey, pin=PIN):
    ClientPin(Ctap2(qey.connect())).set_pin(pin)


def retries(qey):
    return ClientPin(Ctap2(qey.connect())).get_pin_retries()[0]


def swap(qey, state):
    """Plug in the key whose store is ``state``, in place of this one."""
    qey.state = state
    qey.replug()


def use_the_button(qey):
    """From now on the key waits for ``touch``."""
    qey.presence = "terminal"
    qey.replug()


def blinks(qey):
    """How often the key has asked for a touch since ``use_the_button``."""
    return qey.log().count("Touch needed")


def touch(qey, blink):
    wait_for(lambda: blinks(qey) == blink)
    qey.process.stdin.write(b"\n")
    qey.process.stdin.flush()


@contextlib.contextmanager
def finger(qey):
    """After ``use_the_button``: a touch whenever the key asks."""
    done, answered = threading.Event(), blinks(qey)

    def watch():
        nonlocal answered
        while not done.wait(0.02):
            if blinks(qey) > answered:
                answered += 1
                qey.touch()

    with _beside(watch, done):
        yield


@contextlib.contextmanager
def browser_waiting(qey):
    """After ``use_the_button``: another program waits for a touch that does not come."""
    done, before, ctap = threading.Event(), blinks(qey), Ctap2(qey.connect())

    def wait():
        with contextlib.suppress(CtapError):
            ctap.selection(event=done)

    with _beside(wait, done) as thread:
        wait_for(lambda: blinks(qey) > before)
        yield
        assert thread.is_alive(), "the browser's request ended first"


@contextlib.contextmanager
def _beside(work, done):
    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield thread
    finally:
        done.set()
        thread.join()


def wear_out(qey, name):
    """Damage a file of the key's store, which puts it out of order."""
    qey.unplug()
    (qey.scratch / "recovery").write_bytes(RecoveryCode.new().recipient().encode())
    qey.flags += ["--recovery", str(qey.scratch / "recovery")]  # without, an emulator just stops
    for file in qey.state.glob(name):
        file.write_bytes(bytes(512) + file.read_bytes()[512:] if "db" in name else b"worn")
    qey.plug_in()
