"""Asking for the PIN, but only when the key could accept it."""

import unicodedata

from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2

from qey.errors import QeyError
from qey.host.manage.session import ERR, NO_PIN
from qey.prompts import ask_new_secret, ask_secret

_MAX_PIN_SIZE = 63


def has_pin(ctap: Ctap2) -> bool:
    return ctap.info.options.get("clientPin", False)


def ask_pin(ctap: Ctap2) -> str:
    """The PIN, to get a token with."""
    _require_attempt_left(ctap)
    if ctap.info.force_pin_change:
        raise QeyError("The key wants a new PIN before anything else; run: qey pin change")
    return _normalized(ask_secret("PIN"))


def ask_pin_to_change(ctap: Ctap2) -> str:
    _require_attempt_left(ctap)
    return _normalized(ask_secret("current PIN"))


def ask_new_pin(ctap: Ctap2) -> str:
    pin = _normalized(ask_new_secret("new PIN"))
    if len(pin) < ctap.info.min_pin_length:
        raise QeyError(f"The new PIN must have at least {ctap.info.min_pin_length} characters.")
    if len(pin.encode()) > _MAX_PIN_SIZE:
        raise QeyError(f"The new PIN must have at most {_MAX_PIN_SIZE} bytes.")
    if any(unicodedata.category(character) == "Cc" for character in pin):
        raise QeyError("The new PIN has a control character, which no browser would let you type.")
    return pin


def _require_attempt_left(ctap: Ctap2) -> None:
    if not has_pin(ctap):
        raise QeyError(NO_PIN)
    tries, needs_replug = ClientPin(ctap).get_pin_retries()
    if tries == 0:
        raise CtapError(ERR.PIN_BLOCKED)
    if needs_replug:
        raise CtapError(ERR.PIN_AUTH_BLOCKED)


def _normalized(pin: str) -> str:
    """CTAP 2.1 § 6.5.1 wants Normalization Form C, and python-fido2 leaves that to its caller."""
    return unicodedata.normalize("NFC", pin)
