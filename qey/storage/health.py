"""Examines a store for ``qey doctor``. That needs no PIN, and the key may be running."""

import sys
from collections.abc import Iterator
from pathlib import Path

from qey.shared.advice import after_blocked_pin
from qey.shared.health import Damage, Health
from qey.shared.words import counted
from qey.storage.backups import snapshot
from qey.storage.contents.counter import COUNTER_MAX, MAX_STEP
from qey.storage.errors import RESCUE
from qey.storage.medium import disk
from qey.storage.medium.vital import VitalRecord
from qey.storage.secrets import protection


def examine(directory: Path, device_key: bytes | None) -> Health:
    """Count what a store holds, and list its problems.

    Raises StoreError if the vital record cannot be read, or does not suit the settings.
    """
    contents, damage, stale_files, _ = snapshot.take(directory, device_key)
    record, has_device_key = contents.record, contents.had_device_key
    protection.check(directory, device_key)
    problems = [f"{path} is damaged or stale; restart the key." for path in stale_files]
    problems += (*_damage(damage), *_dead_ends(record), *_card(directory))
    return Health(record.protect, has_device_key, contents.tally(), problems, damage.passkeys)


def _damage(damage: Damage) -> Iterator[str]:
    if count := damage.passkeys:
        yield (
            f"{counted(count, 'passkey, key or account is', 'passkeys, keys or accounts are')} "
            "damaged; an update, as of a spare, brings back what a backup holds."
        )
    if damage.database:
        yield f"The database is damaged; {RESCUE}."
    elif damage.large_blob:
        yield "The large-blob array is damaged; restore a backup to get it back."


def _dead_ends(record: VitalRecord) -> Iterator[str]:
    if record.counter_ceiling > COUNTER_MAX - MAX_STEP:
        yield (
            "The signature counter is used up, so U2F and credentials of Qey 1.2 or before no "
            "longer sign; all else works, so register again at those sites."
        )
    if record.pin_retries == 0:
        blocked = after_blocked_pin(record.mode, always_uv=record.always_uv)
        yield f"{blocked} For that, run: qey pin reset"
    if record.always_uv and not record.has_pin and not record.empty:
        yield "The key always asks for a PIN and has none; set one."


def _card(directory: Path) -> Iterator[str]:
    with disk.reporting(directory), disk.changing(directory):
        if disk.is_read_only(directory):
            yield "The card is read-only, so the key takes no PIN; back it up, and use a new card."
        elif not disk.has_room(directory):
            yield "The card is full, so no passkey can be added; make room on it."
        for path in (directory, *directory.iterdir()):
            found = path.stat()
            if sys.platform != "win32" and found.st_mode & 0o077:
                yield f"{path} is open to other users; run chmod go= on it."
            if found.st_uid != directory.stat().st_uid or found.st_mode & 0o600 != 0o600:
                yield f"The key cannot write {path}; give it to the directory's owner, with u+rw."
