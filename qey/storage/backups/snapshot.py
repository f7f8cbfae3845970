"""Reads all of a store that is intact, however damaged the rest is. It changes nothing."""

import contextlib
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import cbor2

from qey.shared.health import Damage
from qey.shared.kinds import KEYS, RECORDS, Purpose, Tally
from qey.shared.modes import Mode
from qey.storage.contents import labels
from qey.storage.contents.ids import old_key_sites, own_site, record_site
from qey.storage.errors import StoreDamaged, StoreError
from qey.storage.history.items import Item
from qey.storage.medium import database, disk, row, sqlite_file
from qey.storage.medium.database import Database
from qey.storage.medium.members import Extent
from qey.storage.medium.row import Row
from qey.storage.medium.sqlite_file import Image
from qey.storage.medium.vital import NAMES, PowerUpKey, VitalFiles, VitalRecord

_UNKNOWN_EDIT = b"unknown"  # no whole backup has noted that, so a damaged database makes one due


class Guarded(NamedTuple):
    """Describes how the key was protected that a backup was taken from."""

    mode: Mode
    has_device_key: bool
    pin_length: int  # 0 if it had no PIN
    min_pin_length: int


class Serials(NamedTuple):
    """Puts the backups of one key of an earlier release in order, whatever its clock has said."""

    of_backup: int
    of_blobs: int  # that of the first backup with this large-blob array


class Contents(NamedTuple):
    """Holds all that is in a store, free of the power-up secret and so of the device key."""

    record: VitalRecord
    rows: list[Row]
    large_blob: bytes | None
    had_device_key: bool
    notes: Mapping[bytes, Item] = {}  # by the item's key
    labels: Mapping[bytes, bytes] = {}  # by the row's ``credential``

    @property
    def guarded(self) -> Guarded:
        record = self.record
        return Guarded(record.mode, self.had_device_key, record.pin_length, record.min_pin_length)

    def tally(self) -> Tally:
        return tally_rows(self.record, self.rows)


class Snapshot(NamedTuple):
    contents: Contents
    damage: Damage
    stale_files: list[Path]
    last_edit: bytes

    def extent(self) -> Extent:
        record, rows, large_blob = self.contents[:3]
        last = max((each.position for each in rows), default=0)
        state = state_digest(record, len(rows), self.last_edit)
        return Extent(last, blob_digest(large_blob), len(record.ring), state)


def blob_digest(array: bytes | None) -> bytes:
    return b"" if array is None else hashlib.sha256(array).digest()


def state_digest(record: VitalRecord, rows: int, last_edit: bytes) -> bytes:
    """Hash the settings, deletions and renames that a restore would undo.

    ``rows`` counts the rows that are no newer than the backup. The key's protection and its name
    come after the first 16 bytes, which are all that 2.0 has noted.
    """
    settings = record.always_uv, record.min_pin_length, record.long_touch_for_reset
    chosen = [] if record.smart_card is None else [record.smart_card]
    state = cbor2.dumps([*settings, record.min_pin_length_rps, rows, last_edit, *chosen])
    summary = cbor2.dumps([record.protect, record.name])
    return hashlib.sha256(state).digest()[:16] + hashlib.sha256(summary).digest()[:8]


def tally(record: VitalRecord, sites: list[bytes]) -> Tally:
    """Count by kind the rows that have these site indexes. A locked key can do that too."""
    first = record.ring[0].value if record.ring else None
    older = old_key_sites(first) if first else record.key_sites
    keys = {
        purpose.number: sites.count(site) + sites.count(own_site(purpose.rp_id_hash) or b"")
        for purpose, site in zip(KEYS, older, strict=False)
    }
    records = {each.number: sites.count(record_site(each)) for each in RECORDS}
    settings = records.pop(Purpose.SETTING.number)
    keys |= {number: count for number, count in records.items() if count}
    return Tally(len(sites) - settings, keys or None)


def tally_rows(record: VitalRecord, rows: list[Row]) -> Tally:
    """Count rows by kind, without an account's copies from a twin."""
    accounts = record_site(Purpose.OTP)
    return tally(record, [each.rp for each in rows if not (each.aside and each.rp == accounts)])


