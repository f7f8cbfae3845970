"""Keeps a share of the secret in a TPM 2.0, which counts the guesses. See docs/storage.md.

The design follows from these facts about a TPM:

- Its dictionary-attack counter takes a power cut for a wrong guess, and a Qey always stops by one.
  So everything is exempt from that counter, and a PIN_FAIL index counts instead.
- Whoever passes a policy of that index can test PINs uncounted, by PolicyAuthValue or by having a
  reply encrypted. So its only policy needs the owner's password.
- The platform's password is empty on a Pi, so a thief can always delete the index. One that the
  platform makes anew has another name, which the share's policy refuses. One that the owner makes
  has the same, so the owner's password is only ever derived from the master key.
- The lockout's password stays empty. It can only destroy, and lets a reset work where firmware has
  locked the platform.
- Whoever records an unsalted session can test guesses. So each session that carries a password or
  the share is salted to the identity key, whose public half is on the card, and is encrypted.
- The reference code answers a guess even when it cannot write the count. So a chip that delays its
  writes is refused, and the card counts each wrong PIN too.

The writes come in an order that any cut can follow:

- Set-up and restore: the empty card claims the new identity, the chip is filled, and the card gets
  the sealed secret. A start clears a chip that an empty card claims.
- A change of PIN: the card holds both seals, the chip changes the password, and the card drops the
  old seal. After a cut, the PIN that the chip has opens its seal, and the other is dropped.
- A PIN reset: the card notes the intent, the chip is cleared, the card claims the new identity, the
  chip is filled, and the card gets the sealed secret. After a cut the old PIN holds if the chip was
  not cleared yet. Otherwise the PIN counts as blocked, and the backup serves for another reset.
- A reset: the card becomes empty and claims the chip, the chip is cleared, and the claim ends.

The record's ``guard_state`` is a CBOR array: the identity's name, its serialized public key,
during a change of PIN the second seal and that PIN's length, and whether a PIN reset has begun. No
backup holds it.

Only the other modules here import tpm2-pytss, and only ``open_guard`` imports them.
"""

import contextlib
import importlib
import os
import socket
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from qey.storage.errors import TpmError, TpmSilent
from qey.storage.medium.vital import VitalFiles

if TYPE_CHECKING:
    from qey.storage.secrets.tpm.guard import TpmGuard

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
        with _putting_off("cryptography.x509"):
            from qey.storage.secrets.tpm.guard import TpmGuard
    except ImportError:
        raise TpmError(
            'For protect = "tpm", tpm2-pytss is missing; run the installer with --protect tpm, '
            "or install qey[tpm]."
        ) from None
    return TpmGuard(vital, tcti)


def _lend_old_ciphers() -> None:
    """Define the old ciphers that tpm2-pytss names and that cryptography is moving and removing.

    Qey never uses them. Each gets a stand-in, in both of its places, so that the two libraries
    load in any versions.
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


@contextlib.contextmanager
def _putting_off(name: str) -> Iterator[None]:
    """Let the block import functions from a module that loads only when one of them is called.

    tpm2-pytss imports two functions that read certificates. Qey never needs them, and their module
    would be a third of the TPM's start.
    """

    class StandIn(types.ModuleType):
        def __getattr__(self, function: str) -> Callable[..., object]:
            if function.startswith("__"):
                raise AttributeError(function)
            return lambda *args, **more: getattr(importlib.import_module(name), function)(
                *args, **more
            )

    sys.modules.setdefault(name, StandIn(name))
    try:
        yield
    finally:
        if isinstance(sys.modules[name], StandIn):
            del sys.modules[name]


def _await_driver() -> None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as line:
            line.connect(_ATTACH)
            line.recv(1)
