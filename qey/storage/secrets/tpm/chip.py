"""Finds out what a TPM is and whose it is, and clears it."""

import contextlib
import os
from collections.abc import Callable

from tpm2_pytss import (
    ESYS_TR,
    TPM2_HC,
    TPM2_PT,
    TPM2_PT_FIRMWARE,
    TPM2_PT_NV,
    TPM2_PT_VENDOR,
    TPMA_NV,
    TPMA_PERMANENT,
    TSS2_Exception,
)

from qey.storage.errors import TpmError, TpmUnfit
from qey.storage.secrets.tpm import layout
from qey.storage.secrets.tpm.bus import Bus

_TAKEN = (
    TPMA_PERMANENT.OWNERAUTHSET
    | TPMA_PERMANENT.ENDORSEMENTAUTHSET
    | TPMA_PERMANENT.LOCKOUTAUTHSET
    | TPMA_PERMANENT.DISABLECLEAR
)
_HAS_PIN_INDICES = 138
# A maker may leave keys here, which the chip can derive again.
_ENDORSEMENT_KEYS = range(0x81010000, 0x81020000)


def describe(bus: Bus) -> str:
    def text(*tags: int) -> str:
        raw = b"".join(bus.fact(tag).to_bytes(4) for tag in tags)
        return " ".join(raw.replace(b"\0", b"").decode("ascii", "replace").split())

    maker = text(TPM2_PT.MANUFACTURER)
    model = text(TPM2_PT_VENDOR.STRING_1, TPM2_PT_VENDOR.STRING_2)
    major, minor = divmod(bus.fact(TPM2_PT_FIRMWARE.VERSION_1), 1 << 16)
    return f"{maker} {model}, firmware {major}.{minor}"


def require_fit(bus: Bus) -> None:
    """Raise TpmUnfit if the chip's own properties show that it cannot count PINs.

    The proof at set-up tries the rest.
    """
    if (revision := bus.fact(TPM2_PT.REVISION)) < _HAS_PIN_INDICES:
        raise TpmUnfit(
            f"This TPM ({describe(bus)}) is at revision {revision / 100:.2f}, and counting PINs "
            "takes 1.38; use an SLB 9672, or an SLB 9670 with firmware 7.85 or later."
        )
    if bus.fact(TPM2_PT_NV.WRITE_RECOVERY):
        raise TpmUnfit(
            f"This TPM ({describe(bus)}) delays its writes, and might answer a guess that it has "
            "not counted; use another chip or mode."
        )


def is_blank(bus: Bus) -> bool:
    """Tell whether the chip has no password, and no key or index that clearing would destroy."""
    if bus.fact(TPM2_PT.PERMANENT) & _TAKEN:
        return False
    for key in bus.handles(TPM2_HC.PERSISTENT_FIRST):
        if key < TPM2_HC.PLATFORM_PERSISTENT and key not in _ENDORSEMENT_KEYS:
            return False
    for index in bus.handles(TPM2_HC.NV_INDEX_FIRST):
        public, _ = bus.tpm.nv_read_public(bus.tpm.tr_from_tpmpublic(index))
        if not public.nvPublic.attributes & TPMA_NV.PLATFORMCREATE:
            return False
    return True


def holds(bus: Bus, name: bytes) -> bool:
    """Tell whether the chip says that it has this identity key.

    A chip that lies cannot follow the sessions.
    """
    if layout.IDENTITY not in bus.handles(TPM2_HC.PERSISTENT_FIRST):
        return False
    return bytes(bus.tpm.tr_get_name(bus.tpm.tr_from_tpmpublic(layout.IDENTITY))) == name


def give_identity(bus: Bus, claim: Callable[[bytes], None]) -> tuple[bytes, bytes]:
    """Make the chip's identity key, and return its name and public key.

    ``claim`` gets the name before the chip has changed.
    """
    key, *_ = bus.tpm.create_primary(None, layout.identity(os.urandom(32)))
    name = bytes(bus.tpm.tr_get_name(bus.flush_later(key)))
    claim(name)
    return name, bus.tpm.tr_serialize(bus.tpm.evict_control(ESYS_TR.OWNER, key, layout.IDENTITY))


def drop_leftovers(bus: Bus) -> None:
    """Flush the sessions and objects of a broken connection.

    Without the kernel's resource manager, a chip keeps them.
    """
    for first in (TPM2_HC.LOADED_SESSION_FIRST, TPM2_HC.TRANSIENT_FIRST):
        for handle in bus.handles(first):
            bus.tpm.flush_context(bus.tpm.tr_from_tpmpublic(handle))


def clear(bus: Bus) -> None:
    """Clear the chip, with the platform's password or else the lockout's.

    A Pi leaves the platform's empty, but other firmware sets it.
    """
    with contextlib.suppress(TSS2_Exception):
        bus.tpm.clear_control(ESYS_TR.PLATFORM, False)
        bus.tpm.clear(ESYS_TR.PLATFORM)
        return
    if bus.fact(TPM2_PT.PERMANENT) & TPMA_PERMANENT.LOCKOUTAUTHSET:
        raise TpmError("The TPM cannot be cleared without its platform's or lockout's password.")
    bus.tpm.clear(ESYS_TR.LOCKOUT)
