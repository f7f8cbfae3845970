"""Checks a Pi by the files under its root directory."""

import re
from pathlib import Path

from qey.host.doctor.finding import Finding, fault, fine

_REINSTALL = "run 'sudo make install' again, and reboot"
_SECTIONS_FOR_ZERO_2_W = {"[all]", "[pi0]", "[pi0w]", "[pi02]"}
_MODELS_BEHIND_A_HUB = re.compile(r"Raspberry Pi ([23] )?Model B")
# From the first version with the fault in dwc2 (CVE-2026-31756) to the first without it, in the
# series that Raspberry Pi OS has had since.
_KERNELS_THAT_DEADLOCK = (((6, 12, 36), (6, 12, 81)), ((6, 16, 0), (6, 18, 22)))


def board(root: Path) -> Finding:
    model = _read(root / "proc/device-tree/model").rstrip("\0")
    if not model.startswith("Raspberry Pi"):
        return fault("board", "This is not a Raspberry Pi; for an emulated key, give --state DIR.")
    if _MODELS_BEHIND_A_HUB.match(model):
        return fault("board", f"A {model} cannot be a USB device; use a Zero 2 W.")
    return fine("board", model)


def kernel(root: Path) -> Finding:
    release = _read(root / "proc/sys/kernel/osrelease")
    version = tuple(int(number) for number in re.findall(r"\d+", release)[:3])
    if any(first <= version < mended for first, mended in _KERNELS_THAT_DEADLOCK):
        return fault(
            "kernel",
            f"Linux {release} can deadlock if the key is stopped while the computer has suspended "
            "it; run 'sudo apt update && sudo apt full-upgrade', and reboot.",
        )
    return fine("kernel", release)


def overlay(root: Path) -> Finding:
    """Check that config.txt makes the USB port a device.

    The last dwc2 line wins, of those that are not in a section for another board.
    """
    applies, last = True, None
    for line in map(str.strip, _read(root / "boot/firmware/config.txt").splitlines()):
        if line.startswith("["):
            applies = line.lower() in _SECTIONS_FOR_ZERO_2_W
        elif applies and re.match(r"dtoverlay=dwc2\b", line):
            last = line
    if last is None or "dr_mode=peripheral" not in last:
        return fault("overlay", f"config.txt does not make the USB port a device; {_REINSTALL}.")
    return fine("overlay", last)


def controller(root: Path) -> Finding:
    found = _controller(root)
    if found is None:
        return fault("controller", "There is no USB device controller; the overlay needs a reboot.")
    user = _read(found / "function")
    if user not in ("", "qey"):
        return fault(
            "controller",
            f"The gadget {user} has taken it; run 'sudo rpi-usb-gadget off' or take that module "
            "out of cmdline.txt and /etc/modules, and reboot.",
        )
    return fine("controller", found.name)


def gadget(root: Path) -> Finding:
    found = _controller(root)
    if found is None or _read(found / "function") != "qey":
        return fault("gadget", "It is not connected; run 'sudo systemctl restart qey'.")
    state = _read(found / "state")
    if state not in ("configured", "suspended"):
        return fault(
            "gadget",
            f"No computer has taken it up (it is {state}); use the port marked USB, not PWR, "
            "and a cable that carries data.",
        )
    return fine("gadget", f"{state} by the host, at {_read(found / 'current_speed')}")


def swap(root: Path) -> Finding:
    if _read(root / "proc/swaps").splitlines()[1:]:
        return fault("swap", f"Swap is on, so memory may be written to the card; {_REINSTALL}.")
    return fine("swap", "off")


CHECKS = (board, kernel, overlay, controller, swap)


def _controller(root: Path) -> Path | None:
    return min(root.glob("sys/class/udc/*"), default=None)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
