"""Stores the sealed rows, their labels and notes, and the large-blob array. It holds no key."""

import contextlib
import itertools
import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from qey.shared.limits import BACKUP_ID_SIZE, MOST_COVERED
from qey.storage.errors import StoreDamaged, StoreFull
from qey.storage.history import keys
from qey.storage.history.items import Item
from qey.storage.medium import disk
from qey.storage.medium.connection import Connection
from qey.storage.medium.notes import Notes
from qey.storage.medium.row import SHARED_INDEX_SIZE, Row
from qey.storage.medium.sqlite_file import journal_of

NAME = "passkeys.db"
CAPACITY = 10_000  # for making things
MOST_ROWS = 4 * CAPACITY  # which only merges can reach, and the Pi's memory still holds

# A deletion needs room for its journal, so a file keeps some for when the card is full.
_RESERVE_NAME, _RESERVE_SIZE = "reserve", 128 * 1024
_LABEL, _LAST_EDIT = "label/", "last rename"
_OTHER_EPOCHS = "WHERE epoch < ?1 OR epoch > ?1"
_CREDENTIAL = "CAST(credential AS BLOB)"
_NOT_ASIDE = (
    f"substr(account, {SHARED_INDEX_SIZE + 1}) != substr(credential, 1, {SHARED_INDEX_SIZE})"
)


class Entry(NamedTuple):
    row: Row
    replaces: Sequence[bytes] = ()  # the ``credential`` of each row that the owner deletes by it
    label: bytes | None = None  # packed
    is_edit: bool = False


class Intake(NamedTuple):
    """Holds what a restore or an update writes."""

    entries: Sequence[Entry]  # each in place of any row with its credential or its account
    removed: Sequence[bytes]
    notes: Mapping[bytes, Item]
    large_blob: bytes | None  # sealed; with None it stays as it is
    covers: Sequence[bytes]  # the ids of the backups that it comes from, and those they cover


