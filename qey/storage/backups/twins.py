"""Keeps a spare in step, by letting a key in use take in a backup of its twin."""

import contextlib
import hmac

from qey.shared import envelope
from qey.shared.kinds import Purpose
from qey.shared.wire import Refused, SpareReport
from qey.shared.words import listed
from qey.storage.backups import reprotect, snapshot
from qey.storage.backups.archive import Backup
from qey.storage.backups.ledger import Backups
from qey.storage.backups.merge import Merge
from qey.storage.backups.open_row import open_rows
from qey.storage.backups.reprotect import Weakening
from qey.storage.backups.snapshot import Contents
from qey.storage.contents import counter
from qey.storage.contents.counter import Counter
from qey.storage.contents.credential import Origin
from qey.storage.contents.vault import Ciphers
from qey.storage.errors import StoreError
from qey.storage.medium.database import DELETED
from qey.storage.medium.files import Files
from qey.storage.medium.vital import Dated, Twin, VitalRecord
from qey.storage.secrets.pin import Pin
from qey.storage.secrets.recovery_codes import RecoveryCodes
from qey.storage.secrets.ring import Ring, Secret


class Twins:
    """Checks and merges a twin's backup.

    Twins share their secrets, so what is not stored works on both, and only rows travel.

    A row goes only if either key has deleted it, and gives way only to a later edit of itself. So
    an update loses nothing, whichever key it comes from, and however often or late.
    """

    def __init__(
        self,
        files: Files,
        pin: Pin,
        recovery_codes: RecoveryCodes,
        counter: Counter,
        backups: Backups,
    ) -> None:
        self._files = files
        self._vital = files.vital
        self._database = files.database
        self._pin = pin
        self._recovery_codes = recovery_codes
        self._counter = counter
        self._backups = backups

    def file_key(self, head: bytes) -> bytes | None:
        """Open the file key of a backup that is paired with this key, which must be unlocked."""
        if (recipient := self._recovery_codes.current) is None:
            return None
        keys = (envelope.pairing_key(secret, recipient) for secret in self._pin.ring.proofs())
        return envelope.paired_file_key(head, keys)

    def objection(self, backup: Backup) -> Refused | None:
        """Say why this key must not take the backup in, whatever its owner allows.

        The recovery code does not show who made a backup, because a copy of the card is enough to
        make one for it. So the backup must also have a secret that no card gives away.
        """
        own, theirs = self._pin.ring, backup.contents.record
        if not _have_one_origin(own, theirs.ring):
            return Refused.NO_TWIN
        if backup.writer == self._vital.power_up_key.name:
            return Refused.OWN_BACKUP
        shown = [each.value or b"" for each in theirs.ring]
        if not any(hmac.compare_digest(proof, each) for proof in own.proofs() for each in shown):
            return Refused.UNPROVEN
        if theirs.backup_serial < self._vital.record.twin.serial:
            return Refused.OLDER
        return None

    def new_weakening(self, contents: Contents) -> Weakening:
        """Find the ways in which this key is weaker that its owner has not allowed yet."""
        return self._weakening(contents).beyond(self._vital.record.twin.allowed)

    def _weakening(self, contents: Contents) -> Weakening:
        has_device_key = self._vital.power_up_key.device_key is not None
        return Weakening.of(contents, self._vital.record.mode, has_device_key)

    def update(self, backup: Backup, now: int) -> SpareReport:
        """Take in a twin's backup. The key keeps its PIN and its recovery code. Raises StoreFull.

        The record comes first, and then all rows in one transaction. After a cut between the two
        the key holds what it held, and takes the same backup again.
        """
        self._files.prepare_to_write()
        contents, ring = backup.contents, self._joined_ring(backup.contents)
        merge = Merge(self._files, Ciphers(ring), contents)
        self._pin.put_ring(self._with_twins_policy(backup, now), ring)
        self._counter.restart()
        self._files.mark_smart_card()

        keeps_blob = self._take_in(merge, contents)
        self._note_if_whole(contents)
        return add_counter_warnings(merge.report, contents)._replace(keeps_large_blob=keeps_blob)

    def _dated(self, contents: Contents) -> VitalRecord:
        """Date the key's record, so that what no backup has had counts as later than the twin's."""
        own = self._vital.record
        return own.dated(max(own.backup_serial, contents.record.backup_serial) + 1)

    def _take_in(self, merge: Merge, contents: Contents) -> bool:
        """Write the merge, and tell whether the key keeps its own or later large blobs."""
        power_up_key, blob = self._vital.power_up_key, contents.large_blob
        own = snapshot.blob_digest(power_up_key.open_large_blob(self._database.large_blob()))
        theirs, since = snapshot.blob_digest(blob), contents.record.dated_blob.since
        last, last_since = self._database.twins_blob()
        takes = blob is not None and own == last != theirs and since >= last_since
        self._database.take_in(
            merge.entries,
            merge.edits,
            power_up_key.seal_large_blob(blob) if blob and takes else None,
            (theirs, since) if takes or own == theirs else (last, last_since),
            renaming=merge.report.changed > 0,
            replaced=merge.replaced,
        )
        return not takes and theirs not in (own, b"")

    def _joined_ring(self, contents: Contents) -> Ring:
        """Join the two rings, and add fresh secrets where the twin's would weaken this key.

        What is made on a stronger spare must not take a secret that the weaker key has.
        """
        own, mode = self._pin.ring, self._vital.record.mode
        ring = own.joined(contents.record.ring).in_mode(mode)
        has_device_key = self._vital.power_up_key.device_key is not None
        if len(ring) > len(own) and reprotect.is_stronger(
            contents, mode.name, has_device_key=has_device_key
        ):
            return reprotect.renewed(ring, mode.name, with_pin=True)
        if own.seals_new_passkeys and not ring.seals_new_passkeys:
            return ring.plus(Secret.new(needs_pin=True))
        return ring

    def _with_twins_policy(self, backup: Backup, now: int) -> VitalRecord:
        """Apply the twin's policy to the record.

        Always-UV is as it was set last, and in doubt on.
        """
        own, theirs = self._dated(backup.contents), backup.contents.record
        both = own.dated_always_uv, Dated(theirs.always_uv, theirs.dated_always_uv.since)
        always_uv = max(both, key=lambda each: (each.since, bool(each.value)))
        ceiling = counter.after_restore(theirs.counter_ceiling, backup.created, now)
        return own._replace(
            twin=Twin(theirs.backup_serial, self._weakening(backup.contents).as_stored()),
            backup_serial=max(own.backup_serial, theirs.backup_serial),
            counter_ceiling=max(own.counter_ceiling, ceiling),
            has_counting_ids=own.has_counting_ids or theirs.has_counting_ids,
            smart_card=theirs.smart_card if own.smart_card is None else own.smart_card,
            always_uv=bool(always_uv.value),
            dated_always_uv=always_uv,
            min_pin_length=max(own.min_pin_length, theirs.min_pin_length),
            min_pin_length_rps=theirs.min_pin_length_rps or own.min_pin_length_rps,
            long_touch_for_reset=own.long_touch_for_reset or theirs.long_touch_for_reset,
        )

    def _note_if_whole(self, contents: Contents) -> None:
        """Count the twin's backup as the spare's too, if it holds all that the spare does."""
        with contextlib.suppress(StoreError):
            taken, recipient = self._backups.export(), self._recovery_codes.current
            if recipient and _restorable_state(taken.contents) == _restorable_state(contents):
                self._backups.note(self._backups.extent_of(taken), recipient.name)


