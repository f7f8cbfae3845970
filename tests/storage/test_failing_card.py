"""Writes that fail or tear. Real power cuts are in tests/usb."""

import errno
import itertools
import subprocess
import sys
from pathlib import Path

import pytest
from fido2.ctap import CtapError

from qey.storage.medium import disk
from tests.support import preload
from tests.support.rig import ERR, PIN, fails, verify


class Card:
    """Lets ``good`` writes through; every later one puts down ``part`` of its bytes and fails."""

    def __init__(self, monkeypatch):
        self.good = self.part = None
        overwrite = disk.overwrite

        def write(path, content):
            if self.good is None:
                return overwrite(path, content)
            self.good -= 1
            if self.good >= 0:
                return overwrite(path, content)
            with path.open("r+b") as file:
                file.write(content[: int(len(content) * self.part)])
            raise OSError(errno.EIO, "Input/output error")

        monkeypatch.setattr(disk, "overwrite", write)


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
def test_a_pin_change_takes_effect_exactly_if_it_says_so(core, card, good, part):
    made = core.passkey()
    card.good, card.part = good, part
    try:
        core.pin.change_pin(PIN, "the new PIN")
        pin = "the new PIN"
    except CtapError as error:
        assert error.code == ERR.OTHER
        pin = PIN
    card.good = None
    core.replug()
    verify(made, core.sign_in(token=core.token(pin=pin)))


def test_a_pin_change_that_cannot_be_taken_back_says_that_it_holds(core, card, monkeypatch):
    """The write lands and fails, and from then on the card takes nothing."""
    write = disk.overwrite

    def dying(path, content):
        card.part = int(card.good == 0)
        write(path, content)

    monkeypatch.setattr(disk, "overwrite", dying)
    card.good = 4  # those of checking the old PIN
    core.pin.change_pin(PIN, "the new PIN")
    card.good = None
    core.replug()
    assert core.token(pin="the new PIN")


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
    made = blank_core.register_u2f()
    card.good, card.part = good, 0
    for _ in range(2):
        with fails(ERR.OTHER):
            blank_core.sign_in(made)
    assert len(blank_core.faults) == 2


@pytest.mark.parametrize(
    "operation",
    [
        *("first registration", "first PIN", "migration", "change of PIN", "registration"),
        *("deletion", "large blob", "reset", "reset of a damaged key", "restore", "PIN reset"),
        *("update", "swap of slots"),
    ],
)
def test_whichever_write_fails_what_is_acknowledged_outlasts_a_replug(tmp_path, operation):
    here = Path(__file__)
    done = subprocess.run(
        [sys.executable, "-m", "tests.storage.failed_writes", tmp_path, operation],
        env=preload.environment(here.with_name("failing_write.c"), tmp_path),
        cwd=here.parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    print(f"{operation}: {done.stdout.strip()} writes")
    assert int(done.stdout) >= 6
