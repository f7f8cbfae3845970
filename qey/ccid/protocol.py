"""Implements USB's class for smart-card readers, revision 1.1.

It is told the time, and does no I/O.
"""

import struct
from enum import IntEnum

from qey.ccid.reader import Exchange
from qey.shared.smart_card import ATR, MAX_DATA_SIZE

_HEADER = struct.Struct("<BIBB3s")  # type, length, slot, sequence, and three bytes of the type's
MAX_MESSAGE = _HEADER.size + 9 + MAX_DATA_SIZE  # with an extended APDU's own nine bytes
EXTENSION_INTERVAL = 0.5  # hosts wait some seconds for each reply
_MESSAGE_TIMEOUT = 2.0
_OUT_FOR = 2.0  # through PC/SC, gpg looks twice a second

CLASS_DESCRIPTOR = struct.pack(
    "<BBHBBIIIBIIBIIIIIBBHBB",
    *(54, 0x21, 0x0110),  # its length, its type, and the revision
    *(0, 0x07, 0x02),  # one slot, any voltage, T=1
    *(4000, 4000, 0, 307_200, 307_200, 0),  # a clock and a data rate, which mean nothing here
    *(254, 0, 0),  # IFSD, and no synchronous protocol or mechanics
    0x0004_047E,  # it sees to all parameters by itself, and exchanges whole, extended APDUs
    *(MAX_MESSAGE, 0xFF, 0xFF),
    *(0, 0, 1),  # no display, no PIN pad, and one slot that can be busy
)
_T1_PARAMETERS = bytes([0x11, 0x10, 0x00, 0x45, 0x00, 0xFE, 0x00])


class Command(IntEnum):
    SET_PARAMETERS = 0x61
    POWER_ON = 0x62
    POWER_OFF = 0x63
    GET_SLOT_STATUS = 0x65
    ESCAPE = 0x6B
    GET_PARAMETERS = 0x6C
    RESET_PARAMETERS = 0x6D
    SECURE = 0x69
    TRANSFER_BLOCK = 0x6F
    ABORT = 0x72


class Reply(IntEnum):
    DATA_BLOCK = 0x80
    SLOT_STATUS = 0x81
    PARAMETERS = 0x82
    ESCAPE = 0x83


class Error(IntEnum):
    """Names the errors that a reply can carry.

    The small ones are the offset of the field that is wrong.
    """

    NOT_SUPPORTED = 0
    LENGTH = 1
    SLOT = 5
    LEVEL = 8
    MUTE = 0xFE


# NotifySlotChange, for the interrupt endpoint. Bit 0 says that a card is in, and bit 1 is a change.
REMOVED, INSERTED = b"\x50\x02", b"\x50\x03"

_ACTIVE, _INACTIVE, _ABSENT = 0, 1, 2
_FAILED, _MORE_TIME = 0x40, 0x80
_PARAMETER_COMMANDS = (Command.SET_PARAMETERS, Command.GET_PARAMETERS, Command.RESET_PARAMETERS)
_REPLIES: dict[int, Reply] = {
    **dict.fromkeys((Command.POWER_ON, Command.SECURE, Command.TRANSFER_BLOCK), Reply.DATA_BLOCK),
    **dict.fromkeys(_PARAMETER_COMMANDS, Reply.PARAMETERS),
    Command.ESCAPE: Reply.ESCAPE,
}


