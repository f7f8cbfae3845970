"""Carries the emulator's reports, one to a datagram, on the loopback interface only."""

import select
import socket
from collections.abc import Sequence

from qey.errors import QeyError
from qey.hid.transport import REPORT_SIZE, Wait

HOST = "127.0.0.1"
_MAX_CHANNELS = 1024


class UdpTransport:
    def __init__(self, port: int) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._senders: dict[bytes, tuple[str, int]] = {}  # by channel, least recent first
        try:
            self._socket.bind((HOST, port))
        except OSError as error:
            self._socket.close()
            raise QeyError(f"Cannot listen on {HOST}:{port}: {error.strerror}.") from None
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]

    def wait(self) -> Wait:
        return Wait([self._socket.fileno()])

    def receive(self, timeout: float) -> bytes | None:
        try:
            report, sender = self._next_datagram(timeout)
        except OSError:  # nothing came; or, on Windows, a long datagram or a client that has gone
            return None
        if len(report) != REPORT_SIZE:
            return None
        channel = report[:4]
        if self._senders.pop(channel, None) is None and len(self._senders) == _MAX_CHANNELS:
            del self._senders[next(iter(self._senders))]
        self._senders[channel] = sender
        return report

    def _next_datagram(self, timeout: float) -> tuple[bytes, tuple[str, int]]:
        try:
            return self._socket.recvfrom(REPORT_SIZE + 1)
        except BlockingIOError:
            select.select([self._socket], [], [], timeout)
            return self._socket.recvfrom(REPORT_SIZE + 1)

    def send(self, reports: Sequence[bytes]) -> None:
        if sender := self._senders.get(reports[0][:4]):
            try:
                for report in reports:
                    self._socket.sendto(report, sender)
            except OSError:  # its client has gone; the others' channels are still good
                return

    def close(self) -> None:
        self._socket.close()
