"""Fills an empty store, from a recovery backup or from a rescued card."""

from collections.abc import Sequence

from qey.shared.changes import Keeps
from qey.shared.kinds import IN_SLOTS, KEYS, Purpose
from qey.shared.limits import PIN_RETRIES
from qey.shared.modes import Mode
from qey.shared.recovery_code import BackupRecipient
from qey.storage.backups import reprotect, snapshot
from qey.storage.backups.archive import Rescued
from qey.storage.backups.backup import Backup
from qey.storage.backups.snapshot import Guarded
from qey.storage.backups.writing import Writer
from qey.storage.contents import counter, labels
from qey.storage.contents.ids import own_site, record_site
from qey.storage.history import keys, policy
from qey.storage.medium.database import Entry, Intake
from qey.storage.medium.files import Files
from qey.storage.medium.members import Extent, KeptRecipient, LastBackup
from qey.storage.medium.notes import UNEDITED
from qey.storage.medium.vital import BY_PASSPHRASE, VitalRecord
from qey.storage.secrets.pin import NewPin, Pin, Unsealed
from qey.storage.secrets.protection import Protection
from qey.storage.secrets.recovery_codes import RecoveryCodes


class Restorer:
    """Fills an empty store. The rows do not count until the last write names their epoch."""

    def __init__(
        self, files: Files, pin: Pin, protection: Protection, recovery_codes: RecoveryCodes
    ) -> None:
        self._files = files
        self._vital = files.vital
        self._pin = pin
        self._protection = protection
        self._recovery_codes = recovery_codes

    def restore(
        self,
        backup: Backup,
        now: int,
        recipient: BackupRecipient | None = None,
        new_pin: str | None = None,
        mode: Mode | None = None,
        *,
        name: str = "",
        keeps: Keeps = Keeps.NOTHING,
        kept_recovery: KeptRecipient | None = None,
    ) -> None:
        """Restore a backup whose ring is open. The key takes its name, unless it gets another.

        ``recipient`` is that of the recovery code which has opened the backup, and becomes the
        store's. Without a recipient, a rescued card brings its own as ``kept_recovery``.
        """
        self._vital.require_empty()
        history, summary, mode = backup.history, backup.summary, mode or self._protection.mode
        record = policy.applied(VitalRecord.new(mode.name), history.items)._replace(
            ring=history.ring,
            counter_ceiling=history.counter_ceiling,
            has_counting_ids=history.has_counting_ids,
            has_version_1_ids=history.has_version_1_ids,
            knows_deletions=history.knows_deletions,
            announces_lock=backup.announces_lock,
            name=name or summary.key_name,
            brought_up_to=(summary.key_name, summary.created) if name else None,
        )
        covers = [*backup.ids, *summary.covers]
        writer = Writer(self._vital.power_up_key, record.epoch, next_position=1)
        intake = writer.intake(history, backup.layout(), covers, new_blobs_first=False)
        if recipient:
            record = self._recovery_codes.adopted(record, recipient)
        else:
            record = self._recovery_codes.carried_into(record._replace(own_recovery=kept_recovery))
        if recipient and len(backup.ids) == 1:  # or no one file holds all of it
            then = record._replace(protect=summary.mode.name, name=summary.key_name)
            noted = self._noted(then, intake, recipient.name, backup.ids, summary.created)
            record = record._replace(last_backup=noted)
        self._fill(record, _keeping(intake, keeps), backup.guarded, summary.created, now, new_pin)

    def restore_card(self, rescued: Rescued, now: int, keeps: Keeps = Keeps.NOTHING) -> None:
        """Put a rescued card's contents on this one as they are, under the PIN that they had."""
        self._vital.require_empty()
        contents, power_up_key = rescued.contents, self._vital.power_up_key
        entries = []
        for row in contents.rows:
            label = contents.labels.get(row.credential)
            entries.append(
                Entry(row, label=label and labels.pack(power_up_key, row.credential, label))
            )
        blob = contents.large_blob and power_up_key.seal_large_blob(contents.large_blob)
        intake = Intake(entries, [], contents.notes, blob, [])
        record = self._recovery_codes.carried_into(contents.record)._replace(refreshers=())
        noted = self._noted(record, intake, BY_PASSPHRASE, (rescued.id,), rescued.created)
        record = record._replace(last_backup=noted)
        self._fill(record, _keeping(intake, keeps), contents.guarded, rescued.created, now, None)

    def _noted(
        self, record: VitalRecord, intake: Intake, opened_by: bytes, ids: Sequence[bytes], made: int
    ) -> LastBackup:
        """Describe the file that is being restored, which counts as the key's last backup."""
        blob = self._vital.power_up_key.open_large_blob(intake.large_blob)
        extent = Extent(
            max((each.row.position for each in intake.entries), default=0),
            snapshot.blob_digest(blob),
            len(record.ring),
            snapshot.state_digest(record, len(intake.entries), b""),
        )
        return LastBackup(extent, opened_by, tuple(ids), "", made)

    def _fill(
        self,
        record: VitalRecord,
        intake: Intake,
        former: Guarded,
        created: int,
        now: int,
        new_pin: str | None,
    ) -> None:
        own, database = self._vital.record, self._files.database
        weaker = reprotect.Weakening.of(former, record.mode, self._protection.has_device_key)
        ceiling = counter.after_restore(record.counter_ceiling, created, now)
        record = record._replace(
            counter_ceiling=max(ceiling, own.counter_ceiling),
            database_version=own.database_version,
            pin_retries=PIN_RETRIES,
            allowed_weakening=weaker.added_to(""),
        )
        try:
            record, held = self._protected(record, former, new_pin)
            self._vital.settle()
            database.recreate()
            with self._files.changing_epoch():
                database.enter(record.epoch)
                database.take_in(intake, is_update=False)
                self._vital.commit(record)
        finally:
            self._files.tidy()
            if self._vital.record.guard_state or record.mode != own.mode:
                self._protection.settle_chip()
        if held:  # as after a set-up, so that its first backup takes no second PIN
            self._pin.hold(held)

    def _protected(
        self, record: VitalRecord, former: Guarded, new_pin: str | None
    ) -> tuple[VitalRecord, Unsealed | None]:
        """Guard the record's ring as its mode says. Its policy stays, so all works as it did."""
        mode, has_device_key = record.mode, self._protection.has_device_key
        record = record._replace(
            pin_floor=self._protection.pin_floor, guard_state=self._pin.claim()
        )
        if record.ring.locked:
            assert mode == former.mode and new_pin is None
            return record, None
        ring = record.ring.in_mode(mode)
        if reprotect.is_stronger(former, mode, has_device_key=has_device_key):
            ring = reprotect.renewed(ring, mode, with_pin=new_pin is not None)
        if new_pin is None:
            assert not mode.seals_all
            return record._replace(ring=ring), None
        new = NewPin.of(new_pin)
        held = Unsealed.of(ring).for_new_pin(new.hash)
        return self._pin.guarded(record, held, new), held


def _keeping(intake: Intake, keeps: Keeps) -> Intake:
    """Give new versions to the things that are to be kept."""
    of_keys = {own_site(each.rp_id_hash) for each in (*KEYS, *IN_SLOTS)}
    least = dict.fromkeys(of_keys, Keeps.KEYS)
    rows = (each.row for each in intake.entries if each.row.rp != record_site(Purpose.SETTING))
    items = (keys.of_row(row.credential) for row in rows if keeps >= least.get(row.rp, Keeps.ALL))
    kept = {key: intake.notes.get(key, UNEDITED).kept() for key in items}
    return intake._replace(notes={**intake.notes, **kept})
