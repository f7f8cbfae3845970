"""The CTAP2 canonical CBOR encoding form: § 8. Every message passes through here."""

from typing import Any

import cbor2

from qey.ctap.status import CtapError, Status

MAX_DEPTH = 4

_NEGATIVE, _BYTES, _TEXT, _ARRAY, _MAP, _TAG, _SIMPLE = range(1, 8)
# By additional information: the size of the argument, and the least value that needs that size.
_ARGUMENTS = {24: (1, 24), 25: (2, 1 << 8), 26: (4, 1 << 16), 27: (8, 1 << 32)}


def decode(data: bytes) -> Any:
    """Decode one canonical item. ``cbor2`` alone would accept much more, and act on tags."""
    try:
        if _skip(data, 0, MAX_DEPTH) == len(data):
            return cbor2.loads(data)
    except (IndexError, KeyError, ValueError, cbor2.CBORDecodeError):
        pass
    raise CtapError(Status.INVALID_CBOR)


def _skip(data: bytes, at: int, depth: int) -> int:
    """Check the form of the item that starts at ``at``, and return where it ends."""
    major, argument = data[at] >> 5, data[at] & 0x1F
    at += 1
    if argument >= 24:
        size, least = _ARGUMENTS[argument]  # there is none for an indefinite length
        argument = int.from_bytes(data[at : at + size])
        at += size
        if argument < least and major != _SIMPLE:  # a float's size is part of its value
            raise ValueError("not the shortest form")
    if major <= _NEGATIVE or major == _SIMPLE:
        return at
    if major <= _TEXT:
        return at + argument
    if major == _TAG or depth == 0:
        raise ValueError("a tag, or nested too deeply")
    previous_key = b""
    for _ in range(argument):
        if major == _MAP:
            key = data[at : _skip(data, at, 0)]
            # Python takes True and 1.0 for the key 1, so only integers and strings may be keys.
            if key <= previous_key or key[0] >> 5 > _TEXT:
                raise ValueError("a key that is repeated, out of order or of another type")
            previous_key = key
            at += len(key)
        at = _skip(data, at, depth - 1)
    return at


def encode(value: Any) -> bytes:
    """``cbor2``'s own canonical order is by length first, where CTAP's is by major type first."""
    return cbor2.dumps(_ordered(value))


def _ordered(value: Any) -> Any:
    if type(value) is dict:
        return {key: _ordered(value[key]) for key in sorted(value, key=_rank)}
    if type(value) is list:
        return [_ordered(item) for item in value]
    return value


def _rank(key: int | bytes | str) -> tuple[int, int, bytes]:
    if isinstance(key, int):
        return (0, key, b"") if key >= 0 else (_NEGATIVE, -key, b"")
    major, content = (_BYTES, key) if isinstance(key, bytes) else (_TEXT, key.encode())
    return major, len(content), content
