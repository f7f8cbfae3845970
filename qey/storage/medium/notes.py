"""Keeps in the database the history of each item that has more than a first version.

A note is an ``Item`` whose values are empty if the row or the large-blob array has them, and
otherwise sealed. So most rows have no note, and a locked key can tell what has been deleted.
"""

import contextlib
import zlib
from collections.abc import Iterator

import cbor2

from qey.storage.history import keys
from qey.storage.history.items import FIRST, LAST_NUMBERED, Item, Version
from qey.storage.medium.connection import Connection

IN_PLACE = b""
UNEDITED = Item.first(IN_PLACE)

_NOTES = "history/"
_EDIT_COUNTS = "edits/"  # which 2.0 has written; each stays until its item next changes
_DELETED = (1 << 64) - 1  # as such a count
_SELECT = "SELECT name, CAST(value AS BLOB) FROM item WHERE epoch = ? AND name"


class Notes:
    """Reads and writes the notes of one epoch. A write needs a transaction around it."""

    def __init__(self, sql: Connection, epoch: int) -> None:
        self._sql = sql
        self._epoch = epoch

    def has(self, key: bytes) -> bool:
        """Tell whether an item has a note, even a damaged one."""
        return bool(self._sql.query(f"{_SELECT} IN (?, ?)", self._epoch, *_names(key)))

    def get(self, key: bytes) -> Item:
        """Read the note of an item that the key holds."""
        stored = self._sql.query(f"{_SELECT} IN (?, ?)", self._epoch, *_names(key))
        return next((note for _, note in filter(None, (_read(*row) for row in stored))), UNEDITED)

    def __iter__(self) -> Iterator[tuple[bytes, Item] | None]:
        """Yield each note with its item's key, and None for each damaged one."""
        for prefix in (_EDIT_COUNTS, _NOTES):
            for name, value in self._sql.query(f"{_SELECT} GLOB ?", self._epoch, f"{prefix}*"):
                yield _read(name, value)

    def set(self, key: bytes, note: Item) -> None:
        self.forget(key)
        if note != UNEDITED:
            content = cbor2.dumps(note.to_plain())
            stored = content + zlib.crc32(key + content).to_bytes(4)
            self._sql.query(
                "INSERT INTO item VALUES (?, ?, ?)", self._epoch, _names(key)[0], stored
            )

    def forget(self, key: bytes) -> None:
        delete = "DELETE FROM item WHERE epoch = ? AND name IN (?, ?)"
        self._sql.query(delete, self._epoch, *_names(key))

    def edit(self, key: bytes) -> None:
        self.set(key, self.get(key).edited(IN_PLACE))

    def delete(self, key: bytes) -> None:
        self.set(key, self.get(key).deleted())


def _names(key: bytes) -> tuple[str, str]:
    return _NOTES + key.hex(), _EDIT_COUNTS + key.removeprefix(keys.ROW).hex()


def _read(name: bytes, value: bytes) -> tuple[bytes, Item] | None:
    prefix, _, digits = name.partition(b"/")
    with contextlib.suppress(ValueError):  # which damage gives
        key = bytes.fromhex(digits.decode())
        if prefix + b"/" == _EDIT_COUNTS.encode():
            note = of_edit_count(int.from_bytes(value))
            return (keys.of_row(key), note) if note else None
        if zlib.crc32(key + value[:-4]).to_bytes(4) == value[-4:]:
            return key, Item.from_plain(cbor2.loads(value[:-4]))
    return None


def of_edit_count(count: int) -> Item | None:
    """Convert what 2.0 has noted of a row. Returns None for a count that damage has made."""
    if count == _DELETED:
        return Item(retired=frozenset([LAST_NUMBERED]))
    if not FIRST < count < LAST_NUMBERED:
        return None
    return Item(frozenset([Version(count, IN_PLACE)]), frozenset([count - 1]))
