"""What the FIDO application keeps between commands."""

from collections.abc import Callable
from typing import NamedTuple

from qey.ctap.last_touch import LastTouch
from qey.ctap.pin_protocols import PinProtocol, PinProtocolTwo
from qey.ctap.token import Token
from qey.ctap.transfers import Transfers

STATE_TIMEOUT = 30.0
_MAX_CURSORS = 4


class Cursor(NamedTuple):
    """The state of a stateful command (§ 6). It ends with its token, or when the key changes."""

    state: object
    deadline: float
    token: Token | None
    changes: int


class State:
    """Each channel has a cursor of its own, so that one program cannot break another's listing."""

    def __init__(
        self, clock: Callable[[], float], max_message_size: int, *, list_ml_dsa: bool
    ) -> None:
        self.max_message_size = max_message_size
        self.list_ml_dsa = list_ml_dsa
        self.last_touch = LastTouch(clock)
        self._clock = clock
        self._cursors: dict[object, Cursor] = {}
        self.initialize()

    def initialize(self) -> None:
        """initialize() of § 6.5.4, for every protocol, most preferred first."""
        self.protocols = {each.number: each for each in (PinProtocolTwo(), PinProtocol())}
        self.token: Token | None = None
        self.transfers = Transfers()

    def withdraw_permissions(self) -> None:
        self.token = None
        self.last_touch.clear()
        self.transfers.withdraw_permissions()
        self._cursors.clear()

    def expire(self) -> None:
        now = self._clock()
        if self.token and self.token.expired(now):
            self.token = None
        self._cursors = {key: each for key, each in self._cursors.items() if now <= each.deadline}

    def keep_cursor(self, channel: object, cursor: Cursor) -> None:
        self._cursors[channel] = cursor
        if len(self._cursors) > _MAX_CURSORS:
            del self._cursors[next(iter(self._cursors))]

    def take_cursor(self, channel: object) -> Cursor | None:
        return self._cursors.pop(channel, None)
