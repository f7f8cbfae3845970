"""Opening what the key holds, and deciding whether it is fit for use."""

import contextlib
from typing import NamedTuple

from qey.config import Settings, tpm_of
from qey.errors import QeyError, cause
from qey.key.board.base import Fault
from qey.shared.code import CardPart
from qey.storage import medium
from qey.storage.errors import StoreBusy, TpmInUse, WrongProtection
from qey.storage.protection import read_device_key
from qey.storage.store import Store


class Holdings(NamedTuple):
    """With a fault the key is out of order, and its store, if any, is open only for a rescue."""

    store: Store | None
    recovery: CardPart | None
    troubles: dict[str, str]
    fault: Fault | None = None
    cause: str | None = None


def open_holdings(
    settings: Settings,
    bad_settings: str | None,
    opened: contextlib.ExitStack,
    bad_store: str | None = None,
) -> Holdings:
    """A key on USB has no other way to say what is wrong, so it comes up whatever is.

    An emulator has a terminal, so it raises, unless it has a recovery file to be rescued with,
    or a TPM that can be erased only through it.
    """
    on_usb = settings.transport == "gadget"
    recovery, troubles = None, {}
    try:
        recovery = CardPart.read(settings.recovery) if settings.recovery else None
    except QeyError as error:  # which stops backups, but is no reason to stop signing
        if not on_usb:
            raise
        troubles["recovery"] = str(error)

    fault = Fault.SETTINGS
    try:
        if bad_settings:
            raise QeyError(bad_settings)
        device_key = read_device_key(settings.device_key)
        fault = Fault.STORE
        if bad_store:
            raise QeyError(bad_store)
        store = opened.enter_context(_open_store(settings, device_key, rescue=False))
    except (QeyError, OSError) as error:
        if isinstance(error, StoreBusy) or not (on_usb or recovery or isinstance(error, TpmInUse)):
            raise
        fault = Fault.SETTINGS if isinstance(error, WrongProtection) else fault
        return Holdings(_for_rescue(settings, opened), recovery, troubles, fault, cause(error))
    if recovery and store.own_recovery:  # or it would come back, with its paper long gone
        with contextlib.suppress(QeyError):
            store.keep_recovery(None)
    return Holdings(store, recovery, troubles)


def _for_rescue(settings: Settings, opened: contextlib.ExitStack) -> Store | None:
    with contextlib.suppress(QeyError, OSError):
        device_key = read_device_key(settings.device_key)
        return opened.enter_context(_open_store(settings, device_key, rescue=True))
    return None


def _open_store(settings: Settings, device_key: bytes | None, *, rescue: bool) -> Store:
    """Even a rescue checks PINs, so it too needs a card that remembers the attempts."""
    if settings.transport == "gadget":
        medium.require_durable(settings.state)
    return Store(
        settings.state,
        settings.protect,
        device_key,
        tpm=tpm_of(settings),
        pin_floor=settings.min_pin_length,
        rescue=rescue,
    )
