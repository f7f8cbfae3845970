"""Keeps CTAPHID's channels and transactions (§ 11.2). It does no I/O, and is told the time."""

import os
from collections.abc import Callable

from qey import VERSION
from qey.hid.framing import BROADCAST, INITIAL, MAX_MESSAGE, Command, Error, error, split

PACKET_TIMEOUT = 0.75
KEEPALIVE_INTERVAL = 0.05  # half of what § 11.2.9.1.7 allows, to leave room for a busy CPU

_PROTOCOL_VERSION = 2
_MAX_RESYNCS = 1024
_CAPABILITY_WINK, _CAPABILITY_CBOR = 0x01, 0x04
_IDENTITY = bytes([_PROTOCOL_VERSION, *VERSION, _CAPABILITY_WINK | _CAPABILITY_CBOR])
_PROCESSING, _UP_NEEDED = b"\x01", b"\x02"
_COMMANDS = {Command.PING, Command.MSG, Command.INIT, Command.WINK, Command.CBOR}

Reports = list[bytes]


class Request:
    """Holds a whole CBOR or MSG message, from its arrival until its reply."""

    def __init__(
        self, channel: bytes, command: int, payload: bytes, resyncs: int, now: float
    ) -> None:
        self.channel = channel
        # Differs after an INIT, which discards the state kept for a channel (§ 11.2.9.1.3).
        self.conversation = (channel, resyncs)
        self.command = command
        self.payload = payload
        self.cancelled = False
        self.needs_touch = False
        self.keepalive_due = now + KEEPALIVE_INTERVAL


class _Incoming:
    """Holds a message of which some packets have arrived."""

    def __init__(self, channel: bytes, command: int, length: int) -> None:
        self.channel = channel
        self.command = command
        self.length = length
        self.payload = b""
        self.sequence = 0
        self.deadline = 0.0


class _Channels:
    """Allocates the ids of channels.

    Ids count up from a random start: none is ever evicted, and none outlives a connection.
    """

    def __init__(self) -> None:
        self._first = self._next = 1 + int.from_bytes(os.urandom(4)) // 2

    def allocate(self) -> bytes:
        if self._next == int.from_bytes(BROADCAST):
            self._next = self._first
        self._next += 1
        return (self._next - 1).to_bytes(4)

    def __contains__(self, channel: bytes) -> bool:
        return self._first <= int.from_bytes(channel) < self._next


