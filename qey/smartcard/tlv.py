"""Encodes and parses BER-TLV, one level at a time, so that no input can nest deeply."""

from collections.abc import Iterator

from qey.smartcard.apdu import Refusal, Sw

_LONG_TAG, _LONG_LENGTH = 0x1F, 0x80


def encode(tag: int, value: bytes = b"") -> bytes:
    size = len(value)
    length = _shortest(size) if size else b"\0"
    prefix = bytes([_LONG_LENGTH | len(length)]) if size >= _LONG_LENGTH else b""
    return _shortest(tag) + prefix + length + value


def header(data: bytes, at: int) -> tuple[int, int, int]:
    """Read a tag of up to two bytes and a length of up to 65,535, and say where they end."""
    tag, at = _take(data, at, 1)
    if tag & _LONG_TAG == _LONG_TAG:
        tag, at = _take(data, at - 1, 2)
    length, at = _take(data, at, 1)
    if length in (_LONG_LENGTH | 1, _LONG_LENGTH | 2):
        length, at = _take(data, at, length - _LONG_LENGTH)
    elif length >= _LONG_LENGTH:
        raise Refusal(Sw.WRONG_DATA)
    return tag, length, at


def parse(data: bytes, bare: int | None = None) -> Iterator[tuple[int, bytes]]:
    """Yield each tag with its value. The tag ``bare`` has no length, and a value of one byte."""
    at = 0
    while at < len(data):
        tag, length, at = (data[at], 1, at + 1) if data[at] == bare else header(data, at)
        if at + length > len(data):
            raise Refusal(Sw.WRONG_DATA)
        yield tag, data[at : at + length]
        at += length


class Members(dict[int, bytes]):
    """Maps tags to their values. A tag that is missing, or there twice, is wrong data."""

    def __init__(self, data: bytes, bare: int | None = None) -> None:
        found = list(parse(data, bare))
        super().__init__(found)
        if len(self) != len(found):
            raise Refusal(Sw.WRONG_DATA)

    def __missing__(self, tag: int) -> bytes:
        raise Refusal(Sw.WRONG_DATA)


def _take(data: bytes, at: int, size: int) -> tuple[int, int]:
    if at + size > len(data):
        raise Refusal(Sw.WRONG_DATA)
    return int.from_bytes(data[at : at + size]), at + size


def _shortest(number: int) -> bytes:
    return number.to_bytes((number.bit_length() + 7) // 8)
