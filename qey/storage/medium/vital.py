"""Keeps in two files the vital record: the secrets and counters without which the key is lost."""

import contextlib
import hashlib
import os
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cbor2

from qey.crypto.symmetric import SEAL_OVERHEAD, KdfParameters, Seal, derive, pad, unpad
from qey.shared.limits import FIRST_KEY_NAME, MIN_PIN_LENGTH, PIN_RETRIES
from qey.shared.modes import MODES, Mode
from qey.storage.errors import StoreDamaged, StoreError, require_known_format
from qey.storage.history.items import Item
from qey.storage.medium import connection, database, disk, members
from qey.storage.medium.members import KeptRecipient, LastBackup
from qey.storage.secrets.ring import Ring

VERSION = 5
NAMES = ("vital.0", "vital.1")
BY_PASSPHRASE = b"passphrase"  # in place of the name of a recovery code

_MAGIC = b"QEYVITAL"
_HEADER = struct.Struct(">8sH?Q32s")  # magic, version, needs a device key, generation, root
_BLOCK = 4096
_CHECKSUM_SIZE = 32
_BODY_SIZE = _BLOCK - _HEADER.size - SEAL_OVERHEAD - _CHECKSUM_SIZE

# The fields that ordinary use rewrites, and on which no listing and no page of the screen depends.
_BOOKKEEPING = (
    *("counter_ceiling", "has_counting_ids", "pin_retries", "guard_state", "announces_lock"),
    *("last_backup", "refreshers", "file_recovery"),
)


class VitalRecord(NamedTuple):
    """Holds all of the key's state that is not in the database. ``members`` encodes it."""

    epoch: int
    protect: str
    counter_ceiling: int = 0
    database_version: int = connection.VERSION
    ring: Ring = Ring()  # without the values that are sealed
    # With a PIN: a master key that the guard has sealed, and the ring sealed under that. Before
    # version 4 a key had one secret, which is its master key until it gets another.
    sealed_secret: bytes | None = None
    stretch: KdfParameters | None = None  # how Argon2id turns the PIN into a key
    sealed_ring: bytes | None = None
    guard_state: bytes = b""  # for a guard that keeps a part of its own off the card
    pin_verifier: bytes | None = None  # in their place, in a "file" store from before version 4
    key_sites: tuple[bytes, ...] = ()  # the site indexes that SSH and age keys had before then
    has_version_1_ids: bool = False
    pin_length: int = 0
    pin_retries: int = PIN_RETRIES
    pin_floor: int | None = None  # the setting "min_pin_length", when the key was last empty
    token_nonce: bytes = b""
    announces_lock: bool = False  # a client has once met a sealed passkey without the PIN
    always_uv: bool = False
    min_pin_length: int = MIN_PIN_LENGTH
    min_pin_length_rps: tuple[bytes, ...] = ()
    force_pin_change: bool = False
    long_touch_for_reset: bool = False
    smart_card: bool | None = None  # None until the owner has chosen, which a real key takes as off
    policy_items: Mapping[bytes, Item] = {}  # the history of these settings: see ``history.policy``
    has_counting_ids: bool = False
    knows_deletions: bool = True  # see ``History``
    name: str = FIRST_KEY_NAME  # empty on a key that 2.0 has restored, which may be a spare
    # See ``RecoveryCodes`` for these three.
    own_recovery: KeptRecipient | None = None  # for a code that came over USB or by the screen
    file_recovery: KeptRecipient | None = None  # a copy of the recovery file, for a rescue
    ended_codes: tuple[bytes, ...] = ()  # the recovery files that are revoked
    last_backup: LastBackup | None = None
    refreshers: tuple[bytes, ...] = ()  # see ``backups.refreshers``
    brought_up_to: tuple[str, int] | None = None  # the key's name and the time of a twin's backup
    allowed_weakening: str = ""  # how the owner has let this key be weaker than a twin

    @classmethod
    def new(cls, protect: str, counter_ceiling: int = 0) -> "VitalRecord":
        return cls(
            new_epoch(), protect, counter_ceiling, always_uv=MODES[protect].starts_with_always_uv
        )

    @classmethod
    def from_plain(cls, stored: dict[Any, Any], version: int, name: object) -> "VitalRecord":
        """Build the record from the stored map of any released version."""
        try:
            if version < VERSION:
                from qey.storage import old_formats

                return cls(**old_formats.vital_fields(stored, version))
            return cls(**members.fields_in(stored))
        except KeyError:
            later = f"{name} is from a later Qey; upgrade Qey (nothing was changed)."
            raise StoreError(later) from None

    @property
    def mode(self) -> Mode:
        return MODES[self.protect]

    @property
    def has_pin(self) -> bool:
        return self.pin_verifier is not None or self.sealed_secret is not None

    @property
    def empty(self) -> bool:
        return not self.ring

    def __repr__(self) -> str:
        return "<vital record>"


def new_epoch() -> int:
    """Draw a random epoch, so that rows from before a reset or a restore never pass as current."""
    return int.from_bytes(os.urandom(8)) >> 1


class PowerUpKey(NamedTuple):
    """Derives the keys that a store can use at power-up, before it has had a PIN."""

    root: bytes
    device_key: bytes | None

    @classmethod
    def new(cls, device_key: bytes | None) -> "PowerUpKey":
        return cls(os.urandom(32), device_key)

    def seal(self, purpose: str) -> Seal:
        power_up_secret = derive(self.root + (self.device_key or b""), "power-up secret")
        return Seal(derive(power_up_secret, purpose))

    @property
    def name(self) -> bytes:
        """Identify the store, so that a key can tell its own backups from its twin's."""
        return derive(self.root, "name", 8)

    def seal_large_blob(self, array: bytes) -> bytes:
        return self.seal("large blob").close(array, b"")

    def open_large_blob(self, sealed: bytes | None) -> bytes | None:
        if sealed is None:
            return None
        array = self.seal("large blob").open(sealed, b"")
        if array is None:
            raise StoreDamaged("The large-blob array is damaged.")
        return array


