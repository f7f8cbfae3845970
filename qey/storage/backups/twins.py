"""Keeps a spare in step, by letting a key in use take in the backups of its twins."""

from collections.abc import Collection

from qey.shared import envelope
from qey.shared.changes import Changes
from qey.shared.wire import Refused
from qey.storage.backups import reading, snapshot
from qey.storage.backups.backup import Backup
from qey.storage.backups.ledger import Backups
from qey.storage.backups.reprotect import Weakening
from qey.storage.backups.writing import Writer
from qey.storage.contents import counter
from qey.storage.contents.counter import Counter
from qey.storage.history import changes, layout, policy
from qey.storage.history.layout import Layout
from qey.storage.history.merging import History, merge
from qey.storage.medium.files import Files
from qey.storage.secrets.pin import Pin
from qey.storage.secrets.recovery_codes import RecoveryCodes


class Twins:
    """Checks a twin's backup, and plans to take it in. The key must be unlocked."""

    def __init__(
        self,
        files: Files,
        pin: Pin,
        recovery_codes: RecoveryCodes,
        counter: Counter,
        backups: Backups,
    ) -> None:
        self._files = files
        self._pin = pin
        self._recovery_codes = recovery_codes
        self._counter = counter
        self._backups = backups

    def file_key(self, head: bytes) -> bytes | None:
        """Open the file key of a backup that is paired with this key."""
        if (recipient := self._recovery_codes.current) is None:
            return None
        keys = (envelope.pairing_key(secret, recipient) for secret in self._pin.ring.proofs())
        return envelope.paired_file_key(head, keys)

    def objection(self, backup: Backup) -> Refused | None:
        """Say why this key must not take the backup in, whatever its owner allows.

        An older recovery code does not show who made a backup, because a copy of the card is enough
        to make one for it. So the backup must also have a secret that no card gives away.
        """
        if not self._pin.ring.began_as(backup.history.ring):
            return Refused.NO_TWIN
        return None if self._pin.ring.is_proven_by(backup.history.ring) else Refused.UNPROVEN

    def plan(self, backup: Backup) -> "Update":
        return Update(
            self._files, self._pin, self._counter, self._backups.export().contents, backup
        )


class Update:
    """Merges a backup into the key's own history, and names the changes before it makes any."""

    def __init__(
        self, files: Files, pin: Pin, counter: Counter, own: snapshot.Contents, backup: Backup
    ) -> None:
        self.backup = backup
        self._files = files
        self._pin = pin
        self._counter = counter
        self._own = reading.read(own)
        self._blob = snapshot.blob_digest(own.large_blob)
        self._weakening = Weakening.of(backup.guarded, own.record.mode, own.had_device_key)
        self._read_at = self._state()
        self._merge(self._own.history)

    def _merge(self, own: History) -> None:
        before = self._own.layout
        self.history = merge(own, self.backup.history)
        self.layout: Layout = layout.lay_out(self.history.items, layout.in_use(before))
        self.changes: Changes = changes.between(own.items, before, self.history.items, self.layout)

    @property
    def new_weakening(self) -> Weakening:
        """Find the ways in which this key is weaker that its owner has not allowed yet."""
        return self._weakening.beyond(self._files.vital.record.allowed_weakening)

    @property
    def is_current(self) -> bool:
        """Tell whether the key still holds what was read. A write of large blobs counts too."""
        return self._state() == self._read_at

    def _state(self) -> object:
        return (
            self._files.vital.changes,
            self._files.database.changes,
            self._files.database.large_blob(),
        )

    def keep(self, items: Collection[bytes]) -> None:
        """Keep these things as the key has them, whatever the backup says. A twin follows later."""
        own = self._own.history
        if kept := {key: own.items[key].kept() for key in items if key in own.items}:
            self._merge(own._replace(items={**own.items, **kept}))

    def carry_out(self, now: int) -> None:
        """Write the merge. The key keeps its PIN, its protection and its code. Raises StoreFull.

        The secrets and settings come first, and then all rows in one transaction. After a cut
        between the two the key holds what it held, and takes the same backup again.
        """
        vital, database, history = self._files.vital, self._files.database, self.history
        self._files.prepare_to_write()
        summary = self.backup.summary
        # An earlier release's backup retires no large blob. What is new since the last is later.
        follows_older_key = bool(self.backup.serials and vital.record.brought_up_to)
        writer = Writer(vital.power_up_key, database.epoch, database.next_position(), self._own)
        intake = writer.intake(
            history,
            self.layout,
            [*self.backup.ids, *summary.covers],
            new_blobs_first=database.has_twins_blob(self._blob) or follows_older_key,
        )
        own, theirs = vital.record, counter.after_update(self.backup.history.counter_ceiling, now)
        record = policy.applied(own, history.items)._replace(
            counter_ceiling=max(own.counter_ceiling, theirs),
            has_counting_ids=own.has_counting_ids or history.has_counting_ids,
            has_version_1_ids=history.has_version_1_ids,
            allowed_weakening=self._weakening.added_to(own.allowed_weakening),
        )
        self._pin.put_ring(record, history.ring.in_mode(own.mode))
        self._counter.restart()
        self._files.mark_smart_card()
        database.take_in(intake, is_update=True)
        vital.commit(
            vital.record._replace(
                knows_deletions=history.knows_deletions,
                brought_up_to=(summary.key_name, summary.created),
            )
        )
