"""The CTAP2 canonical CBOR encoding form: § 8. Every message passes through here."""

import functools
from typing import Any

import cbor2

from qey.ctap.status import CtapError, Status

MAX_DEPTH = 4

_BYTES, _TEXT, _ARRAY, _MAP, _TAG, _SIMPLE = range(2, 8)
# By additional information: the size of the argument, and the least value that needs that size.
_ARGUMENTS = {24: (1, 24), 25: (2, 1 << 8), 26: (4, 1 << 16), 27: (8, 1 << 32)}


def decode(data: bytes) -> Any:
    """Decode one canonical item. ``cbor2`` alone would accept much more, and act on tags."""
    try:
        if _skip(data, 0, 1, False, MAX_DEPTH) == len(data):
            return cbor2.loads(data)
    except (IndexError, KeyError, ValueError, cbor2.CBORDecodeError):
        pass
    raise CtapError(Status.INVALID_CBOR)


def _skip(data: bytes, at: int, count: int, in_map: bool, depth: int) -> int:
    """Check the form of ``count`` items that start at ``at``, and return where they end."""
    previous_key = b""
    for index in range(count):
        start = at
        major, argument = data[at] >> 5, data[at] & 0x1F
        at += 1
        if argument >= 24:
            size, least = _ARGUMENTS[argument]  # there is none for an indefinite length
            argument = int.from_bytes(data[at : at + size])
            at += size
            if argument < least and major != _SIMPLE:  # a float's size is part of its value
                raise ValueError("not the shortest form")

        if major in (_BYTES, _TEXT):
            at += argument
        elif major == _MAP and depth:
            at = _skip(data, at, 2 * argument, True, depth - 1)
        elif major == _ARRAY and depth:
            at = _skip(data, at, argument, False, depth - 1)
        elif _ARRAY <= major <= _TAG:
            raise ValueError("a tag, or nested too deeply")

        if in_map and index % 2 == 0:
            key = data[start:at]
            # Python takes True and 1.0 for the key 1, so only integers and strings may be keys.
            if key <= previous_key or major > _TEXT:
                raise ValueError("a key that is repeated, out of order or of another type")
            previous_key = key
    return at


def encode(value: Any) -> bytes:
    """``cbor2``'s own canonical order is by length first, where CTAP's is by major type first."""
    return cbor2.dumps(_ordered(value))


def _ordered(value: Any) -> Any:
    if type(value) is list:
        return [_ordered(item) for item in value]
    if type(value) is not dict:
        return value
    ordered = {}
    for key in _in_order(tuple(value)):
        member = value[key]
        ordered[key] = _ordered(member) if type(member) in (dict, list) else member
    return ordered


@functools.lru_cache(maxsize=64)  # replies use the same few sets of keys again and again
def _in_order(keys: tuple[int | bytes | str, ...]) -> list[int | bytes | str]:
    """For integers and strings, the canonical order is that of their encodings."""
    return sorted(keys, key=cbor2.dumps)
