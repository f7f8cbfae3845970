"""Packs what a record shows of itself without the PIN, such as an OpenPGP key's public half."""

import struct
from collections.abc import Iterator

import cbor2

from qey.storage.medium.vital import PowerUpKey

_MAGIC = b"QEYLABEL"
_HEADER = struct.Struct(">8s16sH")  # magic, the row's ``credential``, the size of the rest


def of(handle: bytes, text: bytes) -> bytes:
    """Make the label of the record that has this handle."""
    return cbor2.dumps([handle, text])


def text_of(label: bytes) -> bytes:
    text: bytes = cbor2.loads(label)[1]
    return text


def pack(power_up_key: PowerUpKey, credential: bytes, label: bytes) -> bytes:
    """Seal a label so that it stands alone, and a rescue finds it where SQLite cannot."""
    sealed = power_up_key.seal("label").close(label, credential)
    return _HEADER.pack(_MAGIC, credential, len(sealed)) + sealed


def scan(power_up_key: PowerUpKey, data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each intact label in these bytes, as its row's ``credential`` and its text."""
    at = -1
    while 0 <= (at := data.find(_MAGIC, at + 1)) <= len(data) - _HEADER.size:
        _, credential, size = _HEADER.unpack_from(data, at)
        start = at + _HEADER.size
        if label := power_up_key.seal("label").open(data[start : start + size], credential):
            yield credential, label
