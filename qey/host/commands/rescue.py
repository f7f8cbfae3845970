"""Runs ``qey backup`` and ``qey restore`` on a store's directory, as for a card in a reader."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from qey.config import Settings
from qey.errors import QeyError, Slip
from qey.host.backup import opened, saving
from qey.host.backup.restoring import Restore, Restored
from qey.host.backup.saving import Saved
from qey.host.client.entries import patiently
from qey.host.client.person import Person
from qey.host.files.ownership import as_owner_of
from qey.host.otp.backups import has_sealed_accounts
from qey.shared import envelope
from qey.shared.limits import MAX_FILE_NAME_SIZE, normalized
from qey.shared.modes import MODES, Mode
from qey.shared.recovery_code import BackupRecipient
from qey.storage.backups import archive, reprotect, restoring, snapshot  # noqa: F401
from qey.storage.backups.archive import Rescued
from qey.storage.backups.backup import Backup
from qey.storage.backups.cautions import cautions
from qey.storage.backups.ledger import Taken
from qey.storage.backups.snapshot import Contents, Guarded, tally
from qey.storage.errors import StoreError
from qey.storage.history import policy
from qey.storage.medium import disk
from qey.storage.medium.members import KeptRecipient, LastBackup
from qey.storage.medium.vital import BY_PASSPHRASE, VitalFiles
from qey.storage.secrets.protection import read_device_key
from qey.storage.secrets.recovery_codes import rescued_from
from qey.storage.secrets.tpm import open_guard
from qey.storage.store import Store

MIN_PASSPHRASE_LENGTH = 12


def from_directory(settings: Settings, file: Path | None, person: Person) -> Saved:
    """Save all of a store that is intact, under a passphrase that the person chooses."""
    state, device_key = settings.state, read_device_key(settings.device_key)
    snapshot.require_store(state)
    with as_owner_of(state), disk.claim(state):
        taken = snapshot.take(state, device_key)
    contents, damage, stale_files, _ = taken
    if contents.record.empty:
        raise QeyError(f"The store in {state} is empty, so there is nothing to back up.")
    if contents.record.mode.uses_tpm:
        raise QeyError(
            f"The store in {state} opens only with its TPM, so a backup of it would die with the "
            "chip; plug the key in, and run: qey backup"
        )

    passphrase, now = patiently(person, lambda: _new_passphrase(person)), int(time.time())
    data = archive.pack(Rescued(contents, now, partial=any(damage)), passphrase)
    file, copy = saving.write(data, file, contents.record.name, person)
    if not any(damage) and not stale_files:  # a card in trouble is left as it is
        name = file.name.encode(errors="replace")[:MAX_FILE_NAME_SIZE].decode(errors="ignore")
        saved = LastBackup(taken.extent(), BY_PASSPHRASE, (envelope.file_id(data),), name, now)
        with (
            contextlib.suppress(StoreError),
            as_owner_of(state),
            Store.as_found(state, device_key) as store,
        ):
            store.backups.note(Taken(contents.record.epoch, saved.extent, damage), saved)
    return Saved(file, contents.tally(), damage, copy)


def _new_passphrase(person: Person) -> str:
    passphrase = person.ask_new_secret("passphrase")
    if len(normalized(passphrase)) < MIN_PASSPHRASE_LENGTH:
        raise Slip(f"The passphrase needs at least {MIN_PASSPHRASE_LENGTH} characters.")
    return passphrase


class _Target:
    """Stands for the directory that is to be filled."""

    def __init__(self, settings: Settings, tpm: str | None) -> None:
        self.settings = settings
        self.device_key = read_device_key(settings.device_key)
        self._tpm = tpm

    def empty_mode(self) -> str | None:
        """Name the mode of the empty store that is there, if any. Raises if one is in use."""
        vital = VitalFiles(self.settings.state, self.device_key)
        vital.require_empty()
        return vital.record.protect if vital.newest else None

    @contextlib.contextmanager
    def opened(self, mode: Mode) -> Iterator[Store]:
        state, floor = self.settings.state, self.settings.min_pin_length
        if mode.uses_tpm:  # the store's owner may be unable to read the library
            open_guard(VitalFiles(state, self.device_key), self._tpm)
        with (
            as_owner_of(state),
            Store.open(state, mode.name, self.device_key, tpm=self._tpm, pin_floor=floor) as store,
        ):
            yield store


class RestoreToDirectory(Restore):
    """Restores either kind of backup to a store's directory, with no running key."""

    brings_recovery_code = True

    def to_directory(self, settings: Settings, tpm: str | None) -> Restored:
        target = _Target(settings, tpm)
        if all(each.needs_code for each in self._named):
            found = self._open()
            mode, new_pin = self._mode_and_pin(target, found.backup.guarded)
            return self._fill(target, found.backup, mode, new_pin, found.code.recipient())
        rescued = opened.with_passphrase(opened.the_only(self._named), self._person)
        contents, old = rescued.contents, rescued.contents.record.mode
        self._check_clock(contents.record.counter_ceiling, rescued.created)
        if self._choices.new_pin and not old.seals_all:
            mode, new_pin = self._mode_and_pin(target, contents.guarded)
            if new_pin and contents.record.ring.locked:
                contents = self._past_the_old_pin(contents, new_pin)
            backup, kept = (
                rescued._replace(contents=contents).opened(),
                rescued_from(contents.record),
            )
            self.brings_recovery_code = kept is not None
            return self._fill(target, backup, mode, new_pin, kept_recovery=kept)
        self._require_same_mode(old, settings.protect, target.empty_mode())
        self._require_no_weakening(contents.guarded, old, target.device_key is not None)
        return self._copy_card(target, rescued)

    def _mode_and_pin(self, target: "_Target", former: Guarded) -> tuple[Mode, str | None]:
        here = target.empty_mode()
        mode = MODES[target.settings.protect or here or former.mode.name]
        self._require_no_weakening(former, mode, target.device_key is not None)
        return mode, self._new_pin(former, mode, target.settings.min_pin_length)

    def _fill(
        self,
        target: "_Target",
        backup: Backup,
        mode: Mode,
        new_pin: str | None,
        recipient: BackupRecipient | None = None,
        kept_recovery: KeptRecipient | None = None,
    ) -> Restored:
        now, (history, summary, *_) = int(time.time()), backup
        with target.opened(mode) as store:
            store.restorer.restore(
                backup,
                now,
                recipient,
                new_pin,
                keeps=self._keeps(None if recipient else summary),
                kept_recovery=kept_recovery,
            )
            renewed = len(store.pin.ring) > len(history.ring)
        asks_once = mode.seals_all and not policy.value_of(history.items, policy.ALWAYS_UV)
        told = cautions(history, backup.layout())
        return Restored(
            summary.held, now, renewed, asks_once, told, summary.partial, lost=self._lost
        )

    def _copy_card(self, target: "_Target", rescued: Rescued) -> Restored:
        now, record, readable = int(time.time()), rescued.contents.record, rescued.opened()
        self.brings_recovery_code = bool(record.own_recovery or record.file_recovery)
        with target.opened(record.mode) as store:
            store.restorer.restore_card(rescued, now, self._keeps(readable.summary))
            renewed = len(store.pin.ring) > len(record.ring)
        told = cautions(readable.history, readable.layout())
        told = told._replace(has_hotp=told.has_hotp or has_sealed_accounts(rescued))
        asks_once = record.mode.seals_all and not record.always_uv
        held = rescued.contents.tally()
        return Restored(held, now, renewed, asks_once, told, rescued.partial, kept_pin=True)

    def _past_the_old_pin(self, contents: Contents, new_pin: str) -> Contents:
        """Open what is sealed with the old PIN, or else leave that out and keep the rest."""
        if whole := reprotect.unsealed(contents, new_pin):
            return whole
        if old_pin := self._person.ask_optional_secret("old PIN, or nothing if it is forgotten"):
            if whole := reprotect.unsealed(contents, normalized(old_pin)):
                return whole
            raise QeyError("That is not the PIN of this backup; nothing was changed.")
        part = reprotect.open_part(contents)
        sealed = tally(contents.record, [row.rp for row in set(contents.rows) - set(part.rows)])
        self._person.tell(
            f"Warning: without the old PIN, this leaves out {sealed}, and any disk or SSH key "
            "that needs the PIN. The backup still holds them, so keep it."
        )
        return part

    def _require_same_mode(self, old: Mode, asked: str | None, here: str | None) -> None:
        """Refuse another protection, since a passphrase backup keeps its PIN and so its mode."""
        new_pin, no_pin = self._choices.new_pin, self._choices.no_pin
        if old.seals_all and (new_pin or no_pin or asked not in (None, old.name)):
            raise QeyError(
                f'The backup has protect = "{old.name}", so it is sealed under its PIN and keeps '
                f'both; restore it with protect = "{old.name}", and then run: qey pin change'
            )
        if MODES[asked or here or old.name].strength > old.strength:
            raise QeyError(
                f'The backup has protect = "{old.name}", which is weaker than this store; add '
                f'--new-pin to seal it, or set protect = "{old.name}" to restore it as it is.'
            )
        if no_pin:
            raise QeyError(
                "A passphrase backup keeps its PIN, or its lack of one; leave out --no-pin."
            )
