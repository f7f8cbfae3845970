"""Stores the sealed rows, their labels and the sealed large-blob array. It holds no key."""

import contextlib
import itertools
import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from qey.storage.errors import StoreFull
from qey.storage.medium import disk
from qey.storage.medium.connection import Connection
from qey.storage.medium.row import Row
from qey.storage.medium.sqlite_file import journal_of

NAME = "passkeys.db"
CAPACITY = 10_000

# A deletion needs room for its journal, so a file keeps some for when the card is full.
_RESERVE_NAME, _RESERVE_SIZE = "reserve", 128 * 1024
DELETED = (1 << 64) - 1  # as a number of edits, which no other can pass
_EDITS, _LABEL = "edits/", "label/"
_OTHER_EPOCHS = "WHERE epoch < ?1 OR epoch > ?1"


class Entry(NamedTuple):
    row: Row
    accounts: Sequence[bytes] = ()  # the index of its account under each secret
    label: bytes | None = None  # packed


class Database:
    """Reads and writes what belongs to ``epoch``. The rest is waiting to be swept.

    It also counts how often each row has been rewritten, and remembers each that was deleted. That
    is all that two twins need to agree on which of them has the newer state of a row.
    """

    def __init__(self, directory: Path, epoch: int) -> None:
        self.sql = Connection(directory / NAME)
        self.changes = 0  # transactions that have added, rewritten or deleted rows
        self._reserve = directory / _RESERVE_NAME
        self._count: int | None = None
        self._epoch = epoch

    @property
    def epoch(self) -> int:
        return self._epoch

    def enter(self, epoch: int) -> None:
        self._epoch, self._count = epoch, None

    def sweep(self) -> None:
        """Erase what other epochs left behind."""
        for table in ("passkey", "item"):
            if self.sql.query(f"SELECT 1 FROM {table} {_OTHER_EPOCHS} LIMIT 1", self._epoch):
                with self.sql.transaction():
                    self.sql.query(f"DELETE FROM {table} {_OTHER_EPOCHS}", self._epoch)

    def recreate(self) -> None:
        """Start again from nothing, which only an empty key may do."""
        self.sql.close()
        self._count = None
        with disk.reporting(self.sql.path.parent):
            for path in (journal_of(self.sql.path), self.sql.path):
                path.unlink(missing_ok=True)
            self.sql.open(may_create=True)

    def keep_reserve(self) -> None:
        with contextlib.suppress(OSError):
            if not self._reserve.exists() or self._reserve.stat().st_size < _RESERVE_SIZE:
                disk.overwrite(self._reserve, bytes(_RESERVE_SIZE))

    # Passkeys

    def count(self) -> int:
        if self._count is None:
            select = "SELECT count(*) FROM passkey WHERE epoch = ?"
            self._count = int(self.sql.value(select, self._epoch))
        return self._count

    def count_up_to(self, position: int) -> int:
        select = "SELECT count(*) FROM passkey WHERE epoch = ? AND position <= ?"
        return int(self.sql.value(select, self._epoch, position))

    def sites(self) -> list[bytes]:
        """List the site index of each row."""
        rows = self.sql.query("SELECT rp FROM passkey WHERE epoch = ?", self._epoch)
        return [rp for (rp,) in rows]

    def intact_after(self, position: int) -> list[Row]:
        select = "SELECT position FROM passkey WHERE epoch = ? AND position > ?"
        later = self.sql.query(select, self._epoch, position)
        return [row for (each,) in later if (row := self.row_at(each))]

    def next_position(self) -> int:
        """Return the position for a new row.

        No position is used twice, so a rescue never takes a deleted row's remains for a newer row.
        """
        self.sql.require_sound()
        last: int | None = self.sql.value("SELECT max(position) FROM passkey")
        return max(last or 0, int.from_bytes(self._item("last position") or b"")) + 1

    def holds_any(self, max_cred_protect: int) -> bool:
        select = "SELECT 1 FROM passkey WHERE epoch = ? AND cred_protect <= ? LIMIT 1"
        return bool(self.sql.query(select, self._epoch, max_cred_protect))

    def positions(self, sites: Sequence[bytes], max_cred_protect: int) -> list[int]:
        select = "SELECT position FROM passkey WHERE epoch = ? AND rp = ? AND cred_protect <= ?"
        rows = (
            row for rp in sites for row in self.sql.query(select, self._epoch, rp, max_cred_protect)
        )
        return sorted((position for (position,) in rows if type(position) is int), reverse=True)

    def credentials_at(self, site: bytes) -> list[bytes]:
        select = "SELECT CAST(credential AS BLOB) FROM passkey WHERE epoch = ? AND rp = ?"
        return [credential for (credential,) in self.sql.query(select, self._epoch, site)]

    def count_at(self, site: bytes) -> int:
        select = "SELECT count(*) FROM passkey WHERE epoch = ? AND rp = ?"
        return int(self.sql.value(select, self._epoch, site))

    def positions_by_site(self, without: Container[bytes] = ()) -> list[list[int]]:
        select = "SELECT rp, position FROM passkey WHERE epoch = ? ORDER BY rp"
        sites = itertools.groupby(self.sql.query(select, self._epoch), lambda row: row[0])
        return [[position for _, position in rows] for site, rows in sites if site not in without]

    def rows(self) -> list[Row | None]:
        """List every row, oldest first, with None for each damaged one."""
        return [self.row_at(each) for each in sorted(itertools.chain(*self.positions_by_site()))]

    def row_at(self, position: int) -> Row | None:
        return self._row("position", position)

    def row_for(
        self, value: bytes, column: Literal["credential", "account"] = "credential"
    ) -> Row | None:
        row = self._row(column, value)
        if row is None:
            self.sql.require_sound()  # a damaged index can hide a row without complaint
        return row

    def _row(self, column: str, value: object) -> Row | None:
        """Look up one row, and return None if it is absent or damaged.

        Raises StoreDamaged if SQLite cannot even look.
        """
        found = self.sql.query(f"SELECT * FROM passkey WHERE {column} = ?", value)
        row = Row.unpack(found[0][-1]) if found else None
        return row if row and row[:-1] == found[0][:-1] and row.epoch == self._epoch else None

    def put(self, entries: Sequence[Entry], *, renaming: bool = False, edit: bool = True) -> None:
        """Store rows, each in place of itself, and of any for its account."""
        places = [self._credentials_of(entry) for entry in entries]
        count = self.count() + len(entries) - sum(map(len, places))
        if count > CAPACITY:
            raise StoreFull(f"The key holds {CAPACITY:,} passkeys, which is all it can.")
        with self._changing_passkeys():
            self.keep_reserve()
            for entry, replaced in zip(entries, places, strict=True):
                for old in replaced:
                    if old != entry.row.credential:
                        self._set_edits(old, DELETED)
                    elif edit:
                        self._set_edits(old, self._edits(old) + 1)
                    self._remove(old)
                self._insert(entry)
            if renaming:
                self._set_item("last rename", os.urandom(16))
        self._count = count

    def _credentials_of(self, entry: Entry) -> set[bytes]:
        select = "SELECT CAST(credential AS BLOB) FROM passkey WHERE"
        found = [self.sql.value(f"{select} account = ?", each) for each in entry.accounts]
        found.append(self.sql.value(f"{select} credential = ?", entry.row.credential))
        return set(filter(None, found))

    def take_in(
        self,
        entries: Sequence[Entry],
        edits: Mapping[bytes, int],
        large_blob: bytes | None,
        twins_blob: tuple[bytes, int],
        *,
        renaming: bool = False,
        replaced: Iterable[bytes] = (),
    ) -> None:
        """Store the rows, the edits and the large-blob array of a backup, in one transaction."""
        last, (digest, since) = self.next_position() - 1, twins_blob
        with self._changing_passkeys():
            self.keep_reserve()
            for credential, count in edits.items():
                self._set_edits(credential, count)
                if count == DELETED:
                    self._remove(credential)
            for credential in replaced:
                self._remove(credential)
            for entry in entries if renaming else ():
                self._remove(entry.row.credential)
            for entry in entries:
                self._insert(entry)
            if large_blob is not None:
                self._set_item("large blob", large_blob)
            if renaming:
                self._set_item("last rename", os.urandom(16))
            self._set_item("twin's blob", since.to_bytes(8) + digest)
            self._set_item("last position", last.to_bytes(8))

    def _insert(self, entry: Entry) -> None:
        row = entry.row
        self.sql.query("INSERT INTO passkey VALUES (?,?,?,?,?,?,?)", *row[:-1], row.pack())
        if entry.label:
            self._set_item(_LABEL + row.credential.hex(), entry.label)

    def _remove(self, credential: bytes) -> None:
        self.sql.query("DELETE FROM passkey WHERE credential = ?", credential)
        name = _LABEL + credential.hex()
        self.sql.query("DELETE FROM item WHERE epoch = ? AND name = ?", self._epoch, name)

    def label(self, credential: bytes) -> bytes:
        """Return one row's packed label, or b"" if it has none."""
        return self._item(_LABEL + credential.hex()) or b""

    def labels(self) -> bytes:
        """Return all the packed labels, one after another."""
        select = "SELECT CAST(value AS BLOB) FROM item WHERE epoch = ? AND name GLOB ?"
        return b"".join(value for (value,) in self.sql.query(select, self._epoch, f"{_LABEL}*"))

    def relabel(self, credential: bytes, label: bytes) -> None:
        """Replace a row's label. That does not count as an edit, and so makes no backup due."""
        with self.sql.transaction():
            self._set_item(_LABEL + credential.hex(), label)

    def edits(self) -> dict[bytes, int]:
        """Map each row's ``credential`` to its number of edits, or to ``DELETED``.

        A row that was never rewritten or deleted is left out.
        """
        select = "SELECT name, CAST(value AS BLOB) FROM item WHERE epoch = ? AND name GLOB ?"
        found = {}
        for name, count in self.sql.query(select, self._epoch, f"{_EDITS}*"):
            with contextlib.suppress(ValueError):  # which damage gives
                found[bytes.fromhex(name.decode().removeprefix(_EDITS))] = int.from_bytes(count[:8])
        return found

    def _edits(self, credential: bytes) -> int:
        return int.from_bytes(self._item(_EDITS + credential.hex()) or b"")

    def _set_edits(self, credential: bytes, count: int) -> None:
        self._set_item(_EDITS + credential.hex(), min(count, DELETED).to_bytes(8))

    def delete(self, *credentials: bytes, edits: Mapping[bytes, int] | None = None) -> None:
        """Delete rows, and note that a twin is to delete them too.

        If ``edits`` are given, they are noted instead, and a twin keeps its rows.
        """
        edits = dict.fromkeys(credentials, DELETED) if edits is None else edits
        try:
            self._delete(credentials, edits)
        except StoreFull:
            with disk.reporting(self._reserve.parent):
                self._reserve.unlink(missing_ok=True)
                disk.sync_directory(self._reserve.parent)  # only then are its blocks free
            self._delete(credentials, edits)
            self.keep_reserve()

    def _delete(self, credentials: Iterable[bytes], edits: Mapping[bytes, int]) -> None:
        last = self.next_position() - 1
        with self._changing_passkeys():
            self._set_item("last position", last.to_bytes(8))
            for credential, count in edits.items():
                self._set_edits(credential, count)
            for credential in credentials:
                self._remove(credential)

    @contextlib.contextmanager
    def _changing_passkeys(self) -> Iterator[None]:
        self._count = None
        self.changes += 1
        with self.sql.transaction():
            yield
            self._set_item("revision", os.urandom(16))

    # Single items

    def revision(self) -> bytes:
        """Return a random value that changes whenever a row does."""
        return self._item("revision") or b""

    def last_rename(self) -> bytes:
        """Return a random value that changes whenever a row is rewritten in its position."""
        return self._item("last rename") or b""

    def twins_blob(self) -> tuple[bytes, int]:
        """Return the digest of the last large-blob array that a twin had too, and since when.

        That time is the serial of one of the twin's backups.
        """
        item = self._item("twin's blob") or b""
        return item[8:], int.from_bytes(item[:8])

    def large_blob(self) -> bytes | None:
        return self._item("large blob")

    def set_large_blob(self, sealed: bytes) -> None:
        with self.sql.transaction():
            self._set_item("large blob", sealed)

    def _item(self, name: str) -> bytes | None:
        select = "SELECT CAST(value AS BLOB) FROM item WHERE epoch = ? AND name = ?"
        value: bytes | None = self.sql.value(select, self._epoch, name)
        return value

    def _set_item(self, name: str, value: bytes) -> None:
        self.sql.query("INSERT OR REPLACE INTO item VALUES (?, ?, ?)", self._epoch, name, value)
