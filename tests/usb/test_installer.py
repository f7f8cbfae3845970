"""The installer's refusals, and what it leaves behind when it is stopped."""

import contextlib
import os
import re
import signal
import subprocess
from importlib.metadata import distributions
from pathlib import Path

import pytest

from qey import __version__
from tests.usb import key
from tests.usb.system import run, unit_property, wait_for

CURRENT = Path("/opt/qey/current")
RELEASES = Path("/opt/qey/releases")


def test_the_overlay_is_under_all_despite_the_stock_dwc2_line():
    lines = Path("/boot/firmware/config.txt").read_text().splitlines()
    last_first = [line for line in reversed(lines) if not line.startswith("#")]
    header = next(at for at, line in enumerate(last_first) if line.startswith("["))
    overlay, section = last_first[header - 1 : header + 1]
    assert section == "[all]"
    assert overlay.startswith("dtoverlay=dwc2,dr_mode=peripheral")


def test_the_firmware_finds_the_overlay_that_adds_a_role_switch():
    assert "\ndtoverlay=qey-role-switch\n" in Path("/boot/firmware/config.txt").read_text()
    compiled = "/boot/firmware/overlays/qey-role-switch.dtbo"
    mode = run("fdtget", compiled, "/fragment@0/__overlay__", "role-switch-default-mode").stdout
    assert mode == "peripheral\n"


def test_the_key_sees_the_locked_packages_and_of_the_system_only_gpio(plugged_in):
    (site,) = CURRENT.glob("lib/python3*/site-packages")
    found = {f"{each.name.lower()}=={each.version}" for each in distributions(path=[str(site)])}
    pins = re.findall(r"(?m)^(?!setuptools)\S+==\S+", Path("install/requirements.txt").read_text())
    assert found == {*pins, f"qey=={__version__}"}

    assert run("/usr/bin/python3", "-c", "import pip", check=False).returncode == 0
    assert "No module" in run(CURRENT / "bin/python", "-c", "import pip", check=False).stderr
    assert "_lgpio" in Path("/proc", unit_property("MainPID"), "maps").read_text()


def test_a_command_for_the_computer_says_what_the_pi_lacks():
    done = run("qey", "manager", check=False)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert "flask" in done.stderr and "on your computer" in done.stderr


def test_the_environment_is_precompiled():
    (package,) = CURRENT.glob("lib/python3*/site-packages/qey")
    assert list(package.glob("host/commands/__pycache__/restore.*.pyc"))


def test_nothing_writes_to_the_card_unasked():
    assert run("systemctl", "list-timers", "--no-legend", "apt*", "dpkg*").stdout == ""
    assert unit_property("LoadState", "swap.target") == "masked"
    assert not list(Path("/var/log").rglob("*.journal"))


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("/boot/firmware/cmdline.txt", "rootwait modules-load=dwc2,g_ether"),
        ("/etc/modules-load.d/usb.conf", "g_ether"),
    ],
)
def test_a_rival_gadget_driver_is_named(file, line):
    with replaced(Path(file), f"{line}\n"):
        refusal = run("install/install", check=False)
    assert refusal.returncode == 1
    assert refusal.stderr.startswith(f"{file} loads a gadget driver")


def test_volatile_storage_is_refused():
    script = "mount -t tmpfs tmpfs /var/lib && install/install"
    refusal = run("unshare", "--mount", "sh", "-c", script, check=False)
    assert refusal.returncode == 1
    assert "forgets every key at power-off" in refusal.stderr


def test_an_interrupted_upgrade_leaves_the_old_release_working(plugged_in):
    old = CURRENT.resolve()
    with subprocess.Popen(["install/install"], start_new_session=True) as installer:
        wait_for(lambda: list(RELEASES.glob("*/source/qey")))
        os.killpg(installer.pid, signal.SIGKILL)
    key.power_cycle()
    with key.connect() as device:
        assert device.ping(b"still here") == b"still here"
    assert CURRENT.resolve() == old


@contextlib.contextmanager
def replaced(path, text):
    original = path.read_text()
    path.write_text(text)
    try:
        yield
    finally:
        path.write_text(original)
