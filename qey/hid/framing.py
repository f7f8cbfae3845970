"""Messages as 64-byte reports: § 11.2.4."""

import struct

from qey.hid.transport import REPORT_SIZE

BROADCAST = b"\xff\xff\xff\xff"
INITIAL = 0x80  # set in the fifth byte of an initialization packet

FIRST_PAYLOAD = REPORT_SIZE - 7
NEXT_PAYLOAD = REPORT_SIZE - 5
MAX_MESSAGE = FIRST_PAYLOAD + 128 * NEXT_PAYLOAD

# Packing cuts a payload that is too long, and pads one that is too short.
_FIRST = struct.Struct(f">4sBH{FIRST_PAYLOAD}s")
_NEXT = struct.Struct(f">4sB{NEXT_PAYLOAD}s")


class Command:
    """§ 11.2.9"""

    PING = 0x01
    MSG = 0x03
    INIT = 0x06
    WINK = 0x08
    CBOR = 0x10
    CANCEL = 0x11
    KEEPALIVE = 0x3B
    ERROR = 0x3F


class Error:
    """§ 11.2.9.1.6"""

    INVALID_CMD = 0x01
    INVALID_LEN = 0x03
    INVALID_SEQ = 0x04
    MSG_TIMEOUT = 0x05
    CHANNEL_BUSY = 0x06
    INVALID_CHANNEL = 0x0B


def split(channel: bytes, command: int, payload: bytes) -> list[bytes]:
    assert len(payload) <= MAX_MESSAGE
    reports = [_FIRST.pack(channel, INITIAL | command, len(payload), payload)]
    for sequence, at in enumerate(range(FIRST_PAYLOAD, len(payload), NEXT_PAYLOAD)):
        reports.append(_NEXT.pack(channel, sequence, payload[at : at + NEXT_PAYLOAD]))
    return reports


def error(channel: bytes, code: int) -> list[bytes]:
    return split(channel, Command.ERROR, bytes([code]))
