import contextlib

import pytest

from qey.crypto.symmetric import KdfParameters
from tests.storage.tpm.wire import Wire
from tests.support.rig import PIN, CoreRig
from tests.support.swtpm import Swtpm


@pytest.fixture(autouse=True)
def _quick_argon2(monkeypatch):
    new = KdfParameters.new
    monkeypatch.setattr(KdfParameters, "new", lambda: new()._replace(kibibytes=32, passes=1))


@pytest.fixture
def wire(chip):
    with contextlib.closing(Wire(chip)) as wire:
        yield wire


@pytest.fixture
def other_chip(tmp_path):
    with Swtpm(tmp_path / "other chip") as chip:
        yield chip


@pytest.fixture
def plug_in(tmp_path, chip, paper):
    """Starts a key with protect = "tpm" in this process."""
    with contextlib.ExitStack() as running:

        def start(tpm=chip, card="card"):
            rig = CoreRig(tmp_path / card, "tpm", recovery=paper.code.recipient(), tpm=tpm.tcti)
            return running.enter_context(contextlib.closing(rig))

        yield start


@pytest.fixture
def owned(plug_in):
    """Starts one, and sets its PIN."""

    def start(*arguments, pin=PIN, **more):
        rig = plug_in(*arguments, **more)
        rig.pin.set_pin(pin)
        return rig

    return start