class Copy(NamedTuple):
    """Holds the content of one of the two files."""

    generation: int
    power_up_key: PowerUpKey
    record: VitalRecord
    version: int = VERSION

    def encode(self) -> bytes:
        has_device_key = self.power_up_key.device_key is not None
        header = _HEADER.pack(
            _MAGIC, VERSION, has_device_key, self.generation, self.power_up_key.root
        )
        fields = cbor2.dumps(members.to_plain(self.record))
        body = pad(fields, _BODY_SIZE + (len(fields) + 1 + _BLOCK - _BODY_SIZE) // _BLOCK * _BLOCK)
        content = header + self.power_up_key.seal("vital record").close(body, header)
        return content + hashlib.sha256(content).digest()


def read_copy(path: Path, device_key: bytes | None) -> Copy | None:
    """Read the copy in a file, or return None if it is missing or damaged.

    The checksum tells damage, which the other copy mends, from a wrong device key or a newer
    format, which must stop the key.
    """
    try:
        data = path.read_bytes()
    except PermissionError:
        raise
    except OSError:
        return None
    content, checksum = data[:-_CHECKSUM_SIZE], data[-_CHECKSUM_SIZE:]
    if len(content) < _HEADER.size or hashlib.sha256(content).digest() != checksum:
        return None
    magic, version, has_device_key, generation, root = _HEADER.unpack_from(content)
    if magic != _MAGIC:
        return None
    require_known_format(version, VERSION, path)
    if has_device_key and device_key is None:
        raise StoreError(f"The store in {path.parent} needs its device key, and none was given.")
    power_up_key = PowerUpKey(root, device_key if has_device_key else None)
    body = power_up_key.seal("vital record").open(content[_HEADER.size :], content[: _HEADER.size])
    if body is None and has_device_key:
        raise StoreError(f"The store in {path.parent} was sealed with another device key.")
    if body is None:
        return None
    record = VitalRecord.from_plain(cbor2.loads(unpad(body)), version, path)
    require_known_format(record.database_version, connection.VERSION, path.with_name(database.NAME))
    return Copy(generation, power_up_key, record, version)


class VitalFiles:
    """Reads and writes the two copies of the vital record.

    Both files hold a change before ``write`` returns, so either alone is enough.
    """

    def __init__(self, directory: Path, device_key: bytes | None) -> None:
        self.directory = directory
        self.changes = 0  # writes that were more than bookkeeping
        copies = {directory / name: read_copy(directory / name, device_key) for name in NAMES}
        self.newest = max(filter(None, copies.values()), key=lambda c: c.generation, default=None)
        self.behind = [path for path, copy in copies.items() if not copy or copy != self.newest]
        self._paths = list(copies)
        # The record is made first, so a database without one is never a first start.
        if self.newest is None and any(p.exists() for p in (*copies, directory / database.NAME)):
            raise StoreDamaged(
                f"Both copies of the vital record in {directory} are damaged or missing; "
                "restore a backup to a new card or directory (nothing was changed)."
            )

    @property
    def record(self) -> VitalRecord:
        assert self.newest is not None
        return self.newest.record

    @property
    def power_up_key(self) -> PowerUpKey:
        assert self.newest is not None
        return self.newest.power_up_key

    @property
    def outdated(self) -> bool:
        return self.newest is not None and self.newest.version < VERSION

    def require_empty(self) -> None:
        if self.newest and not self.record.empty:
            raise StoreError(
                f"The store in {self.directory} is in use, and 'qey backup' saves what it holds; "
                "then reset the key or move the directory aside (nothing was changed)."
            )

    def save(self, record: VitalRecord) -> None:
        self.write(self.power_up_key, record)

    def commit(self, record: VitalRecord) -> None:
        """Save a change that must not both fail and take effect. One file is enough for it."""
        try:
            self.save(record)
        except StoreError:
            if self.record is not record:
                raise

    def settle(self) -> None:
        """Make both files current, and of this version."""
        if self.behind or self.outdated:
            self.save(self.record)

    def write(self, power_up_key: PowerUpKey, record: VitalRecord) -> None:
        """Write the files in turn. One that is not current goes first, so a good one is kept.

        After an error, ``record`` is whichever the next start would find.
        """
        copy = Copy(self.newest.generation + 1 if self.newest else 1, power_up_key, record)
        content = copy.encode()
        if self.newest and _differ_beyond_bookkeeping(self.record, record):
            self.changes += 1
        first, second = sorted(self._paths, key=lambda path: path not in self.behind)
        with disk.reporting(self.directory), disk.changing(self.directory):
            self.behind = [first]
            try:
                _put(first, content)
            except OSError:
                if not self._take_back(first, content):
                    self.newest, self.behind = copy, [second]
                raise
            self.newest, self.behind = copy, [second]
            _put(second, content)
            self.behind = []

    def _take_back(self, path: Path, content: bytes) -> bool:
        """Undo a failed write, which may have reached the file, and tell whether it is gone."""
        with contextlib.suppress(OSError):
            if self.newest:
                _put(path, self.newest.encode())
        with contextlib.suppress(OSError):
            return path.read_bytes() != content
        return True


def _differ_beyond_bookkeeping(old: VitalRecord, new: VitalRecord) -> bool:
    return old != new._replace(**{field: getattr(old, field) for field in _BOOKKEEPING})


def _put(path: Path, content: bytes) -> None:
    if path.exists():
        disk.overwrite(path, content)
    else:
        disk.create(path, content)
