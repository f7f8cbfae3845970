"""``key`` and ``blank_key`` are seen only from outside, so ``--usb-key`` can make them real."""

import contextlib
import os
import sys
from typing import NamedTuple

import pytest

from qey.crypto.symmetric import KdfParameters
from qey.errors import QeyError
from qey.host.client.connection import open_usb, require_qey
from qey.host.client.emulator import Emulator, claimed_port
from qey.shared.recovery_code import RecoveryCode

pytest.register_assert_rewrite("tests.support")

from tests.support import needs  # noqa: E402
from tests.support.rig import PIN, CoreRig, EmulatedRig, UsbRig  # noqa: E402
from tests.support.screen import ScreenEmulator  # noqa: E402
from tests.support.swtpm import Swtpm  # noqa: E402

collect_ignore = [] if sys.platform == "linux" else ["clients"]


def pytest_addoption(parser):
    parser.addoption(
        "--usb-key",
        action="store_true",
        help="run the protocol tests against the Qey that is plugged in, which ERASES it",
    )
    parser.addoption(
        "--replug", metavar="COMMAND", help="with --usb-key: cuts and restores the key's power"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """Skip a test whose program is missing, unless its suite builds the machine that it runs on."""
    if item.nodeid.startswith(("tests/usb/", "tests/image/", "tests/windows/")):
        return (yield)
    with needs.optional_programs():
        return (yield)


pytest_runtest_call = pytest_runtest_setup


@contextlib.contextmanager
def _terminal(config):
    capture = config.pluginmanager.getplugin("capturemanager")
    was_capturing = capture.is_globally_capturing()
    capture.suspend_global_capture(in_=True)
    yield
    if was_capturing:
        capture.resume_global_capture()


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--usb-key"):
        return
    items[:] = [item for item in items if "_outside" in item.fixturenames]
    items.sort(key=lambda item: "key" in item.fixturenames)  # fewer resets
    try:
        with contextlib.closing(open_usb()) as device:
            require_qey(device)
    except QeyError as error:
        raise pytest.UsageError(str(error)) from None
    with _terminal(config):
        print("\nThese tests ERASE the Qey that is plugged in, and need many touches and replugs.")
        print("Type ERASE to go on: ", end="", flush=True)
        answer = sys.stdin.readline().strip()
    if answer != "ERASE":
        raise pytest.UsageError("Not confirmed; nothing was done to the key.")


@pytest.fixture(scope="session")
def _usb(pytestconfig):
    def say(text):
        with _terminal(pytestconfig):
            print(f"\n{text}", flush=True)

    rig = UsbRig(say, pytestconfig.getoption("--replug"))
    yield rig
    rig.erase()
    rig.device.close()


@pytest.fixture(autouse=True)
def data_folder(tmp_path_factory, monkeypatch):
    """Where backups go that are given no name. No test may write into the developer's own.

    The rights to refresh them are beside it.
    """
    home = tmp_path_factory.mktemp("data")
    for variable in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(home))
    monkeypatch.delenv("QEY_BACKUPS", raising=False)
    return home / "qey"


@pytest.fixture
def emulate(tmp_path):
    """Starts emulated keys, by default on the test's one store, and stops them afterwards."""
    with contextlib.ExitStack() as running:

        def start(*flags, state=tmp_path / "key", presence="auto"):
            emulator = Emulator(state, *map(str, flags), presence=presence)
            return EmulatedRig(running.enter_context(emulator))

        yield start


@pytest.fixture
def emulate_screen(tmp_path):
    """As ``emulate``, for keys with a screen and a willing owner."""
    with contextlib.ExitStack() as running:

        def start(*flags, state=tmp_path / "key"):
            return EmulatedRig(running.enter_context(ScreenEmulator(state, *flags)))

        yield start


@pytest.fixture
def _outside(request, emulate):
    if not request.config.getoption("--usb-key"):
        rig = emulate()
        yield rig
        assert rig.emulator.log().count("\n") == rig.emulator.log().count("Warning: presence")
        return
    rig = request.getfixturevalue("_usb")
    rig.prepare(with_pin="key" in request.fixturenames)
    yield rig


@pytest.fixture
def blank_key(_outside):
    """A key with no PIN and no passkey."""
    return _outside


@pytest.fixture
def key(_outside):
    """A key with a PIN and no passkey."""
    if not _outside.info.options["clientPin"]:
        _outside.pin.set_pin(PIN)
    return _outside


@pytest.fixture
def cheap_pins(monkeypatch):
    """For keys in this process. Argon2id's cost is stored data, and changes nothing else."""
    monkeypatch.setattr(KdfParameters, "new", lambda: KdfParameters(os.urandom(16), 8, 1, 1))


@pytest.fixture
def blank_core(tmp_path, cheap_pins):
    """An authenticator in this process, with no PIN."""
    with contextlib.closing(CoreRig(tmp_path / "key")) as rig:
        yield rig


@pytest.fixture
def core(blank_core):
    blank_core.pin.set_pin(PIN)
    return blank_core


class Paper(NamedTuple):
    code: RecoveryCode
    file: object


@pytest.fixture
def paper(tmp_path):
    """A recovery code, and its file."""
    code = RecoveryCode.new()
    (tmp_path / "recovery").write_bytes(code.recipient().encode())
    return Paper(code, tmp_path / "recovery")


@pytest.fixture
def chip(tmp_path):
    """A blank TPM."""
    with Swtpm(tmp_path / "chip") as chip:
        yield chip


@pytest.fixture
def free_port():
    with claimed_port() as port:
        yield port
