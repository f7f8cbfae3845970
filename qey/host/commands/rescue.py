"""Runs ``qey backup`` and ``qey restore`` on a store's directory, as for a card in a reader."""

import contextlib
import time
from pathlib import Path

from qey.config import Settings
from qey.errors import QeyError, Slip
from qey.host.backup import folder
from qey.host.backup.restoring import Restore, Restored, asks_once
from qey.host.backup.saving import Saved
from qey.host.client.entries import patiently
from qey.host.client.person import Person
from qey.host.files import new_file
from qey.host.files.ownership import as_owner_of
from qey.host.otp.backups import backup_may_have_hotp
from qey.shared.limits import normalized
from qey.shared.modes import MODES, Mode
from qey.storage.backups import archive, reprotect, snapshot
from qey.storage.backups.snapshot import Contents, tally
from qey.storage.errors import StoreError
from qey.storage.medium import disk
from qey.storage.medium.vital import BY_PASSPHRASE, VitalFiles
from qey.storage.secrets.protection import read_device_key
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

    file = file or folder.new_file()
    passphrase = patiently(person, lambda: _new_passphrase(person))
    new_file.write(file, archive.pack(archive.Backup(contents, int(time.time())), passphrase))
    if not any(damage) and not stale_files:  # a card in trouble is left as it is
        with (
            contextlib.suppress(StoreError),
            as_owner_of(state),
            Store.as_found(state, device_key) as store,
        ):
            store.backups.note(taken.extent(), BY_PASSPHRASE)
    return Saved(file, contents.tally(), damage)


def _new_passphrase(person: Person) -> str:
    passphrase = person.ask_new_secret("passphrase")
    if len(normalized(passphrase)) < MIN_PASSPHRASE_LENGTH:
        raise Slip(f"The passphrase needs at least {MIN_PASSPHRASE_LENGTH} characters.")
    return passphrase


class RestoreToDirectory(Restore):
    """Restores either kind of backup to a store's directory, with no running key."""

    def to_directory(self, settings: Settings, tpm: str | None) -> Restored:
        state, device_key = settings.state, read_device_key(settings.device_key)
        backup, recovery_code = self._unlock()
        contents = backup.contents
        vital = VitalFiles(state, device_key)
        vital.require_empty()
        old, here = contents.record.mode, vital.record.protect if vital.newest else None

        new_pin, floor = None, settings.min_pin_length
        if recovery_code or (self._choices.new_pin and not old.seals_all):
            protect = settings.protect or here or old.name
            self._require_no_weakening(contents, protect, device_key is not None)
            new_pin = self._new_pin(contents, protect, floor)
            if new_pin and contents.record.ring.locked:
                contents = self._past_the_old_pin(contents, new_pin)
        else:
            protect = old.name
            self._require_same_mode(old, settings.protect, here)
            self._require_no_weakening(contents, protect, device_key is not None)
        now, card = int(time.time()), recovery_code.recipient() if recovery_code else None
        if MODES[protect].uses_tpm:
            open_guard(vital, tpm)  # the store's owner may be unable to read the library
        with (
            as_owner_of(state),
            Store.open(state, protect, device_key, tpm=tpm, pin_floor=floor) as store,
        ):
            store.backups.restore(backup._replace(contents=contents), now, card, new_pin)
            renewed = len(store.credentials.vault().ring) > len(contents.record.ring)
        kept_pin = not (recovery_code or self._choices.new_pin)
        return Restored(
            contents.tally(),
            now,
            renewed,
            asks_once(contents, protect),
            contents.record.has_counting_ids,
            backup_may_have_hotp(contents),
            kept_pin,
        )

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
