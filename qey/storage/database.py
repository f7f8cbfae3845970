"""The SQLite file: sealed passkey rows and the sealed large-blob array. Holds no key."""

import contextlib
import itertools
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from qey.storage.errors import (
    FORMAT_VERSION,
    RESCUE,
    StoreDamaged,
    StoreError,
    StoreFull,
    require_known_format,
)
from qey.storage.row import Row

NAME = "passkeys.db"
CAPACITY = 10_000

_SCHEMA = f"""
BEGIN;
CREATE TABLE passkey (
    position INTEGER PRIMARY KEY,
    epoch INTEGER NOT NULL,
    rp BLOB NOT NULL,
    credential BLOB NOT NULL UNIQUE,
    account BLOB NOT NULL UNIQUE,
    cred_protect INTEGER NOT NULL,
    packed BLOB NOT NULL
);
CREATE INDEX passkey_by_site ON passkey (epoch, rp, cred_protect);
CREATE TABLE item (epoch INTEGER, name TEXT, value BLOB NOT NULL, PRIMARY KEY (epoch, name));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Database:
    """Only what belongs to ``epoch`` exists; the rest is waiting to be swept."""

    def __init__(self, directory: Path, epoch: int, *, may_create: bool) -> None:
        self._path = directory / NAME
        self._count: int | None = None
        self._epoch = epoch
        self._connect(may_create)

    def _connect(self, may_create: bool) -> None:
        if not self._path.exists():
            if not may_create:
                raise self._damage("is missing")
            self._path.touch(0o600)  # SQLite gives its journal the same mode
        with self._reporting():
            self._connection = sqlite3.connect(self._path, isolation_level=None)
        try:
            self._prepare(may_create)
        except StoreError:
            self.close()
            raise

    def _prepare(self, may_create: bool) -> None:
        self._connection.text_factory = bytes  # a damaged value may claim to be text
        [(version,)] = self._query("PRAGMA user_version")
        require_known_format(version, self._path)
        self._query("PRAGMA synchronous = EXTRA")
        self._query("PRAGMA secure_delete = ON")
        self._query("PRAGMA cell_size_check = ON")
        if version == 0:
            if not may_create:
                raise self._damage("is empty")
            with self._reporting():
                self._connection.executescript(_SCHEMA)

    def close(self) -> None:
        self._connection.close()

    @property
    def epoch(self) -> int:
        return self._epoch

    def enter(self, epoch: int) -> None:
        self._epoch, self._count = epoch, None

    def sweep(self) -> None:
        """Erase what other epochs left behind."""
        with self._transaction():
            for table in ("passkey", "item"):
                self._query(f"DELETE FROM {table} WHERE epoch < ?1 OR epoch > ?1", self._epoch)

    def recreate(self) -> None:
        """Start again from nothing, which only an empty key may do."""
        self.close()
        self._path.unlink()
        self._connect(may_create=True)

    # Passkeys

    def count(self) -> int:
        if self._count is None:
            self._count = self._value("SELECT count(*) FROM passkey WHERE epoch = ?", self._epoch)
        return self._count

    def next_position(self) -> int:
        last: int | None = self._value("SELECT max(position) FROM passkey")
        return (last or 0) + 1

    def positions(self, rp: bytes, max_cred_protect: int) -> list[int]:
        select = "SELECT position FROM passkey WHERE epoch = ? AND rp = ? AND cred_protect <= ?"
        rows = self._query(select, self._epoch, rp, max_cred_protect)
        return sorted((position for (position,) in rows), reverse=True)

    def positions_by_site(self) -> list[list[int]]:
        select = "SELECT rp, position FROM passkey WHERE epoch = ? ORDER BY rp"
        sites = itertools.groupby(self._query(select, self._epoch), lambda row: row[0])
        return [[position for _, position in rows] for _, rows in sites]

    def rows(self) -> list[Row | None]:
        """Every row, oldest first, with None for each damaged one."""
        return [self.row_at(each) for each in sorted(itertools.chain(*self.positions_by_site()))]

    def row_at(self, position: int) -> Row | None:
        return self._row("position", position)

    def row_for(self, credential: bytes) -> Row | None:
        return self._row("credential", credential)

    def _row(self, column: str, value: object) -> Row | None:
        """None for a damaged row too. Raises StoreDamaged if SQLite cannot even look."""
        found = self._query(f"SELECT * FROM passkey WHERE {column} = ?", value)
        row = Row.unpack(found[0][-1]) if found else None
        return row if row and row[:-1] == found[0][:-1] and row.epoch == self._epoch else None

    def put(self, row: Row) -> None:
        """Store a row, in place of any for the same account."""
        replaces = self._value("SELECT count(*) FROM passkey WHERE account = ?", row.account)
        count = self.count() + 1 - replaces
        if count > CAPACITY:
            raise StoreFull(f"The key holds {CAPACITY:,} passkeys, which is all it can.")
        self.put_all([row])
        self._count = count

    def put_all(self, rows: Iterable[Row]) -> None:
        with self._changing_passkeys():
            for row in rows:
                self._query("DELETE FROM passkey WHERE account = ?", row.account)
                self._query("INSERT INTO passkey VALUES (?,?,?,?,?,?,?)", *row[:-1], row.pack())
                # A damaged index can take a row without complaint, and never find it again.
                if self.row_for(row.credential) != row:
                    raise self._damage("is damaged")

    def delete(self, credential: bytes) -> None:
        with self._changing_passkeys():
            self._query("DELETE FROM passkey WHERE credential = ?", credential)

    @contextlib.contextmanager
    def _changing_passkeys(self) -> Iterator[None]:
        self._count = None
        with self._transaction():
            yield
            self._set_item("revision", os.urandom(16))

    # Single items

    def revision(self) -> bytes:
        """Changes whenever a passkey does."""
        return self._item("revision") or b""

    def large_blob(self) -> bytes | None:
        return self._item("large blob")

    def set_large_blob(self, sealed: bytes) -> None:
        with self._transaction():
            self._set_item("large blob", sealed)

    def _item(self, name: str) -> bytes | None:
        select = "SELECT CAST(value AS BLOB) FROM item WHERE epoch = ? AND name = ?"
        value: bytes | None = self._value(select, self._epoch, name)
        return value

    def _set_item(self, name: str, value: bytes) -> None:
        self._query("INSERT OR REPLACE INTO item VALUES (?, ?, ?)", self._epoch, name, value)

    # SQLite

    def is_sound(self) -> bool:
        try:
            return self._query("PRAGMA integrity_check") == [(b"ok",)]
        except StoreDamaged:
            return False

    def _value(self, statement: str, *parameters: object) -> Any:
        rows = self._query(statement, *parameters)
        return rows[0][0] if rows else None

    def _query(self, statement: str, *parameters: object) -> Sequence[tuple[Any, ...]]:
        with self._reporting():
            return self._connection.execute(statement, parameters).fetchall()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._reporting(), self._connection:
            self._connection.execute("BEGIN")
            yield

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite may quote a damaged schema
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self._damage("is damaged") from None
            kind = StoreFull if code == sqlite3.SQLITE_FULL else StoreError
            raise kind(f"{self._path} cannot be used: {error}.") from None

    def _damage(self, state: str) -> StoreDamaged:
        return StoreDamaged(f"{self._path} {state}; {RESCUE} (nothing was changed).")
