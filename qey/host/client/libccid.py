"""Adds a key to Linux's driver for card readers, which knows only the USB ids in one file."""

import os
import plistlib
import re
import sys
from pathlib import Path
from typing import NamedTuple
from xml.parsers.expat import ExpatError

from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.client.failures import Failure, Remark, Remedy
from qey.host.client.features import device_of

NAME = "Qey security key"
_PLACES = ("usr/lib/pcsc", "usr/lib64/pcsc", "usr/lib/*-linux-*/pcsc", "usr/local/lib/pcsc")
_LISTS = ("ifdVendorID", "ifdProductID", "ifdFriendlyName")


class UsbId(NamedTuple):
    vendor: int
    product: int

    @classmethod
    def of(cls, ctap: Ctap2) -> "UsbId | None":
        """Read a key's ids, or None where libccid has no part: the emulator, other systems."""
        descriptor = device_of(ctap).descriptor
        return (
            cls(descriptor.vid, descriptor.pid)
            if sys.platform == "linux" and descriptor.vid
            else None
        )


def files(root: Path = Path("/")) -> list[Path]:
    bundle = "drivers/ifd-ccid.bundle/Contents/Info.plist"
    return sorted({path.resolve() for place in _PLACES for path in root.glob(f"{place}/{bundle}")})


def missing_step(usb_id: UsbId, root: Path = Path("/")) -> Remark | None:
    """Say what the owner must do before ykman and KeePassXC find the card."""
    if not (found := files(root)):
        return Remark("Install pcscd and libccid on this computer.", Remedy.INSTALL_DRIVER)
    if not all(_knows(path, usb_id) for path in found):
        return Remark("This computer's libccid does not know the key yet.", Remedy.INSTALL_DRIVER)
    return None


def add(usb_id: UsbId, root: Path = Path("/")) -> list[Path]:
    """Add the key, and return the files that have changed. All else in them stays."""
    if not (found := files(root)):
        raise QeyError("This computer has no libccid; install that and pcscd first.")
    changed = [path for path in found if not _knows(path, usb_id)]
    for path in changed:
        text = path.read_text(encoding="utf-8")
        values = f"0x{usb_id.vendor:04X}", f"0x{usb_id.product:04X}", NAME
        for name, value in zip(_LISTS, values, strict=True):
            text = re.sub(
                rf"<key>{name}</key>\s*<array>", rf"\g<0>\n\t\t<string>{value}</string>", text
            )
        draft = path.with_name(f"{path.name}.new")
        try:
            draft.write_text(text, encoding="utf-8")
            draft.chmod(path.stat().st_mode)
            os.replace(draft, path)
        except PermissionError:
            raise Failure(f"Only root can change {path}.", Remedy.INSTALL_DRIVER) from None
    return changed


def _knows(path: Path, usb_id: UsbId) -> bool:
    try:
        lists = plistlib.loads(path.read_bytes())
        pairs = zip(lists[_LISTS[0]], lists[_LISTS[1]], lists[_LISTS[2]], strict=True)
        return usb_id in [(int(vendor, 16), int(product, 16)) for vendor, product, _ in pairs]
    except (ValueError, KeyError, TypeError, ExpatError):
        raise QeyError(f"{path} is damaged; install libccid again.") from None
