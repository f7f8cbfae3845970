"""Presents the store to the commands. Whatever a method changes is on the card when it returns."""

import contextlib
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Self

from qey.crypto.symmetric import derive
from qey.shared import modes
from qey.shared.kinds import Purpose
from qey.shared.modes import Mode
from qey.shared.recovery_code import BackupRecipient
from qey.storage.backups import snapshot
from qey.storage.backups.ledger import Backups
from qey.storage.contents import counter
from qey.storage.contents.counter import Counter
from qey.storage.contents.credentials import Credentials
from qey.storage.contents.large_blob import LargeBlob
from qey.storage.errors import TpmError
from qey.storage.medium import disk
from qey.storage.medium.database import Entry
from qey.storage.medium.files import Files
from qey.storage.medium.vital import PowerUpKey, VitalFiles, VitalRecord
from qey.storage.secrets import protection
from qey.storage.secrets.pin import Pin
from qey.storage.secrets.policy import Policy
from qey.storage.secrets.protection import Protection
from qey.storage.secrets.recovery_codes import RecoveryCodes

if TYPE_CHECKING:  # a key that is used only for FIDO is spared these imports
    from qey.shared.health import Health
    from qey.storage.backups.restoring import Restorer
    from qey.storage.backups.twins import Twins
    from qey.storage.contents.records import Records


