"""Checks PW1 and PW3, both of which are the key's one PIN (§§ 7.2.2 to 7.2.4)."""

from collections.abc import Callable

from qey.device.openpgp import OpenPgp
from qey.device.owner import Action, Approval, Declined
from qey.shared.limits import (
    MAX_PIN_SIZE,
    MIN_OPENPGP_PIN_LENGTH,
    PIN_RETRIES,
    hash_pin,
    normalized,
)
from qey.smartcard.apdu import Apdu, Refusal, Sw
from qey.smartcard.context import Context

FOR_SIGNING, FOR_THE_REST, FOR_ADMIN = REFERENCES = (0x81, 0x82, 0x83)
ON_THE_KEY = "on the key"  # typed in place of the PIN, it has the screen ask for that
ADMIN_LASTS = 600.0  # seconds, like a token of FIDO's

# gpg sends the first, and ykman the second, many times, to block a card that they are to erase.
_FACTORY_RESET = ("@" * 32, "\0" * 8)
_FORGET = 0xFF
_WRONG = Sw.SECURITY_STATUS_NOT_SATISFIED


class Passwords:
    """Remembers which references have had the PIN. Every guess is one of the key's own tries."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._verified_at: dict[int, float] = {}

    def forget(self) -> bool:
        """End all three, and return whether a client may still count on any."""
        had_any, self._verified_at = bool(self._verified_at), {}
        return had_any

    def end(self, reference: int) -> None:
        self._verified_at.pop(reference, None)

    @property
    def admin_has_expired(self) -> bool:
        since = self._verified_at.get(FOR_ADMIN)
        return since is not None and self._clock() >= since + ADMIN_LASTS

    def require(self, reference: int) -> None:
        if not self._holds(reference):
            raise Refusal(Sw.SECURITY_STATUS_NOT_SATISFIED)

    def _holds(self, reference: int) -> bool:
        expired = reference == FOR_ADMIN and self.admin_has_expired
        return reference in self._verified_at and not expired

    def verify(self, context: Context, apdu: Apdu) -> bytes:
        if apdu.p2 not in REFERENCES or apdu.p1 not in (0, _FORGET):
            raise Refusal(Sw.WRONG_PARAMETERS)
        if apdu.p1 == _FORGET:
            self.end(apdu.p2)
        elif apdu.data:
            self._check(context, _text(apdu.data))
            if context.store.pin.must_change:
                raise Refusal(Sw.CONDITIONS_NOT_SATISFIED)
            self._verified_at[apdu.p2] = self._clock()
        elif not self._holds(apdu.p2):
            raise Refusal(Sw.TRIES_LEFT | context.store.pin.retries)
        return b""

    def _check(self, context: Context, pin: str) -> None:
        if pin in _FACTORY_RESET:
            raise Refusal(_WRONG)
        _require_attempt_left(context)
        display = context.caller.display
        if display and pin == ON_THE_KEY:
            _require_entered(display.verify(Approval(Action.USE_OPENPGP)))
            return
        # Any program can reach a card, so after a wrong PIN none gets another try by itself.
        if context.store.pin.retries < PIN_RETRIES or (display and not self._verified_at):
            context.approve(Approval(Action.USE_OPENPGP, for_pin=True), Sw.NOT_TOUCHED)
        if not context.device.pin.attempt(hash_pin(pin)):
            self.forget()
            raise Refusal(_WRONG if context.store.pin.retries else Sw.BLOCKED)


def refuse_new_pin(context: Context, apdu: Apdu) -> bytes:
    """Refuse CHANGE REFERENCE DATA and RESET RETRY COUNTER, since neither is safe for the one PIN.

    The first sends the old PIN and the new one with nothing between them, so a stray character
    after the old one would become part of the new. The second takes no old PIN, so any program
    could use it while PW3 holds.
    """
    if display := context.caller.display:
        display.tell("Refused", "Change the PIN with qey pin change.")
    raise Refusal(Sw.CONDITIONS_NOT_SATISFIED)


def _require_attempt_left(context: Context) -> None:
    card, pin = OpenPgp(context.device, context.approve), context.store.pin
    if not (pin.suits_openpgp or (card.holds_keys and pin.is_set)):
        if display := context.caller.display:
            needed = f"OpenPGP needs a new PIN of {MIN_OPENPGP_PIN_LENGTH} characters or more."
            display.tell("Refused", needed)
        raise Refusal(Sw.CONDITIONS_NOT_SATISFIED)
    if pin.retries == 0:
        raise Refusal(Sw.BLOCKED)
    if context.device.pin.needs_replug:
        raise Refusal(Sw.CONDITIONS_NOT_SATISFIED)


def _require_entered(answer: Declined | None) -> None:
    if answer is not None:
        raise Refusal(_WRONG if answer is Declined.NO_TRY_LEFT else Sw.NOT_TOUCHED)


def _text(data: bytes) -> str:
    """Decode a password. What can be no PIN is refused here, and costs no try."""
    if len(data) > 2 * MAX_PIN_SIZE:
        raise Refusal(Sw.WRONG_LENGTH)
    try:
        return normalized(data.decode())
    except UnicodeDecodeError:
        raise Refusal(Sw.WRONG_DATA) from None
