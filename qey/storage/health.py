"""What ``qey doctor`` says of a store. It needs neither the store's lock nor its PIN."""

import sys
from pathlib import Path
from typing import NamedTuple

from qey.storage import snapshot
from qey.storage.errors import RESCUE
from qey.storage.snapshot import Snapshot
from qey.storage.store import read_device_key


class Health(NamedTuple):
    protect: str
    device_key: bool
    passkeys: int
    damaged_passkeys: int
    problems: list[str]


def examine(directory: Path, device_key: Path | None) -> Health:
    """Raises StoreError if the vital record cannot be read."""
    found = snapshot.take(directory, read_device_key(device_key))
    problems = [f"{path} is damaged or stale; restart the key." for path in found.stale_files]
    problems += _damage(found)
    problems += [
        f"{path} is open to other users; run chmod go= on it."
        for path in (directory, *directory.iterdir())
        if sys.platform != "win32" and path.stat().st_mode & 0o077
    ]
    record, rows, _, bound = found.contents
    return Health(record.protect, bound, len(rows), found.damaged_passkeys, problems)


def _damage(found: Snapshot) -> list[str]:
    problems = []
    if count := found.damaged_passkeys:
        problems.append(
            f"{count} damaged {'passkey' if count == 1 else 'passkeys'} cannot be used; "
            "register again with the site, or restore a backup."
        )
    if found.database_damaged:
        problems.append(f"The database is damaged; {RESCUE}.")
    elif found.large_blob_damaged:
        problems.append("The large-blob array is damaged; restore a backup to get it back.")
    return problems
