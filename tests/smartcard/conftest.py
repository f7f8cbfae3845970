import contextlib

import pytest

from qey.shared.recovery_code import RecoveryCode
from tests.support.card import InReader
from tests.support.rig import PIN
from tests.support.sessions import SessionRig

CODE = RecoveryCode(b"c" * 20)


@pytest.fixture
def start(tmp_path, cheap_pins):
    """Starts keys in this process, each with a recovery code."""
    with contextlib.ExitStack() as opened:

        def start(name="key", protect=None, pin=PIN, **more):
            rig = SessionRig(tmp_path / name, protect, recovery=CODE.recipient(), **more)
            opened.enter_context(contextlib.closing(rig))
            if pin:
                with rig.without_screen():
                    rig.pin.set_pin(pin)
            return rig

        yield start


@pytest.fixture
def key(start):
    rig = start()
    yield rig
    assert rig.faults == []


@pytest.fixture
def card(key):
    return InReader(key)