def _have_one_origin(one: Ring, other: Ring) -> bool:
    """Say whether two rings began as one. That proves nothing: a card may show its first secret."""
    return hmac.compare_digest(one[0].value or b"", other[0].value or b"?")


def lacking(contents: Contents, other: Contents) -> str:
    """Say in words what a twin's backup holds and this one has neither got nor deleted."""
    if not _have_one_origin(contents.record.ring, other.record.ring):
        return ""
    known = {row.credential for row in contents.rows}
    known |= {key for key, count in contents.edits.items() if count == DELETED}
    sites = [row.rp for row in other.rows if row.credential not in known]
    has_secrets = {it.name for it in other.record.ring} <= {it.name for it in contents.record.ring}
    parts = snapshot.tally(other.record, sites).parts() + ["a secret"] * (not has_secrets)
    return listed(parts) if parts else ""


def add_counter_warnings(report: SpareReport, contents: Contents) -> SpareReport:
    """List the passkeys whose counters twins cannot share."""
    if not contents.record.has_counting_ids:
        return report
    counting = sorted(
        each.names()
        for each in open_rows(contents)
        if each.found.credential.origin is not Origin.CTAP2 and each.purpose is Purpose.SIGN_IN
    )
    return report._replace(counting=counting, others_may_count=True)


def _restorable_state(contents: Contents) -> object:
    """Reduce a store to a value that is equal for two which a restore could not tell apart."""
    record, rows = contents.record, {each.fields() for each in open_rows(contents)}
    settings = snapshot.state_digest(record, len(contents.rows), b"")
    return (
        {each.value for each in record.ring},
        rows,
        contents.labels,
        contents.large_blob,
        settings,
    )
