"""PW1 and PW3, both of which are the key's one PIN: §§ 7.2.2 to 7.2.4."""

import contextlib
from collections.abc import Iterator

from qey.device.openpgp import OpenPgp
from qey.device.owner import Action, Approval, Declined
from qey.shared.limits import (
    MAX_PIN_SIZE,
    MIN_OPENPGP_PIN_LENGTH,
    PIN_RETRIES,
    hash_pin,
    normalized,
    pin_flaw,
)
from qey.smartcard.apdu import Apdu, Refusal, Sw
from qey.smartcard.context import Context

FOR_SIGNING, FOR_THE_REST, FOR_ADMIN = REFERENCES = (0x81, 0x82, 0x83)
ON_THE_KEY = "on the key"  # typed in place of the PIN, it has the screen ask for that

_FACTORY_RESET = "@" * 32  # gpg sends this eight times, to block a card that it is to erase
_FORGET, _AFTER_PW3 = 0xFF, 0x02
_WRONG = Sw.SECURITY_STATUS_NOT_SATISFIED


class Passwords:
    """Which of the three references have had the PIN. Every guess is one of the key's own tries."""

    def __init__(self) -> None:
        self.verified: set[int] = set()
        self._pin_hash = b""

    def forget(self) -> bool:
        had_any, self.verified, self._pin_hash = bool(self.verified), set(), b""
        return had_any

    def require(self, reference: int) -> None:
        if reference not in self.verified:
            raise Refusal(Sw.SECURITY_STATUS_NOT_SATISFIED)

    def verify(self, context: Context, apdu: Apdu) -> bytes:
        if apdu.p2 not in REFERENCES or apdu.p1 not in (0, _FORGET):
            raise Refusal(Sw.WRONG_PARAMETERS)
        if apdu.p1 == _FORGET:
            self.verified.discard(apdu.p2)
        elif apdu.data:
            self._check(context, _text(apdu.data), Action.USE_OPENPGP)
            if context.store.pin.must_change:
                raise Refusal(Sw.CONDITIONS_NOT_SATISFIED)
            self.verified.add(apdu.p2)
        elif apdu.p2 not in self.verified:
            raise Refusal(Sw.TRIES_LEFT | context.store.pin.retries)
        return b""

    def change(self, context: Context, apdu: Apdu) -> bytes:
        """The old PIN and the new one come with nothing between them."""
        if apdu.p1 or apdu.p2 not in (FOR_SIGNING, FOR_ADMIN):
            raise Refusal(Sw.WRONG_PARAMETERS)
        both, length = _text(apdu.data), context.store.pin.length
        if (display := context.caller.display) and both.startswith(ON_THE_KEY):
            _require_attempt_left(context)
            with self._staying_verified():
                _require_entered(display.change_pin())
            return b""
        self._check(context, both[:length], Action.CHANGE_PIN)
        self._replace(context, _fit(context, both[length:], self._pin_hash))
        return b""

    def reset(self, context: Context, apdu: Apdu) -> bytes:
        """There is no resetting code. Any program can use a PW3 that holds, so it takes a touch."""
        if (apdu.p1, apdu.p2) != (_AFTER_PW3, FOR_SIGNING):
            raise Refusal(Sw.CONDITIONS_NOT_SATISFIED if apdu.p1 == 0 else Sw.WRONG_PARAMETERS)
        self.require(FOR_ADMIN)
        pin = _fit(context, _text(apdu.data), self._pin_hash)
        context.approve(Approval(Action.CHANGE_PIN), Sw.NOT_TOUCHED)
        self._replace(context, pin)
        return b""

    def _check(self, context: Context, pin: str, action: Action) -> None:
        if pin == _FACTORY_RESET:
            raise Refusal(_WRONG)
        _require_attempt_left(context)
        display = context.caller.display
        if display and pin == ON_THE_KEY:
            _require_entered(display.verify(Approval(action)))
            return
        # Any program can reach a card, so after a wrong PIN none gets another try by itself.
        if context.store.pin.retries < PIN_RETRIES or (display and not self.verified):
            context.approve(Approval(action, for_pin=True), Sw.NOT_TOUCHED)
        if not context.device.pin.attempt(hash_pin(pin)):
            self.forget()
            raise Refusal(_WRONG if context.store.pin.retries else Sw.BLOCKED)
        self._pin_hash = hash_pin(pin)

    def _replace(self, context: Context, pin: str) -> None:
        with self._staying_verified():
            context.device.set_pin(pin)
        self._pin_hash = hash_pin(pin)

    @contextlib.contextmanager
    def _staying_verified(self) -> Iterator[None]:
        """gpg takes the other password to hold still."""
        verified = self.verified
        yield
        self.verified = verified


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


def _fit(context: Context, pin: str, old_hash: bytes) -> str:
    shortest = max(context.store.policy.min_new_pin_length, MIN_OPENPGP_PIN_LENGTH)
    if pin_flaw(pin, shortest) or not context.device.pin.may_replace(old_hash, pin):
        raise Refusal(Sw.CONDITIONS_NOT_SATISFIED)
    if not pin.isprintable() or pin in (_FACTORY_RESET, ON_THE_KEY):
        raise Refusal(Sw.WRONG_DATA)
    return pin


def _text(data: bytes) -> str:
    """What can be no PIN costs no try."""
    if len(data) > 2 * MAX_PIN_SIZE:
        raise Refusal(Sw.WRONG_LENGTH)
    try:
        return normalized(data.decode())
    except UnicodeDecodeError:
        raise Refusal(Sw.WRONG_DATA) from None
