import contextlib
import itertools
import os
import subprocess

import pytest

from tests.clients.computer import CACHE, FIREFOX, Computer
from tests.support import needs
from tests.support.rig import ERR, PIN, fails

# By the version of their systemd.
SUITES = {252: ["bookworm"], 254: ["bookworm-backports", "bookworm"], 257: ["trixie"]}
MODES = ["no PIN", "file", "announcing", "pin", "pin once", "tpm"]


@pytest.fixture(scope="session")
def _prepared():
    if not (FIREFOX.exists() and all((CACHE / each[0]).exists() for each in SUITES.values())):
        needs.unmet("needs the programs that .ci/clients prepares")
    needs.programs("chpasswd", "mount", "nsenter", "setpriv", "setsid", "unshare")
    if os.geteuid() or subprocess.run(["unshare", "--mount", "true"]).returncode:
        needs.unmet("needs root, to make a mount namespace")


@pytest.fixture
def systemd():
    return 252


@pytest.fixture
def computer(_prepared, systemd):
    with contextlib.closing(Computer(*SUITES[systemd])) as computer:
        yield computer


@pytest.fixture
def new_key(computer, emulate, tmp_path, request):
    """Makes a key, and plugs it in alone. One in ``pin`` mode is still unlocked.

    The modes are ``file`` without and with a PIN, ``pin`` with always-uv on and off, and ``tpm``.
    An ``announcing`` key is a ``file`` key that is locked, and says so in getInfo.
    """
    numbers = itertools.count()

    def make(mode, *flags, presence="auto"):
        protect = "pin" if mode.startswith("pin") else "file"
        if mode == "tpm":
            protect, flags = mode, (*flags, "--tpm", request.getfixturevalue("chip").tcti)
        state = tmp_path / f"key{next(numbers)}"
        key = emulate("--protect", protect, *flags, state=state, presence=presence)
        if mode != "no PIN":
            key.pin.set_pin(PIN)
        if mode == "pin once":
            key.config().toggle_always_uv()
        if mode == "announcing":
            passkey = key.passkey(rp="sealed.example")
            key.replug()
            with fails(ERR.PUAT_REQUIRED):
                key.sign_in(passkey, rp="sealed.example")
        computer.plug(key)
        return key

    return make
