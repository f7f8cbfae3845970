"""Reading all of a store that is intact, however damaged the rest is. Changes nothing."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from qey.storage import database, medium
from qey.storage.database import Database
from qey.storage.errors import StoreDamaged, StoreError
from qey.storage.row import Row, salvage
from qey.storage.vital import NAMES, Copy, Record, VitalFiles


class Contents(NamedTuple):
    """All that a store holds, free of the power-up secret and so of the device key."""

    record: Record
    rows: list[Row]
    large_blob: bytes | None
    had_device_key: bool


class Snapshot(NamedTuple):
    contents: Contents
    stale_files: list[Path]
    database_damaged: bool
    damaged_passkeys: int
    large_blob_damaged: bool


def require_store(directory: Path) -> None:
    if not any((directory / name).exists() for name in (*NAMES, database.NAME)):
        raise StoreError(f"There is no store in {directory}; the key makes one when it starts.")


def take(directory: Path, device_key: bytes | None) -> Snapshot:
    """Raises StoreError if even the vital record cannot be read."""
    with medium.reporting(directory):
        require_store(directory)
        vital = VitalFiles(directory, device_key)
        assert vital.newest is not None
        _, keying, record = vital.newest
        listed, large_blob, large_blob_damaged = _read_database(directory, vital.newest)
        if listed is not None:
            rows = [row for row in listed if row]
        else:
            path = directory / database.NAME
            rows = salvage(path.read_bytes() if path.exists() else b"", record.epoch)
    return Snapshot(
        Contents(record, rows, large_blob, had_device_key=keying.device_key is not None),
        stale_files=vital.behind,
        database_damaged=listed is None,
        damaged_passkeys=(listed or []).count(None),
        large_blob_damaged=large_blob_damaged,
    )


def _read_database(
    directory: Path, vital: Copy
) -> tuple[list[Row | None] | None, bytes | None, bool]:
    """The rows, unless the file is unsound; the large-blob array; and whether that is damaged."""
    rows, large_blob, large_blob_damaged = None, None, True
    with (
        contextlib.suppress(StoreDamaged),
        contextlib.closing(Database(directory, vital.record.epoch, may_create=False)) as source,
    ):
        if source.is_sound():
            rows = source.rows()
        large_blob, large_blob_damaged = vital.keying.open_large_blob(source.large_blob()), False
    return rows, large_blob, large_blob_damaged