class CtapHid:
    """Gathers a host's reports into requests, and answers those of CTAPHID itself.

    Each method returns the reports to send, all for one channel.
    """

    def __init__(self, wink: Callable[[], None]) -> None:
        self._wink = wink
        self._channels = _Channels()
        self._incoming: _Incoming | None = None
        self._resyncs: dict[bytes, int] = {}  # of the channels that were resynchronised last
        self.request: Request | None = None

    def receive(self, report: bytes, now: float) -> Reports:
        channel, kind = report[:4], report[4]
        if kind & INITIAL:
            return self._begin(channel, kind ^ INITIAL, report, now)
        return self._continue(channel, kind, report, now)

    @property
    def deadline(self) -> float | None:
        """Return the time at which a half-received message times out."""
        return self._incoming.deadline if self._incoming else None

    def tick(self, now: float) -> Reports:
        """Return what is due unprompted: a time-out (§ 11.2.5.2) or a keepalive (§ 11.2.9.1.7)."""
        if self._incoming and now >= self._incoming.deadline:
            return self._abandon(self._incoming, Error.MSG_TIMEOUT)
        if self.request and now >= self.request.keepalive_due:
            return self._keepalive(self.request, now)
        return []

    def announce(self, request: Request, needs_touch: bool, now: float) -> Reports:
        """Note whether the request waits for a touch, and send that status at once."""
        request.needs_touch = needs_touch
        return self._keepalive(request, now) if request is self.request else []

    def finish(self, request: Request, reply: bytes) -> Reports:
        """Return the reply's reports, unless the request was dropped while it ran."""
        if request is not self.request:
            return []
        self.request = None
        if len(reply) > MAX_MESSAGE:
            return error(request.channel, Error.OTHER)
        return split(request.channel, request.command, reply)

    def disconnect(self) -> None:
        self._drop_transaction()
        self._channels = _Channels()

    def _begin(self, channel: bytes, command: int, report: bytes, now: float) -> Reports:
        if command == Command.CANCEL:
            return self._cancel(channel)
        if channel not in self._channels and (channel, command) != (BROADCAST, Command.INIT):
            return error(channel, Error.INVALID_CHANNEL)

        if current := self._incoming or self.request:
            if channel == current.channel and command == Command.INIT:
                self._drop_transaction()  # § 11.2.5.3
            elif channel == current.channel and self._incoming:
                return self._abandon(self._incoming, Error.INVALID_SEQ)
            else:
                return error(channel, Error.CHANNEL_BUSY)  # § 11.2.5.1

        length = int.from_bytes(report[5:7])
        if length > MAX_MESSAGE:
            return error(channel, Error.INVALID_LEN)
        if command not in _COMMANDS:
            return error(channel, Error.INVALID_CMD)
        if not _length_suits(command, length):
            return error(channel, Error.INVALID_LEN)
        return self._collect(_Incoming(channel, command, length), report[7:], now)

    def _continue(self, channel: bytes, sequence: int, report: bytes, now: float) -> Reports:
        """Add a continuation packet to its message, if it is the next in order (§ 11.2.5.4)."""
        incoming = self._incoming
        if incoming is None or channel != incoming.channel:
            return []
        if sequence != incoming.sequence:
            return self._abandon(incoming, Error.INVALID_SEQ)
        incoming.sequence += 1
        return self._collect(incoming, report[5:], now)

    def _collect(self, incoming: _Incoming, data: bytes, now: float) -> Reports:
        incoming.payload += data
        if len(incoming.payload) < incoming.length:
            incoming.deadline = now + PACKET_TIMEOUT
            self._incoming = incoming
            return []
        self._incoming = None
        channel, command = incoming.channel, incoming.command
        payload = incoming.payload[: incoming.length]
        if command in (Command.CBOR, Command.MSG):
            self.request = Request(channel, command, payload, self._resyncs.get(channel, 0), now)
            return []
        if command == Command.INIT and channel == BROADCAST:
            payload += self._channels.allocate() + _IDENTITY
        elif command == Command.INIT:
            self._resyncs[channel] = self._resyncs.pop(channel, 0) + 1
            if len(self._resyncs) > _MAX_RESYNCS:
                del self._resyncs[next(iter(self._resyncs))]
            payload += channel + _IDENTITY
        elif command == Command.WINK:
            self._wink()
        return split(channel, command, payload)

    def _cancel(self, channel: bytes) -> Reports:
        """Mark the channel's request as cancelled, and send no answer to that (§ 11.2.9.1.5)."""
        if self.request and (channel, Command.CBOR) == (self.request.channel, self.request.command):
            self.request.cancelled = True
        return []

    def _keepalive(self, request: Request, now: float) -> Reports:
        request.keepalive_due = now + KEEPALIVE_INTERVAL
        if request.command != Command.CBOR:
            return []  # a U2F client knows no keepalives, and would take one for the reply
        status = _UP_NEEDED if request.needs_touch else _PROCESSING
        return split(request.channel, Command.KEEPALIVE, status)

    def _abandon(self, incoming: _Incoming, reason: Error) -> Reports:
        self._incoming = None
        return error(incoming.channel, reason)

    def _drop_transaction(self) -> None:
        if self.request:
            self.request.cancelled = True
        self.request = self._incoming = None


def _length_suits(command: int, length: int) -> bool:
    if command == Command.INIT:
        return length == 8
    if command == Command.WINK:
        return length == 0
    return length > 0 or command == Command.PING
