"""Encodes and decodes CTAP2's canonical CBOR (§ 8).

Every message passes through here.

A request may differ from it in one way, because fido2luks does: its map keys may be in any order.
"""

import functools
from typing import Any

import cbor2

from qey.ctap.status import MESSAGE_ENCODING, CtapError, Status

MAX_DEPTH = 4

_UNSIGNED, _NEGATIVE, _BYTES, _TEXT, _ARRAY, _MAP, _TAG, _SIMPLE = range(8)
# By additional information: the size of the argument, and the least value that needs that size.
_ARGUMENTS = {24: (1, 24), 25: (2, 1 << 8), 26: (4, 1 << 16), 27: (8, 1 << 32)}


def encode(value: Any) -> bytes:
    """Encode a value in CTAP2's canonical form.

    ``cbor2``'s own canonical order is by length first, where CTAP's is by major type first.
    """
    return cbor2.dumps(_ordered(value))


def _ordered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _ordered(value[key]) for key in sorted(value, key=_encoded_key)}
    if isinstance(value, list):
        return [_ordered(item) for item in value]
    return value


@functools.lru_cache  # replies use the same few keys
def _encoded_key(key: int | bytes | str) -> bytes:
    """Encode a map's key, for sorting.

    Sorting by this is sorting by major type, then by size, then by content.
    """
    return cbor2.dumps(key)


def decode(data: bytes) -> Any:
    """Decode one item. ``cbor2`` alone would accept much more, and act on tags."""
    try:
        end = _skip(data, 0, MAX_DEPTH)
    except IndexError:
        end = None
    if end is None or end > len(data):
        raise CtapError(Status.INVALID_CBOR, "the CBOR is cut short", MESSAGE_ENCODING)
    if end < len(data):
        raise CtapError(Status.INVALID_CBOR, "bytes follow the CBOR item", MESSAGE_ENCODING)
    try:
        return cbor2.loads(data)
    except (ValueError, cbor2.CBORDecodeError):
        raise CtapError(
            Status.INVALID_CBOR, "a text or a simple value is malformed", MESSAGE_ENCODING
        ) from None


def encoded_member(encoded_map: bytes, key: int | str) -> bytes:
    """Return the bytes of one member's value, in a map that ``decode`` has accepted."""
    _, count, at = _head(encoded_map, 0)
    members, _ = _members(encoded_map, at, count, MAX_DEPTH - 1)
    return members[_encoded_key(key)]


def _skip(data: bytes, at: int, depth: int) -> int:
    """Check the form of one item, in which maps and arrays may nest ``depth`` deep, and pass it."""
    major, argument, at = _head(data, at)
    if major <= _NEGATIVE or major == _SIMPLE:
        return at
    if major <= _TEXT:
        return at + argument
    if major == _TAG:
        raise CtapError(Status.INVALID_CBOR, "an item has a tag", MESSAGE_ENCODING)
    if depth == 0:
        raise CtapError(Status.INVALID_CBOR, "items are nested too deeply", MESSAGE_ENCODING)
    if major == _MAP:
        return _members(data, at, argument, depth - 1)[1]
    for _ in range(argument):
        at = _skip(data, at, depth - 1)
    return at


def _members(data: bytes, at: int, count: int, depth: int) -> tuple[dict[bytes, bytes], int]:
    """Return a map's members, still encoded, and the offset at which they end."""
    members = {}
    for _ in range(count):
        if data[at] >> 5 > _TEXT:  # Python would take True and 1.0 for the key 1
            raise CtapError(
                Status.INVALID_CBOR, "a key is neither an integer nor a string", MESSAGE_ENCODING
            )
        value_at = _skip(data, at, depth)
        key, at = data[at:value_at], _skip(data, value_at, depth)
        if key in members:
            raise CtapError(Status.INVALID_CBOR, "a map key is repeated", MESSAGE_ENCODING)
        members[key] = data[value_at:at]
    return members, at


def _head(data: bytes, at: int) -> tuple[int, int, int]:
    """Return an item's major type and argument, and the offset at which they end."""
    major, additional = data[at] >> 5, data[at] & 0x1F
    if additional < 24:
        return major, additional, at + 1
    if additional not in _ARGUMENTS:
        raise CtapError(Status.INVALID_CBOR, "a length is indefinite or reserved", MESSAGE_ENCODING)
    size, least = _ARGUMENTS[additional]
    end = at + 1 + size
    argument = int.from_bytes(data[at + 1 : end])
    if argument < least and major != _SIMPLE:  # a float's size is part of its value
        raise CtapError(
            Status.INVALID_CBOR, "a number is not in its shortest form", MESSAGE_ENCODING
        )
    return major, argument, end
