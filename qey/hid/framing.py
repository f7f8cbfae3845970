"""Cuts messages into 64-byte reports (§ 11.2.4)."""

import struct
from enum import IntEnum

from qey.hid.transport import REPORT_SIZE

BROADCAST = b"\xff\xff\xff\xff"
INITIAL = 0x80  # set in the fifth byte of an initialization packet

FIRST_PAYLOAD = REPORT_SIZE - 7
NEXT_PAYLOAD = REPORT_SIZE - 5
MAX_MESSAGE = FIRST_PAYLOAD + 128 * NEXT_PAYLOAD

# DATA is padded with zeros.
_INITIALIZATION = struct.Struct(f">4s B H {FIRST_PAYLOAD}s")  # CID, CMD, BCNT, DATA
_CONTINUATION = struct.Struct(f">4s B {NEXT_PAYLOAD}s")  # CID, SEQ, DATA


class Command(IntEnum):
    """Numbers the commands of CTAPHID (§ 11.2.9)."""

    PING = 0x01
    MSG = 0x03
    INIT = 0x06
    WINK = 0x08
    CBOR = 0x10
    CANCEL = 0x11
    KEEPALIVE = 0x3B
    ERROR = 0x3F


class Error(IntEnum):
    """Numbers the errors that CTAPHID_ERROR can carry (§ 11.2.9.1.6)."""

    INVALID_CMD = 0x01
    INVALID_LEN = 0x03
    INVALID_SEQ = 0x04
    MSG_TIMEOUT = 0x05
    CHANNEL_BUSY = 0x06
    INVALID_CHANNEL = 0x0B
    OTHER = 0x7F


def split(channel: bytes, command: int, payload: bytes) -> list[bytes]:
    """Cut a message into an initialization packet and its continuation packets.

    It may have at most MAX_MESSAGE bytes.
    """
    first, rest = payload[:FIRST_PAYLOAD], payload[FIRST_PAYLOAD:]
    packets = [_INITIALIZATION.pack(channel, INITIAL | command, len(payload), first)]
    for sequence, at in enumerate(range(0, len(rest), NEXT_PAYLOAD)):
        packets.append(_CONTINUATION.pack(channel, sequence, rest[at : at + NEXT_PAYLOAD]))
    return packets


def error(channel: bytes, reason: Error) -> list[bytes]:
    return split(channel, Command.ERROR, bytes([reason]))
