"""Defines the row, which is a sealed passkey or record as it lies on the card."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from qey.crypto.symmetric import SEAL_OVERHEAD

# Every passkey is padded to one size, which hides the lengths of its names.
CONTENT_SIZE = 600
SHARED_INDEX_SIZE = 8

_MAGIC = b"QEYROW"
_CONTEXT = struct.Struct(">qq16s16s16sB")
SIZE = len(_MAGIC) + _CONTEXT.size + CONTENT_SIZE + SEAL_OVERHEAD + 4


class Row(NamedTuple):
    position: int
    epoch: int
    rp: bytes
    credential: bytes
    account: bytes
    cred_protect: int
    sealed: bytes

    @property
    def aside(self) -> bool:
        """Tell whether another row has this one's account or handle: see ``account_aside``."""
        return self.account == account_aside(self.account, self.credential)

    def context(self) -> bytes:
        """Pack the other columns, as the associated data that ``sealed`` is bound to."""
        return _CONTEXT.pack(*self[:-1])

    def pack(self) -> bytes:
        """Pack the whole row, with a checksum that shows damage to one who cannot unseal it."""
        body = _MAGIC + self.context() + self.sealed
        return body + zlib.crc32(body).to_bytes(4)

    @classmethod
    def unpack(cls, packed: object) -> "Row | None":
        if not isinstance(packed, bytes) or len(packed) != SIZE:
            return None
        body, checksum = packed[:-4], packed[-4:]
        if zlib.crc32(body).to_bytes(4) != checksum:
            return None
        context = _CONTEXT.unpack_from(body, len(_MAGIC))
        return cls._make((*context, body[len(_MAGIC) + _CONTEXT.size :]))


def account_aside(account: bytes, credential: bytes) -> bytes:
    """Make the index of a second row for an account, as a merge may bring.

    It begins as the first row's does, so one query finds both, and a lookup only the first.
    """
    return account[:SHARED_INDEX_SIZE] + credential[:SHARED_INDEX_SIZE]


def scan(data: bytes) -> Iterator[Row]:
    """Yield every intact row in these bytes, wherever it lies."""
    at = -1
    while (at := data.find(_MAGIC, at + 1)) >= 0:
        if row := Row.unpack(data[at : at + SIZE]):
            yield row
