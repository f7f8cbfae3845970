"""Turns the key's status codes, and a connection that breaks, into failures."""

import contextlib
from collections.abc import Iterator, Mapping

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2
from fido2.hid import ConnectionFailure

from qey.host.client import vendor
from qey.host.client.failures import (
    Cancelled,
    Failure,
    KeyLost,
    KeySilent,
    NeedsReplug,
    PinNotSet,
    Remark,
    Remedy,
    remark_of,
)
from qey.host.client.features import is_qey
from qey.host.client.pin import ERR, tries_left
from qey.shared import advice
from qey.shared.vendor import table
from qey.shared.vendor.messages import Nothing
from qey.shared.wire import Refused

Meanings = Mapping[int, str | Remark]

_GONE = "The key stopped answering; plug it in again and check whether the command took effect."
_TYPED = {
    ERR.PIN_NOT_SET: PinNotSet,
    ERR.PUAT_REQUIRED: PinNotSet,  # a token is sent whenever there is a PIN
    ERR.KEEPALIVE_CANCEL: Cancelled,
    Refused.NEEDS_REPLUG: NeedsReplug,
}
_MEANINGS: Meanings = {
    Refused.NO_MORE_SECRETS: advice.NO_MORE_SECRETS,
    ERR.PIN_POLICY_VIOLATION: "The key's PIN policy forbids that PIN: it is too short, or the "
    "card still shows it from before.",
    ERR.PIN_AUTH_INVALID: "The key withdrew its permission, as it does when another program uses "
    "it; try again.",
    ERR.INVALID_SEQ: "The key broke off the transfer, as when it is locked meanwhile; try again.",
    ERR.NO_CREDENTIALS: "That passkey is no longer on the key.",
    ERR.USER_ACTION_TIMEOUT: "The key was not touched in time; nothing was changed.",
    ERR.OPERATION_DENIED: "That was declined on the key, or it was not touched in time; nothing "
    "was changed.",
    ERR.KEY_STORE_FULL: "The key has no room for that: its SD card is full, or it holds all the "
    "passkeys that it can.",
    ERR.UNSUPPORTED_ALGORITHM: "The key does not support that algorithm.",
    ERR.OTHER: Remark("The key has a fault.", Remedy.CHECK_KEY),
}
_MEANINGS_WITH_TRIES: dict[int, str] = {
    ERR.PIN_INVALID: "Wrong PIN; {} left before it is blocked.",
    ERR.PIN_AUTH_BLOCKED: "The PIN was wrong three times in a row; unplug the key and plug it in "
    "to try again ({} left).",
}


@contextlib.contextmanager
def meaning(meanings: Meanings) -> Iterator[None]:
    """Explain these status codes as they are meant in one job, and let the others pass."""
    try:
        yield
    except CtapError as error:
        if error.code in meanings:
            raise Failure(*remark_of(meanings[error.code])) from None
        raise


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Explain every status code, and a lost connection."""
    try:
        with meaning(_MEANINGS):
            yield
    except CtapError as error:
        if error.code == ERR.INVALID_CHANNEL:  # it has restarted
            raise KeyLost(_GONE) from None
        if typed := _TYPED.get(error.code):
            raise typed() from None
        raise Failure(f"The key refused the request with status {error.code}.") from None
    except ConnectionFailure:
        raise KeyLost("The key's reply was garbled; close other programs that use it.") from None
    except TimeoutError:
        raise KeySilent(_GONE) from None
    except OSError:
        raise KeyLost(_GONE) from None


@contextlib.contextmanager
def explained_by(ctap: Ctap2) -> Iterator[None]:
    """Explain every status code, and ask this key how its PIN stands if that was refused."""
    with explained():
        try:
            yield
        except CtapError as error:
            if error.code == ERR.PIN_BLOCKED:
                raise Failure(*after_blocked_pin(ctap)) from None
            if error.code not in _MEANINGS_WITH_TRIES:
                raise
            raise Failure(_MEANINGS_WITH_TRIES[error.code].format(tries_left(ctap))) from None


def after_blocked_pin(ctap: Ctap2) -> Remark:
    """Say what still works on a key whose PIN is blocked, and how to go on."""
    mode = vendor.exchange(ctap, table.GET_STATUS, Nothing()).mode if is_qey(ctap) else None
    if mode is None:
        return Remark("The PIN is blocked, so only what needs no PIN still works.")
    text = advice.after_blocked_pin(mode, always_uv=ctap.get_info().options["alwaysUv"])
    return Remark(text, Remedy.RESET_PIN)
