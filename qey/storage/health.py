"""A look at a store that changes nothing and needs neither its lock nor its PIN."""

import contextlib
import sys
from pathlib import Path
from typing import NamedTuple

from qey.storage import database, medium
from qey.storage.database import Database
from qey.storage.errors import StoreDamaged, StoreError
from qey.storage.store import missing_record, open_large_blob, read_device_key
from qey.storage.vital import Keying, VitalFiles


class Health(NamedTuple):
    protect: str
    device_key: bool
    passkeys: int
    damaged_passkeys: int
    problems: list[str]


def examine(directory: Path, device_key: Path | None) -> Health:
    """Raises StoreError for a store that the key could not open."""
    key = read_device_key(device_key)
    with medium.reporting(directory):
        vital = VitalFiles(directory, key)
        if vital.newest is None:
            if (directory / database.NAME).exists():
                raise missing_record(directory)
            raise StoreError(f"There is no store in {directory}; the key makes one when it starts.")
        _, keying, record = vital.newest
        problems = [f"{path} is damaged or stale; restart the key." for path in vital.behind]
        problems += _permission_problems(directory)
        with contextlib.closing(Database(directory, record.epoch, may_create=False)) as source:
            intact = [row is not None for row in source.rows()]
            problems += _database_problems(source, keying, intact.count(False))
    bound = keying.device_key is not None
    return Health(record.protect, bound, intact.count(True), intact.count(False), problems)


def _permission_problems(directory: Path) -> list[str]:
    return [
        f"{path} is open to other users; run chmod go= on it."
        for path in (directory, *directory.iterdir())
        if sys.platform != "win32" and path.stat().st_mode & 0o077
    ]


def _database_problems(source: Database, keying: Keying, damaged: int) -> list[str]:
    problems = []
    if damaged:
        problems.append(
            f"{damaged} damaged {'passkey' if damaged == 1 else 'passkeys'} cannot be used; "
            "register again with the site, or restore a backup."
        )
    if not source.is_sound():
        problems.append("The database is damaged; make a backup and restore it on a new card.")
    try:
        open_large_blob(source, keying)
    except StoreDamaged as error:
        problems.append(str(error))
    return problems
