"""Gets a token with the PIN, which is asked for only when the key could accept it."""

import hmac
import time
from typing import NamedTuple, TypedDict

from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2
from fido2.ctap2.pin import PinProtocol

from qey.host.client.failures import Failure, PinNotSet, Remedy, Unanswered
from qey.host.client.features import announcing, has_pin, is_qey, when_waiting
from qey.host.client.person import PIN_QUESTION, Person
from qey.shared.limits import MIN_PIN_LENGTH, normalized
from qey.shared.words import counted

ERR, PERMISSION = CtapError.ERR, ClientPin.PERMISSION


class Proof(TypedDict):
    """Holds the PIN's arguments to ``Ctap2.make_credential`` and ``Ctap2.get_assertion``."""

    pin_uv_param: bytes
    pin_uv_protocol: int


class Token(NamedTuple):
    """Holds a pinUvAuthToken. It expires unless used within 30 seconds, and a touch uses it up."""

    protocol: PinProtocol
    value: bytes

    def proof(self, message: bytes) -> Proof:
        signature = self.protocol.authenticate(self.value, message)
        return Proof(pin_uv_param=signature, pin_uv_protocol=self.protocol.VERSION)


class Grant(NamedTuple):
    """Holds the token that one key has given, with the PIN that earned it."""

    token: Token
    pin: str | None  # None if it was entered on the key
    entered_at: float

    def __repr__(self) -> str:
        return "<a token and its PIN>"


class Wish(NamedTuple):
    """Says what a token is wanted for."""

    permission: ClientPin.PERMISSION
    rp_id: str | None
    reason: str  # such as "to sign with work", or nothing


def grant(ctap: Ctap2, person: Person, wish: Wish, earlier: Grant | None) -> Grant:
    """Get a token with the PIN of an earlier grant, or else have the PIN entered.

    A key with a screen takes the PIN itself, unless its owner chooses the computer there.
    """
    if earlier and earlier.pin:
        return earlier._replace(token=_for_pin(ctap, person, wish, earlier.pin))
    with person.entering_pin():
        require_attempt_left(ctap)
        if ctap.info.force_pin_change:
            raise Failure("The key wants a new PIN before anything else.", Remedy.CHANGE_PIN)
        try:
            if token := _from_the_screen(ctap, person, wish):
                return Grant(token, None, time.monotonic())
            return _from_the_person(ctap, person, wish)
        except CtapError as error:
            if error.code not in (ERR.USER_ACTION_TIMEOUT, ERR.OPERATION_DENIED):
                raise
            raise Unanswered(
                "No PIN was given: that was declined on the key, or it was not touched in time."
            ) from None


def _from_the_screen(ctap: Ctap2, person: Person, wish: Wish) -> Token | None:
    if not (is_qey(ctap) and ctap.info.options.get("uv")):
        return None
    client, waiting = ClientPin(ctap), when_waiting(person, "Enter the PIN on the key.")
    try:
        value = client.get_uv_token(wish.permission, wish.rp_id, None, waiting)
    except CtapError as error:
        if error.code != ERR.UV_BLOCKED:
            raise
        require_attempt_left(ctap)
        return None
    return Token(client.protocol, value)


def _from_the_person(ctap: Ctap2, person: Person, wish: Wish) -> Grant:
    question = f"Enter the Qey's PIN {wish.reason}:" if wish.reason else PIN_QUESTION
    wrong: list[bytes] = []
    complaint = ""
    while True:
        pin = worth_a_try(person.ask_pin(complaint + question))
        # A program that answers in the owner's place would use up their tries.
        if any(hmac.compare_digest(pin.encode(), each) for each in wrong):
            raise Failure(f"{complaint}The same PIN was not tried again.")
        try:
            return Grant(_for_pin(ctap, person, wish, pin), pin, time.monotonic())
        except CtapError as error:
            if error.code != ERR.PIN_INVALID or not person.asks_pin_again:
                raise
        wrong.append(pin.encode())
        require_attempt_left(ctap)
        complaint = f"Wrong PIN; {tries_left(ctap)} left. "


def _for_pin(ctap: Ctap2, person: Person, wish: Wish, pin: str) -> Token:
    client = pin_client(ctap, person)
    return Token(client.protocol, client.get_pin_token(pin, wish.permission, wish.rp_id))


def pin_client(ctap: Ctap2, person: Person) -> ClientPin:
    """Make a client that sends a PIN, and says so if the key waits for consent to that."""
    sentence = "Touch the key, or approve on its screen, to let it take the PIN from this computer."
    return ClientPin(announcing(ctap, person, sentence))


def tries_left(ctap: Ctap2) -> str:
    return counted(ClientPin(ctap).get_pin_retries()[0], "try", "tries")


def require_attempt_left(ctap: Ctap2) -> None:
    if not has_pin(ctap):
        raise PinNotSet
    tries, needs_replug = ClientPin(ctap).get_pin_retries()
    if tries == 0:
        raise CtapError(ERR.PIN_BLOCKED)
    if needs_replug:
        raise CtapError(ERR.PIN_AUTH_BLOCKED)


def worth_a_try(typed: str) -> str:
    """Normalize a PIN, and refuse one that no key can have, so that it costs no try."""
    pin = normalized(typed)
    if len(pin.encode()) < MIN_PIN_LENGTH:  # a key of CTAP 2.0 counts bytes
        raise Failure(f"A PIN has at least {MIN_PIN_LENGTH} characters, so that was not tried.")
    return pin
