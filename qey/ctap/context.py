"""What every command works with: the key's surroundings, and its state between commands."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from qey.crypto.algorithms import ALGORITHMS, KeyPair
from qey.crypto.engines import Engine
from qey.ctap import cbor
from qey.ctap.allowances import Allowances
from qey.ctap.last_touch import LastTouch
from qey.ctap.owner import Approval, Caller, Declined
from qey.ctap.params import PinAuth, Reply
from qey.ctap.pin_protocols import PinProtocol, PinProtocolTwo
from qey.ctap.status import CtapError, Status, Step
from qey.ctap.token import Permission, Token
from qey.ctap.transfers import Transfers
from qey.shared.code import CardPart
from qey.storage.credential import Credential, Found
from qey.storage.power import PowerUp
from qey.storage.store import Store

T = TypeVar("T")

STATE_TIMEOUT = 30.0


class Condition(NamedTuple):
    """How the key started, and has fared since."""

    ready_after: float | None = None  # seconds
    fault: str | None = None  # why it is out of order, in a sentence with no secret and no name
    troubles: Mapping[str, str] = MappingProxyType({})  # lesser ones, by the part that has each


class Environment(NamedTuple):
    store: Store
    engine: Engine
    power: PowerUp
    clock: Callable[[], float]
    report_fault: Callable[[str], None]
    max_message_size: int
    list_ml_dsa: bool = True
    trace: Callable[[str], None] | None = None  # takes one line at a time
    recovery: CardPart | None = None
    condition: Condition = Condition()


class _Cursor(NamedTuple):
    """The state of a stateful command (§ 6): one at a time, for one channel, for 30 seconds."""

    state: object
    channel: object
    deadline: float
    token: Token | None


class Context:
    """One lasts from the start of the service to its end, and every command is given it."""

    caller: Caller

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.store = env.store
        self._cursor: _Cursor | None = None
        self._last_cursor: _Cursor | None = None
        self.initialize()

    def initialize(self) -> None:
        """initialize() of § 6.5.4, for every protocol, most preferred first."""
        self.protocols = {each.number: each for each in (PinProtocolTwo(), PinProtocol())}
        self.token: Token | None = None
        self.allowances = Allowances(self.env.clock)
        self.last_touch = LastTouch(self.env.clock)
        self.transfers = Transfers(self.env.clock, STATE_TIMEOUT)
        self.computer_pin_until = -math.inf  # till then, the owner types the PIN on the computer

    def withdraw_permissions(self) -> None:
        """End whatever an earlier PIN or touch still allows."""
        self.token = None
        self.allowances.clear()
        self.last_touch.clear()
        self.forget()

    def lock(self) -> None:
        self.withdraw_permissions()
        self.store.lock()

    @property
    def protected(self) -> bool:
        """Whether the key is "protected by some form of user verification" (§ 5)."""
        return self.store.pin.is_set

    @property
    def recovery(self) -> CardPart | None:
        """What backups are encrypted to. A file that the settings name wins, even a bad one."""
        return self.env.recovery if self.settings_name_recovery else self.store.own_recovery

    @property
    def settings_name_recovery(self) -> bool:
        return self.env.recovery is not None or "recovery" in self.env.condition.troubles

    def begin(self, caller: Caller) -> None:
        """Start a command. Unless it resumes the last one's state, that state is gone."""
        self.caller = caller
        self._last_cursor, self._cursor = self._cursor, None
        self.transfers.expire()
        if self.token and self.token.expired(self.env.clock()):
            self.token = None

    def key_pair(self, credential: Credential) -> KeyPair:
        return ALGORITHMS[credential.algorithm].expand(self.env.engine, credential.seed)

    def is_backed_up(self, found: Found) -> bool:
        secrets = self.store.vault().secrets_needed(found)
        return self.store.backups.hold(found, secrets, self.recovery)

    def encode(self, reply: Reply) -> bytes:
        """The message that carries a reply. A command that stores something tries this first."""
        message = bytes([Status.OK]) + (cbor.encode(reply) if reply else b"")
        if len(message) > self.env.max_message_size:
            self.forget()  # a listing must not go on with a gap in it
            raise CtapError(
                Status.REQUEST_TOO_LARGE, "the reply would not fit one message", Step("11.2.4")
            )
        return message

    # Evidence of user interaction

    def require_touch(self, approval: Approval, timeout_status: Status, step: Step) -> None:
        self.answered(self.caller.wait_for_touch(approval), timeout_status, step)
        self.last_touch.note(approval.action)

    def require_consent_to_pin(self, approval: Approval, step: Step, *, at_stake: bool) -> None:
        """Before it takes a PIN from the platform. With no display, only if much is at stake."""
        if self.caller.display or at_stake:
            self.require_touch(approval._replace(for_pin=True), Status.OPERATION_DENIED, step)

    def answered(self, answer: T | Declined, timeout_status: Status, step: Step) -> T:
        """What the owner said, unless they declined or the host has withdrawn the question."""
        if self.caller.cancelled:
            raise CtapError(
                Status.KEEPALIVE_CANCEL, "the host cancelled the request", Step("11.2.9.1.5")
            )
        if answer is Declined.TIMED_OUT:
            raise CtapError(timeout_status, "the key was not touched in time", step)
        if answer is Declined.ON_THE_COMPUTER:
            raise CtapError(Status.UV_BLOCKED, "the owner would rather use the computer", step)
        if isinstance(answer, Declined):
            raise CtapError(Status.OPERATION_DENIED, "the owner declined", step)
        return answer

    # PIN/UV auth

    def protocol(self, number: int | None, step: Step) -> PinProtocol:
        if number is None:
            raise CtapError(Status.MISSING_PARAMETER, "pinUvAuthProtocol is missing", step)
        if number not in self.protocols:
            raise CtapError(Status.INVALID_PARAMETER, "pinUvAuthProtocol is neither 1 nor 2", step)
        return self.protocols[number]

    def authorize(self, auth: PinAuth, message: bytes, any_of: Permission, step: Step) -> Token:
        """Check a pinUvAuthParam against the token in use, and the token's permissions."""
        signature = auth.required(step)
        protocol = self.protocol(auth.protocol, step)
        if self.token is None:
            raise CtapError(Status.PIN_AUTH_INVALID, "no token is in use, or it has expired", step)
        self.token.authorize(protocol, message, signature, any_of, step)
        return self.token

    # Stateful commands

    def remember(self, state: object, token: Token | None = None) -> None:
        """Keep state for the next command, for no longer than the token that allowed it lasts."""
        self._cursor = _Cursor(state, self.caller.channel, self.env.clock() + STATE_TIMEOUT, token)

    def forget(self) -> None:
        self._cursor = None

    def resume(self, kind: type[T]) -> T | None:
        cursor = self._last_cursor
        if cursor is None or not isinstance(cursor.state, kind):
            return None
        if cursor.channel != self.caller.channel:
            self._cursor = cursor
            return None
        if self.env.clock() > cursor.deadline or cursor.token not in (None, self.token):
            return None
        self.remember(cursor.state, cursor.token)
        return cursor.state
