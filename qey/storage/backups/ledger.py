"""Takes a backup of a running key, knows what the last one lacks, and restores one."""

import contextlib
from typing import TYPE_CHECKING

from qey.shared.kinds import Purpose, Unsaved
from qey.shared.limits import PIN_RETRIES
from qey.shared.modes import Mode
from qey.shared.recovery_code import BackupRecipient
from qey.storage.backups import snapshot
from qey.storage.backups.snapshot import Contents, Extent, Snapshot
from qey.storage.contents import counter, labels
from qey.storage.contents.credential import Found
from qey.storage.contents.ids import record_site
from qey.storage.contents.large_blob import LargeBlob
from qey.storage.errors import Locked, StoreError
from qey.storage.medium.database import Entry
from qey.storage.medium.files import Files
from qey.storage.medium.row import Row
from qey.storage.medium.vital import BY_PASSPHRASE, PowerUpKey, Twin, VitalRecord
from qey.storage.secrets import pin
from qey.storage.secrets.pin import NewPin, Pin, Unsealed
from qey.storage.secrets.protection import Protection
from qey.storage.secrets.recovery_codes import RecoveryCodes

if TYPE_CHECKING:  # a sign-in asks only what the last backup holds, and is spared this import
    from qey.storage.backups.archive import Backup