def require_store(directory: Path) -> None:
    if not any((directory / name).exists() for name in (*NAMES, database.NAME)):
        raise StoreError(f"There is no store in {directory}; the key makes one when it starts.")


def take(directory: Path, device_key: bytes | None) -> Snapshot:
    """Take a snapshot of a directory. SQLite sees only a copy of the database.

    Raises StoreError if even the vital record cannot be read.
    """
    with disk.reporting(directory):
        require_store(directory)
        with disk.changing(directory):
            vital = VitalFiles(directory, device_key)
            image = sqlite_file.read(directory / database.NAME)
    return _of(vital, image)


def take_running(vital: VitalFiles) -> Snapshot:
    """Take a snapshot of the running key, with the vital record that it holds in memory.

    That serves whatever has become of the record's files.
    """
    with disk.reporting(vital.directory):
        return _of(vital, sqlite_file.read(vital.directory / database.NAME))


def _of(vital: VitalFiles, image: Image) -> Snapshot:
    directory, record, power_up_key = vital.directory, vital.record, vital.power_up_key
    try:
        found = _list(directory, image, record, power_up_key)
    except StoreDamaged:
        found = _salvage(image, record.epoch, power_up_key)._replace(
            last_edit=_UNKNOWN_EDIT, labels=image.journal + image.data
        )
    has_device_key = power_up_key.device_key is not None
    held = {each.credential for each in found.rows}
    intact = {key: label for key, label in labels.scan(power_up_key, found.labels) if key in held}
    if found.damage.database:
        record = record._replace(knows_deletions=False)
    contents = Contents(record, found.rows, found.large_blob, has_device_key, found.notes, intact)
    # An OpenPGP key is of no use without its label, which has its public half.
    site = record_site(Purpose.OPENPGP)
    spoilt = sum(each.rp == site and each.credential not in intact for each in found.rows)
    damage = found.damage._replace(passkeys=found.damage.passkeys + spoilt)
    return Snapshot(contents, damage, vital.behind, found.last_edit)


class _Found(NamedTuple):
    rows: list[Row]
    large_blob: bytes | None
    damage: Damage
    last_edit: bytes = b""
    notes: Mapping[bytes, Item] = {}
    labels: bytes = b""  # in which they lie


def _list(directory: Path, image: Image, record: VitalRecord, power_up_key: PowerUpKey) -> _Found:
    if record.empty and not image.data and image.faithful:  # the key will make it
        return _Found([], None, Damage())
    source = Database(directory, record.epoch)
    with contextlib.closing(source.sql):
        source.sql.open_copy(image.data)
        source.sql.require_sound()
        listed, sealed_blob, last_edit = source.rows(), source.large_blob(), source.last_edit()
        notes = list(source.notes)
        more = last_edit, dict(filter(None, notes)), source.labels()
    rows = [each for each in listed if each]
    damage = Damage(not image.faithful or None in notes, listed.count(None))
    try:
        return _Found(rows, power_up_key.open_large_blob(sealed_blob), damage, *more)
    except StoreDamaged:
        return _Found(rows, None, damage._replace(large_blob=True), *more)


def _salvage(image: Image, epoch: int, power_up_key: PowerUpKey) -> _Found:
    """Search the bytes, and keep the newest row of each id and each account.

    No note is kept, since a deletion may have made way for a row that is lost.
    """
    found = (each for data in (image.journal, image.data) for each in row.scan(data))
    at_position = {each.position: each for each in found if each.epoch == epoch}
    of_each_id = {each.credential: each for each in sorted(at_position.values())}
    rows = sorted({each.account: each for each in sorted(of_each_id.values())}.values())
    candidates = list(sqlite_file.large_blobs(image.data, epoch))
    for sealed in candidates:
        with contextlib.suppress(StoreDamaged):
            return _Found(rows, power_up_key.open_large_blob(sealed), Damage(database=True))
    return _Found(rows, None, Damage(database=True, large_blob=bool(candidates)))
