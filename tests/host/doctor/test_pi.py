import os
from pathlib import Path

import pytest

from qey.cli import main
from qey.host.doctor import pi
from qey.storage.store import Store

DEVICE_MODE = "dtoverlay=dwc2,dr_mode=peripheral"
STOCK = "arm_64bit=1\n[cm5]\ndtoverlay=dwc2,dr_mode=host\n"
UDC = "sys/class/udc/3f980000.usb"


def check(examine, root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return examine(root)


@pytest.mark.parametrize(
    ("model", "ok"),
    [
        ("Raspberry Pi Zero 2 W Rev 1.0\0", True),
        ("Raspberry Pi 4 Model B Rev 1.4\0", True),
        ("Raspberry Pi 3 Model B Plus Rev 1.3\0", False),
        ("linux,dummy-virt\0", False),
    ],
    ids=["zero 2", "4", "3", "other"],
)
def test_board(tmp_path, model, ok):
    assert check(pi.board, tmp_path, {"proc/device-tree/model": model}).ok is ok


@pytest.mark.parametrize(
    ("release", "ok"),
    [
        ("6.6.74+rpt-rpi-v8", True),
        ("6.12.34+rpt-rpi-v8", True),
        ("6.12.36-v8+", False),
        ("6.12.47+rpt-rpi-v8", False),
        ("6.12.80", False),
        ("6.12.81", True),
        ("6.12.117", True),
        ("6.18.21-v8+", False),
        ("6.18.22-v8+", True),
    ],
)
def test_kernel(tmp_path, release, ok):
    finding = check(pi.kernel, tmp_path, {"proc/sys/kernel/osrelease": f"{release}\n"})
    assert finding.ok is ok
    assert release in finding.text
    assert ("full-upgrade" in finding.text) is not ok


@pytest.mark.parametrize(
    ("text", "ok"),
    [
        (STOCK + (Path(__file__).parents[3] / "gadget/config.txt").read_text(), True),
        (f"{STOCK}[all]\n{DEVICE_MODE}\n", True),
        (f"{STOCK}[all]\r\n{DEVICE_MODE}\r\n", True),
        (f"{DEVICE_MODE}\n{STOCK}", True),
        (STOCK, False),
        (f"{STOCK}{DEVICE_MODE}\n", False),
        (f"#{DEVICE_MODE}\n", False),
        (f"{DEVICE_MODE}\ndtoverlay=dwc2,dr_mode=host\n", False),
    ],
    ids=[
        "as installed",
        "under all",
        "CRLF",
        "first",
        "stock",
        "under cm5",
        "comment",
        "overridden",
    ],
)
def test_overlay(tmp_path, text, ok):
    assert check(pi.overlay, tmp_path, {"boot/firmware/config.txt": text}).ok is ok


@pytest.mark.parametrize(
    ("examine", "files", "remedy"),
    [
        (pi.controller, {}, "reboot"),
        (pi.controller, {f"{UDC}/function": "g_ether\n"}, "rpi-usb-gadget off"),
        (pi.gadget, {f"{UDC}/function": ""}, "systemctl restart qey"),
        (pi.gadget, {f"{UDC}/function": "qey\n", f"{UDC}/state": "not attached\n"}, "not PWR"),
        (pi.swap, {"proc/swaps": "Filename Type\n/var/swap file\n"}, "make install"),
    ],
)
def test_a_fault_comes_with_its_remedy(tmp_path, examine, files, remedy):
    finding = check(examine, tmp_path, files)
    assert not finding.ok
    assert remedy in finding.text


def test_a_desktop_gets_a_report_on_its_store_while_the_key_runs(tmp_path, capsys):
    with Store.open(tmp_path / "state", protect="pin"):
        assert main(["doctor", "--state", str(tmp_path / "state")]) == 0
    store, engine = capsys.readouterr().out.splitlines()
    assert store.split(maxsplit=2) == ["ok", "store", '0 passkeys, protect = "pin", no device key']
    assert engine.split()[:2] == ["ok", "engine"]


def test_a_missing_store_fails_and_is_not_created(tmp_path, capsys):
    assert main(["doctor", "--state", str(tmp_path / "state")]) == 1
    assert capsys.readouterr().out.startswith("FAIL  store")
    assert os.listdir(tmp_path) == []


def test_a_missing_device_key_is_named(tmp_path, capsys):
    key = tmp_path / "key"
    assert main(["doctor", "--state", str(tmp_path), "--device-key", str(key)]) == 1
    assert str(key) in capsys.readouterr().out
