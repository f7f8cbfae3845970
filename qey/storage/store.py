"""The store as the commands see it. Whatever a method changes is on the card when it returns."""

import contextlib
from pathlib import Path
from typing import Self

from qey.shared import modes
from qey.shared.code import CardPart
from qey.shared.limits import PIN_RETRIES, hash_pin
from qey.shared.modes import Mode
from qey.storage import counter, database, health, medium, protection, reprotect, snapshot
from qey.storage.archive import Backup
from qey.storage.backups import Backups
from qey.storage.counter import Counter
from qey.storage.database import Database
from qey.storage.errors import Locked, StoreDamaged, StoreError
from qey.storage.pin import Pin, Unsealed
from qey.storage.policy import Policy
from qey.storage.ring import Ring, Secret
from qey.storage.snapshot import Contents
from qey.storage.vault import Vault
from qey.storage.vital import BY_PASSPHRASE, Keying, Record, VitalFiles, new_epoch


class Store:
    def __init__(
        self,
        directory: Path,
        protect: str | None = None,
        device_key: bytes | None = None,
        *,
        tpm: str | None = None,
        pin_floor: int | None = None,
        rescue: bool = False,
    ) -> None:
        """Open the store, or make one where there is none. ``protect=None`` keeps its mode.

        ``tpm`` is a TCTI string, which is not used unless the mode needs it.
        For a ``rescue``, only the vital record is opened, and nothing is made or mended.
        """
        self.directory = directory
        self.chip: str | None = None  # the name of the TPM, once it has answered
        self.pin_floor = pin_floor  # for when the key next ceases to be empty
        self._tcti = tpm
        self._vault: Vault | None = None
        with contextlib.ExitStack() as opened, medium.reporting(directory):
            if rescue:
                snapshot.require_store(directory)
            opened.enter_context(medium.claim(directory))
            self._vital = VitalFiles(directory, device_key)
            if self._vital.newest is None:
                record = Record.new(protect or modes.DEFAULT.name)._replace(pin_floor=pin_floor)
                self._vital.write(Keying.new(device_key), record)
            self.pin = Pin(self._vital, tpm)
            self.policy = Policy(self._vital, self.pin)
            self.counter = Counter(self._vital)
            self._database = Database(directory, self._record.epoch)
            self.backups = Backups(self._vital, self._database, self.pin, self.large_blob)
            opened.callback(self._database.sql.close)
            if not rescue:
                self._start(protect, device_key)
            self._opened = opened.pop_all()

    def _start(self, protect: str | None, device_key: bytes | None) -> None:
        must_change = protection.must_change(self._vital, protect, device_key)
        try:
            self._database.sql.open(may_create=self.empty)
        except StoreDamaged:
            if not self.empty:
                raise
            raise StoreDamaged(
                f"{self._database.sql.path} is damaged, but the key is empty; delete that file, "
                "or flash the card again (nothing was changed)."
            ) from None
        if must_change:
            self._reprotect(modes.MODES[protect or self.protect], device_key)
        if self.empty and self._record.pin_floor != self.pin_floor:
            self._vital.save(self._record._replace(pin_floor=self.pin_floor))
        self.chip = self.pin.guard(self.mode).start()
        self._tidy()

    def possible_modes(self) -> list[Mode]:
        """It does not look for the chip."""
        return [mode for mode in modes.MODES.values() if self._tcti or not mode.uses_tpm]

    def choose_mode(self, mode: Mode) -> None:
        """For an empty store, whose settings name none. After a TpmError the mode is as it was."""
        self._vital.require_empty()
        chip = self.pin.guard(mode).start()
        self._reprotect(mode, self._vital.keying.device_key)
        self.chip = chip

    def erase_tpm(self) -> None:
        """Clear an empty key's chip, whatever it holds. That needs the owner's clear word."""
        from qey.storage import tpm

        tpm.open_guard(self._vital, self._tcti).erase()

    def _reprotect(self, mode: Mode, device_key: bytes | None) -> None:
        record = self._record._replace(epoch=new_epoch())
        if mode != record.mode:
            record = record._replace(protect=mode.name, always_uv=mode.starts_with_always_uv)
        self._switch(Keying.new(device_key), record)

    def _tidy(self) -> None:
        """Finish what a power cut or damage left undone. A card that refuses can still be read."""
        with contextlib.suppress(StoreError):
            self._vital.settle()
            self._database.sweep()
            if not self.empty:
                self._database.keep_reserve()

    def _switch(self, keying: Keying, record: Record) -> None:
        """Enter another epoch, in one write."""
        before = self._record.epoch
        try:
            self._vital.write(keying, record)
        finally:
            # One file is enough for the switch to have happened, even if the other failed.
            self._database.enter(self._record.epoch)
            if self._record.epoch != before:
                self.lock()
                self.counter.restart()

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _record(self) -> Record:
        return self._vital.record

    @property
    def protect(self) -> str:
        return self._record.protect

    @property
    def mode(self) -> Mode:
        return self._record.mode

    @property
    def epoch(self) -> int:
        """Changes when all that the key holds is replaced."""
        return self._record.epoch

    @property
    def has_device_key(self) -> bool:
        return self._vital.keying.device_key is not None

    @property
    def empty(self) -> bool:
        return self._record.empty

    @property
    def locked(self) -> bool:
        return self.pin.locked

    def lock(self) -> None:
        """Forget a secret that is sealed, as an unplug does."""
        self._vault = None
        self.pin.lock()

    def reset(self) -> None:
        """Return to the empty state. The mode stays, and so does the recovery code."""
        record = Record.new(self.protect, counter.after_reset(self._record.counter_ceiling))
        guard = self.pin.guard(self.mode)
        record = record._replace(
            own_recovery=self._record.own_recovery,
            guard_state=guard.state_after_reset(),
            pin_floor=self.pin_floor,
        )
        self._switch(Keying.new(self._vital.keying.device_key), record)
        guard.start()
        self._clear_database()

    def _clear_database(self) -> None:
        """Of an empty key. One that is in use does not start without a sound database.

        So a key stays empty until this has passed, whatever has failed before.
        """
        self._vital.settle()  # or a record that needs the old rows might yet win
        with contextlib.suppress(StoreError):  # which a full card or a damaged database gives
            self._database.sweep()
            self._database.sql.require_sound()
            return
        self._database.recreate()

    def _prepare_to_write(self) -> None:
        if self.empty:
            self._clear_database()
        self._vital.settle()

    def set_pin(self, new_pin: str) -> None:
        if self.empty:
            self._clear_database()
        self.pin.set(hash_pin(new_pin), len(new_pin))

    # The credentials

    def vault(self) -> Vault:
        """As far as the key is unlocked."""
        if self._vault is None or self._vault.ring is not self.pin.ring:
            old_ids = self._record.has_version_1_ids
            self._vault = Vault(self.pin.ring, self._database, has_version_1_ids=old_ids)
        return self._vault

    def ensure_vault(self) -> Vault:
        """The vault, to write to; its first secret is made at first need. Raises Locked."""
        self._prepare_to_write()
        if self.empty:
            if self.mode.seals_all:  # it has nothing to seal a secret under
                raise Locked
            ring = Ring([Secret.new(needs_pin=False)]).in_mode(self.mode)
            self._vital.save(self._record._replace(ring=ring))
        return self.vault()

    def persistent_token(self) -> bytes | None:
        if not self.pin.is_set or self.locked:
            return None
        return self.vault().persistent_token(self._record.token_nonce)

    # Passkeys and the large-blob array

    def passkey_count(self) -> int:
        return self._database.count()

    def passkey_room(self) -> int:
        room = max(database.CAPACITY - self._database.count(), 0)
        return room if medium.has_room(self.directory) else 0

    def large_blob(self) -> bytes | None:
        return self._vital.keying.open_large_blob(self._database.large_blob())

    def set_large_blob(self, array: bytes) -> None:
        self._prepare_to_write()
        self._database.set_large_blob(self._vital.keying.seal_large_blob(array))

    def examine(self) -> health.Health:
        return health.examine(self.directory, self._vital.keying.device_key)

    # Backups

    @property
    def own_recovery(self) -> CardPart | None:
        return CardPart(*self._record.own_recovery) if self._record.own_recovery else None

    def keep_recovery(self, card: CardPart | None) -> None:
        self._vital.save(self._record._replace(own_recovery=card))

    def restore(
        self, backup: Backup, now: int, opener: bytes = BY_PASSPHRASE, new_pin: str | None = None
    ) -> None:
        """Fill an empty store. The rows do not count until the last write names their epoch.

        With a new PIN, the backup's ring must be in the open, and the store keeps its own mode.
        """
        self._vital.require_empty()
        contents, created = backup
        ceiling = counter.after_restore(contents.record.counter_ceiling, created, now)
        record = self._protected(contents, opener, new_pin)._replace(
            counter_ceiling=max(ceiling, self._record.counter_ceiling),
            database_version=self._record.database_version,
            pin_retries=PIN_RETRIES,
            own_recovery=self._record.own_recovery,
        )
        self._vital.settle()
        self._database.recreate()
        self._database.enter(record.epoch)
        try:
            self._database.put_all(contents.rows)
            if contents.large_blob is not None:
                sealed = self._vital.keying.seal_large_blob(contents.large_blob)
                self._database.set_large_blob(sealed)
            self._vital.commit(record)
            self.lock()
            self.counter.restart()
        finally:
            self._database.enter(self._record.epoch)
            self._tidy()

    def _protected(self, contents: Contents, opener: bytes, new_pin: str | None) -> Record:
        """The backup's record in this store's mode. Its policy stays, so all works as it did."""
        record = contents.extent().noted_in(contents.record, opener)
        record = record._replace(protect=self.protect, pin_floor=self.pin_floor)
        if record.ring.locked:
            assert record.protect == contents.record.protect and new_pin is None
            return record
        ring = record.ring.in_mode(self.mode)
        if reprotect.is_stronger(contents, self.protect, has_device_key=self.has_device_key):
            ring = reprotect.renewed(ring, self.protect, with_pin=new_pin is not None)
        if new_pin is None:
            assert not self.mode.seals_all
            return record._replace(ring=ring)
        pin_hash = hash_pin(new_pin)
        held = Unsealed.of(ring).for_new_pin(pin_hash)
        return self.pin.guarded(record, held, pin_hash, len(new_pin))