class Backups:
    """Notes the last backup's extent in the record, and compares the store with that when asked.

    So no change has to remember to mark the backup as stale.
    """

    def __init__(
        self,
        files: Files,
        pin: Pin,
        protection: Protection,
        blob: LargeBlob,
        recovery_codes: RecoveryCodes,
    ) -> None:
        self._files = files
        self._vital = files.vital
        self._database = files.database
        self._pin = pin
        self._protection = protection
        self._blob = blob
        self._recovery_codes = recovery_codes

    def take(self, now: int, *, may_write: bool = True) -> tuple["Backup", Snapshot]:
        """Take a backup, with a serial above all that the key has made or taken in.

        That holds whatever the clock says.
        """
        from qey.storage.backups.archive import Backup

        record, taken = self._vital.record, self.export()
        serial = max(record.backup_serial + 1, now)
        blob = snapshot.blob_digest(taken.contents.large_blob)
        own, portable = (
            each.dated(serial, blob)._replace(backup_serial=serial)
            for each in (record, taken.contents.record)
        )
        if may_write:
            with contextlib.suppress(StoreError):  # a card that is failing needs its backup most
                self._vital.save(own)
        return Backup(
            taken.contents._replace(record=portable), now, self._vital.power_up_key.name
        ), taken

    def export(self) -> Snapshot:
        """Take a snapshot that needs no PIN to be restored. Raises Locked."""
        if self._pin.locked or not self._pin.ring:
            raise Locked
        taken = snapshot.take_running(self._vital)
        record = pin.unguarded(taken.contents.record, self._pin.ring)
        return taken._replace(contents=taken.contents._replace(record=record))

    def extent_of(self, taken: Snapshot) -> Extent:
        """Work out how much of the store a snapshot holds.

        The extent stops short of a row that the card has lost and the running key still has.
        """
        extent = taken.extent()
        if not any(taken.damage):
            return extent
        saved = {row.position for row in taken.contents.rows}
        try:
            lacking = {row.position for row in self._database.intact_after(0)} - saved
            last = min({extent.last_position + 1} | lacking) - 1
            return extent._replace(last_position=last, state=self._state(last))
        except StoreError:  # nor can it tell what it holds
            return extent._replace(last_position=0)

    def note(self, extent: Extent, opened_by: bytes) -> None:
        """Note in the record that a backup of this extent has been saved.

        This never migrates a store, whose key may run older software than the computer does.
        """
        record = self._vital.record
        if extent.epoch == record.epoch and not self._vital.outdated:
            self._vital.save(extent.noted_in(record, opened_by))

    def unsaved(self) -> Unsaved:
        """Describe what the last backup lacks.

        No backup holds a damaged row, so none is counted.
        """
        record, position = self._vital.record, self._last_position()
        blob = snapshot.blob_digest(self._blob.read())
        if position is None:
            held = snapshot.tally(record, self._database.sites())
            superseded = record.backed_up_position is not None
            return Unsaved(not record.empty, held, bool(blob), superseded=superseded)
        newer = [row.rp for row in self._database.intact_after(position)]
        return Unsaved(
            secrets=False,
            held=snapshot.tally(record, newer),
            large_blob=blob != record.backed_up_blob,
            newest_secret=len(record.ring) > record.backed_up_secrets,
            changes=self._state(position) != record.backed_up_state
            or record_site(Purpose.SETTING) in newer,
        )

    def hold(self, found: Found, secrets: int) -> bool:
        """Tell whether the last backup holds a credential, and so many secrets of the ring."""
        position = self._last_position()
        if position is None or secrets > self._vital.record.backed_up_secrets:
            return False
        return not found.credential.discoverable or 0 < found.position <= position

    def _last_position(self) -> int | None:
        """Return the position of the last row that was backed up, or None if no backup counts.

        One for another recovery code than the present one does not.
        """
        record, recovery = self._vital.record, self._recovery_codes.current
        if record.backed_up_position is None or record.backed_up_for == BY_PASSPHRASE:
            return record.backed_up_position
        counts = recovery is not None and record.backed_up_for == recovery.name
        return record.backed_up_position if counts else None

    def _state(self, position: int) -> bytes:
        rows = self._database.count_up_to(position)
        return snapshot.state_digest(self._vital.record, rows, self._database.last_rename())

    def restore(
        self,
        backup: "Backup",
        now: int,
        recipient: BackupRecipient | None = None,
        new_pin: str | None = None,
        mode: Mode | None = None,
        *,
        as_spare: bool = False,
    ) -> None:
        """Fill an empty store. The rows do not count until the last write names their epoch.

        ``recipient`` is that of the recovery code which has opened the backup, and becomes the
        store's. With a new PIN, the backup's ring must be in the open.
        """
        from qey.storage.backups import reprotect

        self._vital.require_empty()
        contents, own, mode = backup.contents, self._vital.record, mode or self._protection.mode
        blob = snapshot.blob_digest(contents.large_blob)
        theirs = contents.record.dated(contents.record.backup_serial, blob)
        ceiling = counter.after_restore(theirs.counter_ceiling, backup.created, now)
        record = contents.extent().noted_in(theirs, recipient.name if recipient else BY_PASSPHRASE)
        record = (
            self._recovery_codes.adopted(record, recipient)
            if recipient
            else self._recovery_codes.carried_into(record)
        )
        weaker = reprotect.Weakening.of(contents, mode, self._protection.has_device_key)
        record = record._replace(
            counter_ceiling=max(ceiling, own.counter_ceiling),
            database_version=own.database_version,
            pin_retries=PIN_RETRIES,
            twin=Twin(theirs.backup_serial, weaker.as_stored()),
        )
        twins_blob = (blob, theirs.dated_blob.since) if as_spare else (b"", 0)
        try:
            self._fill(contents, self._protected(contents, record, mode, new_pin), twins_blob)
        finally:
            self._files.tidy()
            if self._vital.record.guard_state or mode != own.mode:
                self._protection.settle_chip()

    def _fill(self, contents: Contents, record: VitalRecord, twins_blob: tuple[bytes, int]) -> None:
        blob = contents.large_blob
        sealed = None if blob is None else self._vital.power_up_key.seal_large_blob(blob)
        self._vital.settle()
        self._database.recreate()
        with self._files.changing_epoch():
            self._database.enter(record.epoch)
            entries = [entry_of(self._vital.power_up_key, row, contents) for row in contents.rows]
            self._database.take_in(entries, contents.edits, sealed, twins_blob)
            self._vital.commit(record)

    def _protected(
        self, contents: Contents, record: VitalRecord, mode: Mode, new_pin: str | None
    ) -> VitalRecord:
        """Put the backup's record in this mode. Its policy stays, so all works as it did."""
        from qey.storage.backups import reprotect

        record = record._replace(
            protect=mode.name, pin_floor=self._protection.pin_floor, guard_state=self._pin.claim()
        )
        if record.ring.locked:
            assert record.protect == contents.record.protect and new_pin is None
            return record
        ring, has_device_key = record.ring.in_mode(mode), self._protection.has_device_key
        if reprotect.is_stronger(contents, mode.name, has_device_key=has_device_key):
            ring = reprotect.renewed(ring, mode.name, with_pin=new_pin is not None)
        if new_pin is None:
            assert not mode.seals_all
            return record._replace(ring=ring)
        new = NewPin.of(new_pin)
        return self._pin.guarded(record, Unsealed.of(ring).for_new_pin(new.hash), new)


def entry_of(power_up_key: PowerUpKey, row: Row, source: Contents) -> Entry:
    """Pair a row with the label that it has in its source, packed for this key."""
    label = source.labels.get(row.credential)
    return Entry(row, label=label and labels.pack(power_up_key, row.credential, label))
