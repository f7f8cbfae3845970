"""A TPM 2.0 that holds a share of the secret, and counts the guesses. See docs/tpm.md.

Only the other modules here import tpm2-pytss, and only ``open_guard`` imports them.
"""

import contextlib
import importlib
import os
import socket
import sys
import warnings
from typing import TYPE_CHECKING

from qey.storage.errors import TpmError, TpmSilent
from qey.storage.vital import VitalFiles

if TYPE_CHECKING:
    from qey.storage.tpm.guard import TpmGuard

_DEVICE = "device:/"
_ATTACH = "/run/qey-tpm"  # on the card image, which binds the driver only when it is asked to


def open_guard(vital: VitalFiles, tcti: str | None) -> "TpmGuard":
    if tcti is None:
        raise TpmSilent('With protect = "tpm", name the chip: add --tpm, as in swtpm:path=SOCKET.')
    if tcti.startswith(_DEVICE):
        _await_driver()
        if not os.path.exists(tcti.partition(":")[2]):
            raise TpmError.silent(tcti)
    # At some levels the library would log keys, and at its usual one each wrong PIN.
    os.environ["TSS2_LOG"] = "all+none"
    _lend_old_ciphers()
    try:
        from qey.storage.tpm.guard import TpmGuard
    except ImportError:
        raise TpmError(
            'For protect = "tpm", tpm2-pytss is missing; run the installer with --protect tpm, '
            "or install qey[tpm]."
        ) from None
    return TpmGuard(vital, tcti)


def _lend_old_ciphers() -> None:
    """tpm2-pytss names ciphers that cryptography is moving and removing, and that Qey never uses.

    Each gets a stand-in, in both of its places, so that the two libraries load in any versions.
    """
    for kind, name in (("algorithms", "Camellia"), ("algorithms", "SM4"), ("modes", "CFB")):
        places = (
            f"cryptography.hazmat.{each}.ciphers.{kind}" for each in ("decrepit", "primitives")
        )
        modules = [importlib.import_module(place) for place in places]
        with warnings.catch_warnings(action="ignore"):
            found = (getattr(module, name) for module in modules if hasattr(module, name))
            cipher = next(found, type(name, (), {}))
        for module in modules:
            setattr(module, name, cipher)


def _await_driver() -> None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as line:
            line.connect(_ATTACH)
            line.recv(1)
