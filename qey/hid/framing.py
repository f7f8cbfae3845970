"""Messages as 64-byte reports: § 11.2.4."""

from qey.hid.transport import REPORT_SIZE

BROADCAST = b"\xff\xff\xff\xff"
INITIAL = 0x80  # set in the fifth byte of an initialization packet

FIRST_PAYLOAD = REPORT_SIZE - 7
NEXT_PAYLOAD = REPORT_SIZE - 5
MAX_MESSAGE = FIRST_PAYLOAD + 128 * NEXT_PAYLOAD

_SEQUENCE = [bytes([number]) for number in range(128)]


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
    header = channel + bytes([INITIAL | command]) + len(payload).to_bytes(2)
    reports = [header + payload[:FIRST_PAYLOAD]]
    starts = range(FIRST_PAYLOAD, len(payload), NEXT_PAYLOAD)
    for sequence, start in zip(_SEQUENCE, starts, strict=False):
        reports.append(channel + sequence + payload[start : start + NEXT_PAYLOAD])
    reports[-1] = reports[-1].ljust(REPORT_SIZE, b"\0")
    return reports


def error(channel: bytes, code: int) -> list[bytes]:
    return split(channel, Command.ERROR, bytes([code]))
