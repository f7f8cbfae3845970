"""Messages as 64-byte reports: § 11.2.4."""

import functools
import operator
import struct

from qey.hid.transport import REPORT_SIZE

BROADCAST = b"\xff\xff\xff\xff"
INITIAL = 0x80  # set in the fifth byte of an initialization packet

FIRST_PAYLOAD = REPORT_SIZE - 7
NEXT_PAYLOAD = REPORT_SIZE - 5
MAX_MESSAGE = FIRST_PAYLOAD + 128 * NEXT_PAYLOAD

_FIRST = struct.Struct(f">4sBH{FIRST_PAYLOAD}s")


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
    first = _FIRST.pack(channel, INITIAL | command, len(payload), payload)
    if len(payload) <= FIRST_PAYLOAD:
        return [first]
    count = -(-(len(payload) - FIRST_PAYLOAD) // NEXT_PAYLOAD)
    padded = payload.ljust(FIRST_PAYLOAD + count * NEXT_PAYLOAD, b"\0")
    pieces = struct.unpack_from(f"{NEXT_PAYLOAD}s" * count, padded, FIRST_PAYLOAD)
    return [first, *map(operator.add, _continuation_headers(channel), pieces)]


@functools.lru_cache(maxsize=4)
def _continuation_headers(channel: bytes) -> list[bytes]:
    return [channel + bytes([sequence]) for sequence in range(128)]


def error(channel: bytes, code: int) -> list[bytes]:
    return split(channel, Command.ERROR, bytes([code]))