class Store:
    """Holds a directory for one process, and offers an object for each job on its ``Files``.

    There are three ways in. ``as_found`` makes and mends nothing, which is enough to check a PIN
    and take a backup from a damaged card. ``prepared`` is quick, and needs ``start`` before use.
    ``open`` does both.
    """

    def __init__(self, files: Files, tcti: str | None, claim: contextlib.ExitStack) -> None:
        self._files = files
        self._claim = claim
        self.pin = Pin(files, tcti)
        self.policy = Policy(files, self.pin)
        self.counter = Counter(files.vital)
        self.protection = Protection(files, self.pin, tcti)
        self.credentials = Credentials(files, self.pin)
        self.large_blob = LargeBlob(files)
        self.recovery_codes = RecoveryCodes(files.vital, lambda: self.pin.ring)
        self.backups = Backups(files, self.pin, self.large_blob, self.recovery_codes)
        files.on_new_epoch += [self.pin.lock, self.counter.restart]

    @classmethod
    def as_found(
        cls, directory: Path, device_key: bytes | None = None, *, tpm: str | None = None
    ) -> Self:
        """Open an existing store, and make and mend nothing.

        ``tpm`` is a TCTI string, which is not used unless the mode needs it.
        """
        with disk.reporting(directory):
            snapshot.require_store(directory)
        return cls._claimed(directory, device_key, tpm, VitalRecord.new(modes.DEFAULT.name))

    @classmethod
    def prepared(
        cls,
        directory: Path,
        protect: str | None = None,
        device_key: bytes | None = None,
        *,
        tpm: str | None = None,
        pin_floor: int | None = None,
    ) -> Self:
        """Open a store, or make one where there is none, and leave the slow steps to ``start``.

        ``protect`` chooses the mode of an empty store.
        """
        new = VitalRecord.new(protect or modes.DEFAULT.name)._replace(pin_floor=pin_floor)
        with contextlib.ExitStack() as opened, disk.reporting(directory):
            store = cls._claimed(directory, device_key, tpm, new)
            opened.callback(store.close)
            vital = store._files.vital
            must_change = protection.must_change(vital, protect, device_key)
            store._files.open_database()
            if must_change:
                store.protection.change(modes.MODES[protect or vital.record.protect], device_key)
            store.protection.pin_floor = pin_floor
            store.protection.chosen = modes.MODES[protect] if protect else None
            if store.empty and vital.record.pin_floor != pin_floor:
                vital.save(vital.record._replace(pin_floor=pin_floor))
            opened.pop_all()
        return store

    @classmethod
    def open(
        cls,
        directory: Path,
        protect: str | None = None,
        device_key: bytes | None = None,
        *,
        tpm: str | None = None,
        pin_floor: int | None = None,
    ) -> Self:
        with contextlib.ExitStack() as opened:
            store = cls.prepared(directory, protect, device_key, tpm=tpm, pin_floor=pin_floor)
            opened.enter_context(store).start()
            opened.pop_all()
        return store

    @classmethod
    def _claimed(
        cls, directory: Path, device_key: bytes | None, tcti: str | None, if_none: VitalRecord
    ) -> Self:
        with contextlib.ExitStack() as claim, disk.reporting(directory):
            claim.enter_context(disk.claim(directory))
            vital = VitalFiles(directory, device_key)
            if vital.newest is None:
                vital.write(PowerUpKey.new(device_key), if_none)
            files = Files(directory, vital)
            claim.callback(files.database.sql.close)
            return cls(files, tcti, claim.pop_all())

    def start(self) -> None:
        """Reach the TPM, if the mode has one, and finish what a power cut has left undone."""
        with disk.reporting(self._files.directory):
            self.protection.start()
            self._files.tidy()
            self.recovery_codes.start()

    def close(self) -> None:
        self._claim.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def changes(self) -> int:
        """Count the events that can make what was read from the store out of date.

        Those are a write of a row or a setting, a lock, an unlock and a wrong PIN. Bookkeeping does
        not count, so one program's sign-in or backup leaves another's listing valid.
        """
        return self._files.vital.changes + self._files.database.changes + self.pin.changes

    @property
    def empty(self) -> bool:
        return self._files.vital.record.empty

    @property
    def needs_pin(self) -> bool:
        """Tell whether the store needs a PIN before it can take anything new.

        It does if it is locked, or if it is to seal everything and has no PIN yet.
        """
        return self.pin.locked or (self.empty and self.protection.mode.seals_all)

    @functools.cached_property
    def twins(self) -> "Twins":
        from qey.storage.backups.twins import Twins

        return Twins(self._files, self.pin, self.recovery_codes, self.counter, self.backups)

    @functools.cached_property
    def restorer(self) -> "Restorer":
        from qey.storage.backups.restoring import Restorer

        return Restorer(self._files, self.pin, self.protection, self.recovery_codes)

    def records(self, purpose: Purpose) -> "Records":
        from qey.storage.contents.records import Records

        return Records(self._files, self.credentials, purpose)

    def write(self, entries: list[Entry]) -> None:
        """Store what ``Records`` of several purposes have prepared, all or none."""
        self._files.database.put(entries)

    def erase(self, *records: bytes) -> None:
        """Erase these rows, all or none. Like a reset, it takes no PIN and spares a twin."""
        if records:
            self._files.prepare_to_write()
            self._files.database.erase(*records)

    @property
    def name(self) -> str:
        """Return what the owner calls this key, such as "main" or "spare"."""
        return self._files.vital.record.name or self.writer[:2].hex()

    def rename(self, name: str) -> None:
        self._files.vital.save(self._files.vital.record._replace(name=name))

    @property
    def brought_up_to(self) -> tuple[str, int] | None:
        """Give the key's name and the time of the last backup that this key has taken in."""
        return self._files.vital.record.brought_up_to

    @property
    def writer(self) -> bytes:
        """Identify this store in its backups. Unlike the serial, that differs between twins."""
        return self._files.vital.power_up_key.name

    @property
    def identity(self) -> bytes:
        """Tell this key from every other, its twins too. A reset or a restore renews it."""
        return derive(self.writer + self.epoch.to_bytes(8), "identity", 16)

    @property
    def serial(self) -> bytes:
        """Return the serial number, which a twin and a restored key share.

        A locked key knows it. An empty one gives zeros.
        """
        ring = self._files.vital.record.ring
        return derive(ring[0].probe_key, "serial", 8) if ring else bytes(8)

    @property
    def epoch(self) -> int:
        """Return the random number that changes at each reset."""
        return self._files.vital.record.epoch

    def set_up(self, mode: Mode, pin: str, recipient: BackupRecipient) -> None:
        """Give an empty store its mode, its PIN and its recovery code, in one write."""
        vital = self._files.vital
        vital.require_empty()
        self.protection.move(mode, pin, record=self.recovery_codes.adopted(vital.record, recipient))

    def reset(self) -> None:
        """Return to the empty state, with no recovery code. The mode stays, unless one is set."""
        vital, protection = self._files.vital, self.protection
        record = VitalRecord.new(
            vital.record.protect, counter.after_reset(vital.record.counter_ceiling)
        )
        record = record._replace(guard_state=self.pin.claim(), pin_floor=protection.pin_floor)
        self._files.switch(
            PowerUpKey.new(vital.power_up_key.device_key), self.recovery_codes.without_any(record)
        )
        self.pin.guard(protection.mode).start()
        self._files.clear_database_if_empty()
        self._files.mark_smart_card()
        with contextlib.suppress(TpmError):  # which the next start will tell of
            if protection.chosen:
                protection.choose(protection.chosen)

    def examine(self) -> "Health":
        from qey.storage import health

        return health.examine(self._files.directory, self._files.vital.power_up_key.device_key)
