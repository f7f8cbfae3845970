"""Splits the large-blob array into its entries, each of which is an item, and joins them again."""

import hashlib
from collections.abc import Sequence

import cbor2

_CHECKSUM_SIZE = 16
_BYTES, _TEXT, _ARRAY, _MAP, _TAG = 2, 3, 4, 5, 6


def entries_of(array: bytes | None) -> list[bytes]:
    """List the entries as they are encoded. Whatever is no CBOR array becomes one byte string.

    Any client may have written the array, so this only measures its values and decodes none.
    """
    if array is None:
        return []
    content = array[:-_CHECKSUM_SIZE]
    try:
        kind, count, at = _head(content, 0)
        entries: list[bytes] = []
        while kind == _ARRAY and len(entries) < count:
            entries.append(content[at : (at := _end_of_value(content, at))])
        if kind == _ARRAY and at == len(content):
            return entries
    except ValueError:
        pass
    return [cbor2.dumps(content)]


def array_of(entries: Sequence[bytes]) -> bytes:
    count = cbor2.dumps(len(entries))
    content = bytes([_ARRAY << 5 | count[0]]) + count[1:] + b"".join(entries)
    return content + hashlib.sha256(content).digest()[:_CHECKSUM_SIZE]


def _end_of_value(data: bytes, at: int) -> int:
    pending = 1
    while pending:
        kind, argument, at = _head(data, at)
        pending += {_ARRAY: argument, _MAP: 2 * argument, _TAG: 1}.get(kind, 0) - 1
        at += argument * (kind in (_BYTES, _TEXT))
    return at


def _head(data: bytes, at: int) -> tuple[int, int, int]:
    """Read a value's major type and argument, and where they end (RFC 8949, § 3)."""
    if at >= len(data) or data[at] & 31 > 27:
        raise ValueError
    kind, short = divmod(data[at], 32)
    end = at + 1 + (1 << short - 24 if short >= 24 else 0)
    return kind, int.from_bytes(data[at + 1 : end]) if short >= 24 else short, end
