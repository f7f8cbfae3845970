"""Starts the key on the card image, with the settings of the boot drive."""

import os
import sys
import time
from pathlib import Path

from qey.config import Settings
from qey.errors import QeyError, cause
from qey.key import service
from qey.shared.card import read_settings, salvage

_DRIVE = Path("/boot")
_BAD_PARTITION = Path("/run/qey-bad-partition")  # why, if the boot has found it so
_CONNECT = Path("/run/qey-connect")  # a pipe to the script that may show the gadget to the host
_CONNECTS_WITHIN = 2.0  # seconds


def main() -> None:
    try:
        _run()
    except (QeyError, OSError) as error:
        sys.exit(f"qey: {cause(error)}")


def _run() -> None:
    problem = None
    try:
        settings = read_settings(_DRIVE)
    except (QeyError, OSError) as error:
        settings, problem = salvage(_DRIVE), cause(error)
    os.urandom(1)  # waits until the kernel's generator is ready
    bad_store = _BAD_PARTITION.read_text() if _BAD_PARTITION.exists() else None
    service.run(settings, problem, bad_store, show_to_host=lambda: _ask_for_usb(settings))


def _ask_for_usb(settings: Settings) -> None:
    identity = (settings.usb_vendor_id, settings.usb_product_id, settings.usb_serial)
    _CONNECT.write_text("".join(f"{each}\n" for each in identity), encoding="utf-8")
    deadline = time.monotonic() + _CONNECTS_WITHIN  # the self-test must not hold the script up
    while not os.access(settings.device, os.R_OK) and time.monotonic() < deadline:
        time.sleep(0.01)
