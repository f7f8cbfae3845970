"""Puts the emulator's card in vsmartcard's virtual reader, which listens on 127.0.0.1."""

import contextlib
import socket
import time

from qey.ccid.reader import Exchange, Reader
from qey.shared.smart_card import ATR

_GET_ATR = b"\x04"
_RETRY_AFTER = 0.2
_OUT_FOR = 1.5  # pcscd looks twice a second


class VirtualReader(Reader):
    """Speaks to vsmartcard's virtual reader over TCP.

    Each frame has a length of two bytes. A frame of one byte powers, resets or asks the ATR.
    """

    def __init__(self, port: int) -> None:
        super().__init__()
        self._port = port
        self._line: socket.socket | None = None
        self._exchange: Exchange | None = None
        self._session = 0
        self._pause = _RETRY_AFTER
        self._start(self._serve)

    @property
    def session(self) -> int:
        return self._session

    def reply(self, exchange: Exchange, response: bytes) -> None:
        with self._lock, contextlib.suppress(OSError):
            if self._line and not exchange.cancelled:
                _send(self._line, response)

    def take_card_out(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._pause = _OUT_FOR
            if self._line:
                self._line.shutdown(socket.SHUT_RDWR)

    def _serve(self) -> None:
        while True:
            with contextlib.suppress(OSError), self._connect() as line, line.makefile("rb") as file:
                self._line = line
                while frame := file.read(int.from_bytes(file.read(2))):
                    self._take(line, frame)
            with self._lock:
                self._line, pause, self._pause = None, self._pause, _RETRY_AFTER
                self._end_session()
            time.sleep(pause)

    def _connect(self) -> socket.socket:
        line = socket.create_connection(("127.0.0.1", self._port))
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return line

    def _take(self, line: socket.socket, frame: bytes) -> None:
        with self._lock:
            if frame == _GET_ATR:
                _send(line, ATR)
            elif len(frame) == 1:
                self._end_session()
            else:
                self._exchange = Exchange(frame, self._session)
                self._offer(self._exchange)

    def _end_session(self) -> None:
        self._session += 1
        self.wake()
        if self._exchange:
            self._exchange.cancelled, self._exchange = True, None


def _send(line: socket.socket, frame: bytes) -> None:
    line.sendall(len(frame).to_bytes(2) + frame)
    if hasattr(socket, "TCP_QUICKACK"):  # the reader sends a length, and waits for its ACK
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, True)