class Database:
    """Reads and writes what belongs to ``epoch``. The rest is waiting to be swept.

    Each edit and each deletion is noted in the transaction that makes it, for a twin to follow.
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

    @property
    def notes(self) -> Notes:
        return Notes(self.sql, self._epoch)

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

    def sites(self, *, copies_at: bytes) -> list[bytes]:
        """List the site index of each row, without those aside at one site."""
        select = f"SELECT rp FROM passkey WHERE epoch = ? AND (rp != ? OR {_NOT_ASIDE})"
        return [rp for (rp,) in self.sql.query(select, self._epoch, copies_at)]

    def rows_after(self, position: int) -> list[Row | None]:
        """List the rows that are newer than a position, with None for each damaged one."""
        select = "SELECT position FROM passkey WHERE epoch = ? AND position > ?"
        return [self.row_at(each) for (each,) in self.sql.query(select, self._epoch, position)]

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
        where = "epoch = ?1 AND rp = ?2 AND cred_protect <= ?3"
        found = (self._select("position", where, self._epoch, rp, max_cred_protect) for rp in sites)
        return sorted((position for (position,) in itertools.chain(*found)), reverse=True)

    def credentials_at(self, site: bytes, *, with_aside: bool) -> list[bytes]:
        where = "epoch = ?1 AND rp = ?2" + ("" if with_aside else f" AND {_NOT_ASIDE}")
        return [each for (each,) in self._select(_CREDENTIAL, where, self._epoch, site)]

    def credentials_of(self, accounts: Iterable[bytes], *, with_aside: bool) -> list[bytes]:
        """List the rows that have one of these account indexes."""
        where = "account BETWEEN ?1 AND ?2"
        starts = (each[:SHARED_INDEX_SIZE] if with_aside else each for each in accounts)
        rows = (self._select(_CREDENTIAL, where, each, each.ljust(16, b"\xff")) for each in starts)
        return [credential for (credential,) in itertools.chain(*rows)]

    def count_at(self, site: bytes, *, with_aside: bool = True) -> int:
        select = "SELECT count(*) FROM passkey WHERE epoch = ? AND rp = ?"
        select += "" if with_aside else f" AND {_NOT_ASIDE}"
        return int(self.sql.value(select, self._epoch, site))

    def positions_by_site(self, without: Container[bytes] = ()) -> list[list[int]]:
        found = sorted(self._select("CAST(rp AS BLOB), position", "epoch = ?1", self._epoch))
        sites = itertools.groupby(found, lambda row: row[0])
        return [[position for _, position in rows] for site, rows in sites if site not in without]

    def rows(self) -> list[Row | None]:
        """List every row, oldest first, with None for each damaged one."""
        select = "SELECT position FROM passkey NOT INDEXED WHERE epoch = ? ORDER BY position"
        return [self.row_at(each) for (each,) in self.sql.query(select, self._epoch)]

    def row_at(self, position: int) -> Row | None:
        return self._row("position", position)

    def row_for(
        self, *values: bytes, column: Literal["credential", "account"] = "credential"
    ) -> Row | None:
        """Find the row that has one of these indexes. Raises StoreDamaged if it may be hidden."""
        row = next(filter(None, (self._row(column, each) for each in values)), None)
        if row is None:
            self.sql.require_sound()  # a damaged index can hide a row without complaint
        return row

    def _row(self, column: str, value: object) -> Row | None:
        """Look up one row, and return None if it is absent or damaged.

        Raises StoreDamaged if SQLite cannot even look.
        """
        found = self._select("*", f"{column} = ?1", value)
        row = Row.unpack(found[0][-1]) if found else None
        return row if row and row[:-1] == found[0][:-1] and row.epoch == self._epoch else None

    def _select(self, columns: str, where: str, *parameters: object) -> Sequence[tuple[Any, ...]]:
        """Read the rows that meet a condition, both by their index and by their own columns.

        An index has no checksum. One flipped bit in it could otherwise give a site the passkey of
        another, or lower a passkey's credProtect. A page that SQLite cannot read hides only the
        rows that are on it.
        """
        indexed = f"SELECT position FROM passkey WHERE {where}"
        select = f"SELECT {columns} FROM passkey NOT INDEXED WHERE {where} AND position"
        with contextlib.suppress(StoreDamaged):
            return self.sql.query(f"{select} IN ({indexed})", *parameters)
        found: list[tuple[Any, ...]] = []
        for (position,) in dict.fromkeys(self.sql.query(indexed, *parameters)):
            with contextlib.suppress(StoreDamaged):
                found += self.sql.query(f"{select} = ?", *parameters, position)
        return found

    def put(self, entries: Sequence[Entry]) -> None:
        """Store rows, each in place of itself and of those that it replaces. Raises StoreFull."""
        select = "SELECT 1 FROM passkey WHERE credential = ?"
        rewritten = sum(bool(self.sql.query(select, each.row.credential)) for each in entries)
        growth = len(entries) - rewritten - sum(len(each.replaces) for each in entries)
        count = self.count() + growth
        if growth > 0 and count > CAPACITY:
            raise StoreFull(f"The key holds {CAPACITY:,} passkeys, which is all it can.")
        with self._changing_passkeys():
            self.keep_reserve()
            for entry in entries:
                for old in entry.replaces:
                    self.notes.delete(keys.of_row(old))
                    self._remove(old)
                if entry.is_edit:
                    self.notes.edit(keys.of_row(entry.row.credential))
                self._remove(entry.row.credential)
            for entry in entries:
                self._insert(entry)
            if rewritten:
                self._set_item(_LAST_EDIT, os.urandom(16))
        self._count = count

    def take_in(self, intake: Intake, *, is_update: bool) -> None:
        """Store what backups have brought, in one transaction."""
        last, notes = self.next_position() - 1, self.notes
        with self._changing_passkeys():
            self.keep_reserve()
            for credential in intake.removed:
                self._remove(credential)
            for entry in intake.entries if is_update else ():
                self._remove(entry.row.credential)
                self.sql.query("DELETE FROM passkey WHERE account = ?", entry.row.account)
            for entry in intake.entries:
                self._insert(entry)
            for key, note in intake.notes.items():
                notes.set(key, note)
            if intake.large_blob is not None:
                self._set_item("large blob", intake.large_blob)
            if is_update:
                self._set_item(_LAST_EDIT, os.urandom(16))
            self._set_item("last position", last.to_bytes(8))
            self._cover(intake.covers)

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

    def delete(self, *credentials: bytes) -> None:
        """Delete rows, and note that a twin is to delete them too."""
        self._drop(credentials, for_twins=True)

    def erase(self, *credentials: bytes) -> None:
        """Forget rows and their history, so that a twin and older backups keep theirs."""
        self._drop(credentials, for_twins=False)

    def _drop(self, credentials: Sequence[bytes], *, for_twins: bool) -> None:
        def drop() -> None:
            last = self.next_position() - 1
            with self._changing_passkeys():
                self._set_item("last position", last.to_bytes(8))
                for credential in credentials:
                    (self.notes.delete if for_twins else self.notes.forget)(keys.of_row(credential))
                    self._remove(credential)
                self._set_item(_LAST_EDIT if for_twins else "covers", os.urandom(BACKUP_ID_SIZE))

        try:
            drop()
        except StoreFull:
            with disk.reporting(self._reserve.parent):
                self._reserve.unlink(missing_ok=True)
                disk.sync_directory(self._reserve.parent)  # only then are its blocks free
            drop()
            self.keep_reserve()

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

    def last_edit(self) -> bytes:
        """Return a random value that changes at each edit, deletion and update."""
        return self._item(_LAST_EDIT) or b""

    def covers(self) -> tuple[bytes, list[bytes]]:
        """List the backups whose every version this store holds or has retired, the latest first.

        Before them comes a mark, which changes whenever the store forgets something.
        """
        stored = self._item("covers") or bytes(BACKUP_ID_SIZE)
        ids = [
            stored[at : at + BACKUP_ID_SIZE]
            for at in range(0, len(stored) - BACKUP_ID_SIZE + 1, BACKUP_ID_SIZE)
        ]
        return stored[:BACKUP_ID_SIZE], ids[1:]

    def cover(self, backup_id: bytes, mark: bytes, *, alone: bool) -> None:
        """Add a backup that was taken at this mark. If it is partial, it stands ``alone``."""
        if mark == self.covers()[0]:
            with self.sql.transaction():
                if alone:
                    self._set_item("covers", mark)
                self._cover([backup_id])

    def _cover(self, ids: Sequence[bytes]) -> None:
        mark, known = self.covers()
        self._set_item("covers", b"".join([mark, *[*dict.fromkeys([*ids, *known])][:MOST_COVERED]]))

    def has_twins_blob(self, digest: bytes) -> bool:
        """Tell whether 2.0 has noted that the large-blob array is only a copy of a twin's."""
        return (self._item("twin's blob") or b"")[8:] == digest

    def large_blob(self) -> bytes | None:
        return self._item("large blob")

    def set_large_blob(self, sealed: bytes, dropped: set[bytes], added: set[bytes]) -> None:
        """Store the array, and note the keys of the entries that it has lost and gained."""
        notes = self.notes
        with self.sql.transaction():
            self._set_item("large blob", sealed)
            for key in dropped:
                notes.delete(key)
            for key in filter(notes.has, added):  # it is back, after a deletion
                notes.edit(key)

    def _item(self, name: str) -> bytes | None:
        select = "SELECT CAST(value AS BLOB) FROM item WHERE epoch = ? AND name = ?"
        value: bytes | None = self.sql.value(select, self._epoch, name)
        return value

    def _set_item(self, name: str, value: bytes) -> None:
        self.sql.query("INSERT OR REPLACE INTO item VALUES (?, ?, ?)", self._epoch, name, value)
