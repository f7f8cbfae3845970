"""Connects to SQLite under one rule: nothing is written to a file that is not known to be sound."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qey.storage.errors import RESCUE, StoreDamaged, StoreError, StoreFull
from qey.storage.medium import disk, sqlite_file

VERSION = 1

_SCHEMA = (
    """CREATE TABLE passkey (
    position INTEGER PRIMARY KEY,
    epoch INTEGER NOT NULL,
    rp BLOB NOT NULL,
    credential BLOB NOT NULL UNIQUE,
    account BLOB NOT NULL UNIQUE,
    cred_protect INTEGER NOT NULL,
    packed BLOB NOT NULL
)""",
    "CREATE INDEX passkey_by_site ON passkey (epoch, rp, cred_protect)",
    "CREATE TABLE item (epoch INTEGER, name TEXT, value BLOB NOT NULL, PRIMARY KEY (epoch, name))",
)

# The parts of the file's header that never change, by offset: the magic, the page size and the
# journal mode; the schema's format; and no vacuum, UTF-8 and ``user_version``.
_HEADER = {
    0: b"SQLite format 3\0" + sqlite_file.PAGE_SIZE.to_bytes(2) + bytes([1, 1, 0, 64, 32, 32]),
    44: (4).to_bytes(4),
    52: bytes(4) + (1).to_bytes(4) + VERSION.to_bytes(4) + bytes(4),
}
_HEADER_SIZE = 100
_WHOLE_FILE_KIB = 32 * 1024
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Connection:
    """Runs queries, and turns SQLite's errors into the store's.

    Until it is opened, it refuses everything as damaged.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sqlite: sqlite3.Connection | None = None
        self._verdict: tuple[int, bool] | None = None  # for one ``data_version``

    def open(self, *, may_create: bool) -> None:
        if not self.path.exists():
            if not may_create:
                raise self._damage("is missing")
            self.path.touch(0o600)  # SQLite gives its journal the same mode
        if sqlite_file.journal_of(self.path).exists():
            # SQLite would apply even a damaged journal, and then delete it.
            data, _, faithful = sqlite_file.read(self.path)
            if not faithful:
                raise self._damage("is damaged")
            if data or not may_create:
                with contextlib.closing(Connection(self.path)) as trial:
                    trial.open_copy(data)
                    trial.require_sound()
        else:
            data, _ = disk.read_what_is_left(self.path, _HEADER_SIZE)
        if data or not may_create:
            self._check_header(data)
        with self._connecting(self.path):
            self.query("PRAGMA synchronous = EXTRA")
            self.query("PRAGMA secure_delete = ON")
            if not data:
                self._create()

    def open_copy(self, data: bytes) -> None:
        """Open the file's bytes in memory."""
        self._check_header(data)
        with self._connecting(":memory:") as sqlite:
            sqlite.deserialize(data)

    def close(self) -> None:
        if self._sqlite:
            self._sqlite.close()
        self._sqlite = self._verdict = None

    @contextlib.contextmanager
    def _connecting(self, where: Path | str) -> Iterator[sqlite3.Connection]:
        try:
            with self._reporting():
                self._sqlite = sqlite3.connect(where, isolation_level=None)
                self._sqlite.text_factory = bytes  # a damaged value may claim to be text
                yield self._sqlite
            self.query("PRAGMA cell_size_check = ON")
            schema = self.query("SELECT sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid")
            if schema != [(statement.encode(),) for statement in _SCHEMA]:
                raise self._damage("is damaged")
        except StoreError:
            self.close()
            raise

    def _create(self) -> None:
        self.query(f"PRAGMA page_size = {sqlite_file.PAGE_SIZE}")
        with self._changing():
            for statement in (*_SCHEMA, f"PRAGMA user_version = {VERSION}"):
                self.query(statement)

    def _check_header(self, data: bytes) -> None:
        """Raise StoreDamaged unless the fixed parts of the file's header are as Qey writes them.

        The vital record names the version under a checksum, so any other version here is damage.
        """
        if not data:
            raise self._damage("is empty")
        if not all(data.startswith(part, offset) for offset, part in _HEADER.items()):
            raise self._damage("is damaged")

    def is_sound(self) -> bool:
        """Check the whole file once, and keep its pages in memory.

        So every later write starts from pages that were checked, whatever happens to the card.
        SQLite drops them only after an error, or when ``data_version`` changes.
        """
        try:
            [(version,)] = self.query("PRAGMA data_version")
            if self._verdict is None or self._verdict[0] != version:
                self.query(f"PRAGMA cache_size = -{_WHOLE_FILE_KIB}")
                self._verdict = (version, self.query("PRAGMA integrity_check(1)") == [(b"ok",)])
        except StoreDamaged:
            return False
        return self._verdict[1]

    def require_sound(self) -> None:
        if not self.is_sound():
            raise self._damage("is damaged")

    def require_open(self) -> sqlite3.Connection:
        if self._sqlite is None:
            raise self._damage("is not in use")
        return self._sqlite

    def query(self, statement: str, *parameters: object) -> Sequence[tuple[Any, ...]]:
        sqlite = self.require_open()
        with self._reporting():
            return sqlite.execute(statement, parameters).fetchall()

    def value(self, statement: str, *parameters: object) -> Any:
        rows = self.query(statement, *parameters)
        return rows[0][0] if rows else None

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.require_sound()
        with self._changing():
            yield

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        assert self._sqlite is not None
        directory = self.path.parent
        with disk.reporting(directory), disk.changing(directory):  # noqa: SIM117
            with self._reporting(), self._sqlite:
                self._sqlite.execute("BEGIN")
                yield
                self._commit(self._sqlite)

    def _commit(self, sqlite: sqlite3.Connection) -> None:
        """Commit, and repeat the last sync if that fails, since the change holds by then."""
        try:
            sqlite.commit()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_IOERR_DIR_FSYNC:
                raise
            self._verdict = None
            disk.sync_directory(self.path.parent)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite may quote a damaged schema
            self._verdict = None
            result = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
            if result & 0xFF in _DAMAGE or result == sqlite3.SQLITE_IOERR_READ:
                raise self._damage("is damaged") from None
            kind = StoreFull if result == sqlite3.SQLITE_FULL else StoreError
            raise kind(f"{self.path} cannot be used: {error}.") from None

    def _damage(self, state: str) -> StoreDamaged:
        return StoreDamaged(f"{self.path} {state}; {RESCUE} (nothing was changed).")
