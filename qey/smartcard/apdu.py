"""Defines the commands and status words of ISO 7816-4."""

from enum import IntEnum
from typing import NamedTuple


class Sw(IntEnum):
    OK = 0x9000
    MORE_DATA = 0x6100  # and how many bytes
    TRIES_LEFT = 0x63C0  # and how many
    NOT_TOUCHED = 0x6600
    WRONG_LENGTH = 0x6700
    SECURITY_STATUS_NOT_SATISFIED = 0x6982
    BLOCKED = 0x6983
    NO_SUCH_OBJECT = 0x6984
    CONDITIONS_NOT_SATISFIED = 0x6985
    WRONG_DATA = 0x6A80
    NOT_FOUND = 0x6A82
    NO_SPACE = 0x6A84
    DATA_NOT_FOUND = 0x6A88
    WRONG_PARAMETERS = 0x6B00
    INSTRUCTION_NOT_SUPPORTED = 0x6D00
    CLASS_NOT_SUPPORTED = 0x6E00
    FAULT = 0x6F00


class Refusal(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(f"{status:04X}")
        self.status = status


class Apdu(NamedTuple):
    cla: int
    ins: int
    p1: int
    p2: int
    data: bytes = b""
    le: int = 0  # 0 if it is absent, or asks for all that there is
    extended: bool = False

    @classmethod
    def parse(cls, raw: bytes) -> "Apdu":
        if len(raw) < 4:
            raise Refusal(Sw.WRONG_LENGTH)
        body = raw[4:]
        extended = len(body) >= 3 and body[0] == 0
        width = 2 if extended else 1
        body, data = body[extended:], b""
        if len(body) > width:
            size, body = int.from_bytes(body[:width]), body[width:]
            data, body = body[:size], body[size:]
            if len(data) != size or len(body) not in (0, width):
                raise Refusal(Sw.WRONG_LENGTH)
        return cls(raw[0], raw[1], raw[2], raw[3], data, int.from_bytes(body), extended)

    @property
    def parameters(self) -> int:
        return self.p1 << 8 | self.p2

    def __repr__(self) -> str:
        return "<an APDU>"
