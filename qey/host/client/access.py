"""The PIN: asked for only when the key could accept it, and exchanged for tokens."""

import copy
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2
from fido2.ctap2.pin import PinProtocol

from qey.errors import QeyError
from qey.host.client.connection import Tell
from qey.host.client.person import Person
from qey.host.client.session import ERR, NO_PIN, is_qey, when_waiting
from qey.shared.limits import MIN_PIN_LENGTH, normalized

PERMISSION = ClientPin.PERMISSION


class Proof(TypedDict):
    """Keyword arguments of ``Ctap2.make_credential`` and ``Ctap2.get_assertion``."""

    pin_uv_param: bytes
    pin_uv_protocol: int


class Token(NamedTuple):
    """A pinUvAuthToken. It expires unless used within 30 seconds, and a touch uses it up."""

    protocol: PinProtocol
    value: bytes

    def proof(self, message: bytes) -> Proof:
        signature = self.protocol.authenticate(self.value, message)
        return Proof(pin_uv_param=signature, pin_uv_protocol=self.protocol.VERSION)


class PinSession:
    """Asks for the PIN when the first token is wanted, and keeps it once the key has accepted it.

    ``ask`` is told what to ask for, such as "PIN". A key with a screen takes the PIN itself, unless
    its owner chooses the computer there. Use this within ``connected`` or ``conversation``, which
    put the key's refusals into words.
    """

    def __init__(
        self,
        ctap: Ctap2,
        ask: Callable[[str], str],
        tell: Tell = lambda sentence: None,
        gone: threading.Event | None = None,
    ) -> None:
        self.ctap = ctap
        self._ask = ask
        self.tell = tell
        self._gone = gone
        self._accepted: str | None = None

    @classmethod
    def of(cls, ctap: Ctap2, person: Person) -> "PinSession":
        return cls(ctap, person.ask_secret, person.tell)

    def token(self, permission: ClientPin.PERMISSION, rp_id: str | None = None) -> Token:
        """A new one, in place of any other. Getting it unlocks a locked key."""
        pin, self._accepted = self._accepted, None
        if pin is None:
            self._require_usable_pin()
            if token := self._from_the_keys_entry(permission, rp_id):
                return token
            pin = worth_a_try(self._ask("PIN"))
        client = pin_client(self.ctap, self.tell, self._gone)
        token = Token(client.protocol, client.get_pin_token(pin, permission, rp_id))
        self._accepted = pin
        return token

    def _require_usable_pin(self) -> None:
        require_attempt_left(self.ctap)
        if self.ctap.info.force_pin_change:
            raise QeyError("The key wants a new PIN before anything else; run: qey pin change")

    def _from_the_keys_entry(
        self, permission: ClientPin.PERMISSION, rp_id: str | None
    ) -> Token | None:
        if not (is_qey(self.ctap) and self.ctap.info.options.get("uv")):
            return None
        client, waiting = (
            ClientPin(self.ctap),
            when_waiting(self.tell, "Enter the PIN on the key."),
        )
        try:
            value = client.get_uv_token(permission, rp_id, self._gone, waiting)
        except CtapError as error:
            if error.code != ERR.UV_BLOCKED:
                raise
            require_attempt_left(self.ctap)
            return None
        return Token(client.protocol, value)


def pin_client(ctap: Ctap2, tell: Tell, gone: threading.Event | None = None) -> ClientPin:
    """For sending a PIN. The key may wait for consent, which python-fido2 does not say."""
    sentence = "Touch the key, or approve on its screen, to let it take the PIN from this computer."
    return ClientPin(announcing(ctap, tell, sentence, gone))


def announcing(
    ctap: Ctap2, tell: Tell, sentence: str, gone: threading.Event | None = None
) -> Ctap2:
    """For python-fido2's classes that expect no touch: it says the sentence at each wait."""

    def send_cbor(command: int, data: Any = None, **_: Any) -> Any:
        return ctap.send_cbor(command, data, event=gone, on_keepalive=when_waiting(tell, sentence))

    copied = copy.copy(ctap)
    copied.send_cbor = send_cbor  # type: ignore[method-assign, assignment]
    return copied


def has_pin(ctap: Ctap2) -> bool:
    return ctap.info.options.get("clientPin", False)


def is_locked(ctap: Ctap2) -> bool:
    """A locked Qey cannot yet derive its encIdentifier."""
    return is_qey(ctap) and has_pin(ctap) and not ctap.info.enc_identifier


def require_attempt_left(ctap: Ctap2) -> None:
    if not has_pin(ctap):
        raise QeyError(NO_PIN)
    tries, needs_replug = ClientPin(ctap).get_pin_retries()
    if tries == 0:
        raise CtapError(ERR.PIN_BLOCKED)
    if needs_replug:
        raise CtapError(ERR.PIN_AUTH_BLOCKED)


def worth_a_try(typed: str) -> str:
    pin = normalized(typed)
    if len(pin.encode()) < MIN_PIN_LENGTH:  # a key of CTAP 2.0 counts bytes
        raise QeyError(f"A PIN has at least {MIN_PIN_LENGTH} characters, so that was not tried.")
    return pin
