import os
import shutil
from pathlib import Path

import pytest
from fido2.ctap2 import Ctap2

from qey.shared.recovery_code import RecoveryCode
from tests.usb import IN_MACHINE, key, pins

collect_ignore_glob = [] if IN_MACHINE else ["*"]

BOOT = int(os.environ.get("QEY_BOOT", "1"))


def pytest_addoption(parser):
    parser.addoption("--every-write", action="store_true", help="cut the power in every write")


def pytest_configure(config):
    config.addinivalue_line("markers", "boot(n): run last in the virtual machine's nth boot")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Keep this boot's tests, and tell the harness how many boots the selected ones need."""
    if not IN_MACHINE:
        return

    def boot_of(item):
        marker = item.get_closest_marker("boot")
        return marker.args[0] if marker else 1

    if Path("/results").is_dir():
        Path("/results/last-boot").write_text(str(max(map(boot_of, items), default=1)))
    items[:] = [item for item in items if boot_of(item) == BOOT]
    items.sort(key=lambda item: item.get_closest_marker("boot") is not None)


@pytest.fixture
def plugged_in():
    """The key runs with its default settings and no PIN, whatever an earlier test did."""
    pins.release()
    if not key.hidraw() or not _is_default():
        key.erase()


@pytest.fixture
def device(plugged_in):
    device = key.connect()
    yield device
    device.close()


@pytest.fixture
def finger():
    """The button is pressed whenever the LED asks."""
    with pins.touching():
        yield


@pytest.fixture
def code():
    """Of a new key, which has the recovery file as the installer leaves it."""
    code, file = RecoveryCode.new(), key.SETTINGS.with_name("recovery")
    file.write_bytes(code.recipient().encode())
    file.chmod(0o640)
    shutil.chown(file, "root", "qey")
    key.erase(recovery="recovery")
    yield code
    file.unlink()


def _is_default():
    settings = [line for line in key.SETTINGS.read_text().splitlines() if line[:1].isalpha()]
    with key.connect() as device:
        options = Ctap2(device).info.options
    return not (settings or options.get("clientPin") or options.get("alwaysUv"))
