"""Proves at set-up that the chip keeps the limit, on the very counter that the PIN will use."""

import os
from collections.abc import Callable
from functools import partial

from tpm2_pytss import ESYS_TR, TPM2_SE, TSS2_Exception

from qey.storage.errors import TpmError
from qey.storage.secrets.tpm import layout
from qey.storage.secrets.tpm.bus import is_refusal
from qey.storage.secrets.tpm.lock import Lock


def install(lock: Lock, owner: bytes, password: bytes) -> bytes:
    """Set up and test the chip, and return the new share.

    The PIN's password goes only to a chip that has passed.
    """
    trial, share = os.urandom(32), os.urandom(layout.SHARE_SIZE)
    try:
        lock.install(owner, trial, share)
        _counts(lock, trial, share)
        _has_no_other_way(lock)
        lock.restore_tries(owner)
        _changes(lock, owner, trial, os.urandom(32), share)
    except TSS2_Exception as error:
        if is_refusal(error):
            raise _unfit(f"refuses what the mode needs ({error})") from None
        raise
    lock.change_password(owner, password)
    _require(lock.guess(password) == share, "refuses the right PIN")
    return share


def _counts(lock: Lock, password: bytes, share: bytes) -> None:
    _guess_wrongly(lock, layout.TRIES - 1)
    _require(lock.guess(password) == share, "refuses the right PIN at the last try")
    _require(lock.tries_left() == layout.TRIES, "does not restore the tries at the right PIN")
    _guess_wrongly(lock, layout.TRIES)
    _require(lock.guess(password) is None, "takes a PIN past the limit")


def _guess_wrongly(lock: Lock, times: int) -> None:
    for spent in range(1, times + 1):
        _require(lock.guess(os.urandom(32)) is None, "takes a wrong PIN")
        _require(lock.tries_left() == layout.TRIES - spent, "does not count wrong PINs")


def _has_no_other_way(lock: Lock) -> None:
    bus, tpm, counter, share = lock.bus, lock.bus.tpm, lock.counter, lock.share
    fresh = layout.COUNT.pack(0, layout.TRIES)
    _refuses(
        lambda: bus.session(TPM2_SE.HMAC, ESYS_TR.NONE, bound_to=counter),
        "lets a session test PINs without counting them",
    )
    tpm.tr_set_auth(ESYS_TR.OWNER, b"")
    for who in (ESYS_TR.OWNER, ESYS_TR.PLATFORM):
        _refuses(partial(tpm.nv_write, counter, fresh, 0, who), "lets anyone reset the count")
    for who in (ESYS_TR.OWNER, ESYS_TR.PLATFORM, share):
        _refuses(partial(tpm.nv_read, share, layout.SHARE_SIZE, 0, who), "shows its share")
    twin = layout.counter()
    twin.nvPublic.nvIndex = layout.SHARE + 1
    _refuses(
        lambda: tpm.nv_define_space(b"", twin, ESYS_TR.PLATFORM),
        "lets the platform make a counter like the owner's",
    )


def _changes(lock: Lock, owner: bytes, old: bytes, new: bytes, share: bytes) -> None:
    lock.change_password(owner, new)
    _require(lock.guess(old) is None, "takes the old PIN after a change")
    _require(lock.guess(new) == share, "refuses the new PIN after a change")


def _refuses(command: Callable[[], object], otherwise: str) -> None:
    try:
        command()
    except TSS2_Exception as error:
        if is_refusal(error):
            return
        raise
    raise _unfit(otherwise)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise _unfit(otherwise)


def _unfit(reason: str) -> TpmError:
    return TpmError(f"This TPM cannot guard the PIN: it {reason}. Use another chip or mode.")