class Ccid:
    """Gathers a host's packets into messages, and answers each.

    A host sends one message at a time. So a new one means that it has given up on the last.
    """

    def __init__(self) -> None:
        self.exchange: Exchange | None = None
        self.session = 0
        self._powered = False
        self._absent_until = 0.0
        self._last_notice = REMOVED
        self._received = b""
        self._last_packet = 0.0
        self._is_too_long = False

    def receive(self, packet: bytes, is_full: bool, now: float) -> bytes | None:
        """Take one USB packet, and return the reply if it completes a message that has one."""
        if now > self._last_packet + _MESSAGE_TIMEOUT:
            self._received, self._is_too_long = b"", False
        self._last_packet = now
        if self._is_too_long:  # it has been refused, and its rest is dropped
            self._is_too_long = is_full
            return None
        message, self._received = self._received + packet, b""
        if len(message) < _HEADER.size:
            return None
        command, length, slot, sequence, own = _HEADER.unpack_from(message)
        size = _HEADER.size + length
        if len(message) < size <= MAX_MESSAGE and is_full:
            self._received = message
            return None
        self._cancel()
        if size != len(message) or size > MAX_MESSAGE:
            self._is_too_long = is_full
            return self._failure(command, sequence, Error.LENGTH, now)
        if slot:
            return _message(command, sequence, _FAILED | _ABSENT, Error.SLOT, slot=slot)
        return self._run(command, sequence, own, message[_HEADER.size :], now)

    def _run(
        self, command: int, sequence: int, own: bytes, data: bytes, now: float
    ) -> bytes | None:
        if command in (Command.POWER_ON, Command.POWER_OFF):
            self.session += 1
            self._powered = command == Command.POWER_ON and not self.seconds_out(now)
        if command in (Command.GET_SLOT_STATUS, Command.POWER_OFF, Command.ABORT):
            return _message(command, sequence, self._status(now))
        if command in _PARAMETER_COMMANDS:
            return _message(command, sequence, self._status(now), data=_T1_PARAMETERS, last=1)
        if command not in (Command.POWER_ON, Command.TRANSFER_BLOCK):
            return self._failure(command, sequence, Error.NOT_SUPPORTED, now)
        if not self._powered:
            return self._failure(command, sequence, Error.MUTE, now)
        if command == Command.POWER_ON:
            return _message(command, sequence, _ACTIVE, data=ATR)
        if any(own[1:]):  # a part of a chain, which no APDU that the card takes is long enough for
            return self._failure(command, sequence, Error.LEVEL, now)
        self.exchange = Exchange(data, self.session, sequence)
        return None

    def finish(self, exchange: Exchange, response: bytes) -> bytes | None:
        if exchange is not self.exchange:
            return None
        self.exchange = None
        return _message(Command.TRANSFER_BLOCK, exchange.sequence, _ACTIVE, data=response)

    def ask_for_time(self) -> bytes | None:
        if self.exchange is None:
            return None
        return _message(Command.TRANSFER_BLOCK, self.exchange.sequence, _MORE_TIME, error=1)

    def take_card_out(self, now: float) -> bytes | None:
        """Take the card out for a moment, and return the failure of a command that is under way."""
        waiting = self.exchange
        self.disconnect()
        self._absent_until = now + _OUT_FOR
        if waiting is None:
            return None
        return self._failure(Command.TRANSFER_BLOCK, waiting.sequence, Error.MUTE, now)

    def seconds_out(self, now: float) -> float:
        """Say how long it is until the card is back, which is 0 while it is in."""
        return max(0.0, self._absent_until - now)

    def next_notice(self, now: float) -> bytes | None:
        """Return the interrupt endpoint's next message, if the slot has changed since the last.

        A message waits until a host collects it. No later program acts on an old one: gpg begins
        by setting the interface, which drops it, and libccid asks for the slot's status.
        """
        notice = REMOVED if self.seconds_out(now) else INSERTED
        last, self._last_notice = self._last_notice, notice
        return None if notice == last else notice

    def announce_card(self) -> None:
        """Report the card anew, to a host that has configured the reader or resumed the bus.

        Such a host presumes that the slot is empty (section 6.3.1).
        """
        self._last_notice = REMOVED

    def disconnect(self) -> None:
        self._cancel()
        self.session += 1
        self._powered, self._received, self._is_too_long = False, b"", False

    def _cancel(self) -> None:
        if self.exchange:
            self.exchange.cancelled, self.exchange = True, None

    def _status(self, now: float) -> int:
        if self.seconds_out(now):
            return _ABSENT
        return _ACTIVE if self._powered else _INACTIVE

    def _failure(self, command: int, sequence: int, error: Error, now: float) -> bytes:
        return _message(command, sequence, _FAILED | self._status(now), error)


def _message(
    command: int,
    sequence: int,
    status: int,
    error: int = 0,
    *,
    data: bytes = b"",
    last: int = 0,
    slot: int = 0,
) -> bytes:
    kind = _REPLIES.get(command, Reply.SLOT_STATUS)
    return _HEADER.pack(kind, len(data), slot, sequence, bytes([status, error, last])) + data
