"""Defines a reader, as the key's loop sees it."""

import contextlib
import socket
import threading
from collections.abc import Callable


class Exchange:
    """Holds one command APDU until it is answered."""

    def __init__(self, apdu: bytes, session: int, sequence: int = 0) -> None:
        self.apdu = apdu
        self.session = session
        self.sequence = sequence
        self.cancelled = False


class Reader:
    """Hands a host's APDUs to the key's loop, and sends the replies back.

    Its own threads talk to the host, and answer all but APDUs.

    So the host is kept content while the loop waits for a touch, on this interface or another.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: Exchange | None = None
        self._bell, self._rope = socket.socketpair()
        self._bell.setblocking(False)
        self._rope.setblocking(False)

    def fileno(self) -> int:
        """Return a descriptor that can be read when there is something for the loop to do."""
        return self._bell.fileno()

    def wake(self) -> None:
        """Wake the loop, from any thread."""
        with contextlib.suppress(BlockingIOError):
            self._rope.send(b"!")

    def next_exchange(self) -> Exchange | None:
        with contextlib.suppress(BlockingIOError):
            self._bell.recv(256)
        with self._lock:
            exchange, self._waiting = self._waiting, None
        return None if exchange is None or exchange.cancelled else exchange

    def _offer(self, exchange: Exchange) -> None:
        """Hand an exchange to the loop. The caller must hold the lock."""
        self._waiting = exchange
        self.wake()

    def _start(self, *loops: Callable[[], None]) -> None:
        for loop in loops:
            threading.Thread(target=loop, name="reader", daemon=True).start()

    @property
    def session(self) -> int:
        raise NotImplementedError

    def reply(self, exchange: Exchange, response: bytes) -> None:
        raise NotImplementedError

    def take_card_out(self) -> None:
        """Take the card out for a moment, which makes every client start afresh."""
        raise NotImplementedError

    def trouble(self) -> str | None:
        return None
