"""Writes of the vital record that fail or tear. Real power cuts are in tests/usb."""

import errno
import itertools

import pytest
from fido2.ctap import CtapError

from qey.storage import medium
from tests.support.rig import ERR, PIN, fails, verify


class Card:
    """Lets ``good`` writes through; every later one puts down ``part`` of its bytes and fails."""

    def __init__(self, monkeypatch):
        self.good = self.part = None
        overwrite = medium.overwrite

        def write(path, content):
            if self.good is None:
                return overwrite(path, content)
            self.good -= 1
            if self.good >= 0:
                return overwrite(path, content)
            with path.open("r+b") as file:
                file.write(content[: int(len(content) * self.part)])
            raise OSError(errno.EIO, "Input/output error")

        monkeypatch.setattr(medium, "overwrite", write)


@pytest.fixture
def card(monkeypatch):
    return Card(monkeypatch)


@pytest.mark.parametrize(("good", "part"), list(itertools.product([0, 1], [0, 0.5, 1])))
def test_an_unrecorded_attempt_says_nothing_of_the_pin(core, card, good, part):
    for pin in (PIN, "wrong"):
        card.good, card.part = good, part
        with fails(ERR.OTHER):
            core.token(pin=pin)
    card.good = None
    core.replug()
    assert core.token()


@pytest.mark.parametrize(("good", "part"), list(itertools.product(range(6), [0, 0.5, 1])))
def test_a_pin_change_is_atomic(core, card, good, part):
    made = core.passkey()
    card.good, card.part = good, part
    with fails(ERR.OTHER):
        core.pin.change_pin(PIN, "new PIN")
    card.good = None
    core.replug()
    try:
        token = core.token()
    except CtapError:
        token = core.token(pin="new PIN")
    verify(made, core.sign_in(token=token))


@pytest.mark.parametrize(("good", "part"), list(itertools.product([0, 1], [0, 0.5, 1])))
def test_what_is_acknowledged_after_a_failed_reset_stays(blank_core, card, good, part):
    blank_core.passkey()
    card.good, card.part = good, part
    assert blank_core.status(0x07) == ERR.OTHER
    card.good = None
    made = blank_core.passkey()
    blank_core.replug()
    verify(made, blank_core.sign_in(made))


@pytest.mark.parametrize("good", [0, 1])
def test_no_signature_until_both_files_hold_its_counter_block(blank_core, card, good):
    made = blank_core.register()
    card.good, card.part = good, 0
    for _ in range(2):
        with fails(ERR.OTHER):
            blank_core.sign_in(made)
    assert len(blank_core.faults) == 2
