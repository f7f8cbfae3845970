"""Keeping a spare in step: a key in use takes in a backup of its twin."""

import contextlib
import hmac
from collections.abc import Iterator

from qey.shared import envelope
from qey.shared.code import CardPart
from qey.shared.kinds import Purpose
from qey.shared.wire import Refused, SpareReport
from qey.storage import counter, database, reprotect, snapshot
from qey.storage.archive import Backup
from qey.storage.backups import Backups, entry_of
from qey.storage.codes import Codes
from qey.storage.counter import Counter
from qey.storage.credential import Found, Origin
from qey.storage.database import DELETED, Entry
from qey.storage.errors import StoreError, StoreFull
from qey.storage.files import Files
from qey.storage.pin import Pin
from qey.storage.records import COUNTER_SIZE
from qey.storage.ring import Ring, Secret
from qey.storage.row import Row
from qey.storage.snapshot import Contents
from qey.storage.vault import Ciphers
from qey.storage.vital import Record, Twin


class Twins:
    """Twins share their secrets, so what is not stored works on both, and only rows travel.

    A row goes only if either key has deleted it, and gives way only to a later edit of itself. So
    an update loses nothing, whichever key it comes from, and however often or late.
    """

    def __init__(
        self, files: Files, pin: Pin, codes: Codes, counter: Counter, backups: Backups
    ) -> None:
        self._files = files
        self._vital = files.vital
        self._database = files.database
        self._pin = pin
        self._codes = codes
        self._counter = counter
        self._backups = backups

    def file_key(self, head: bytes) -> bytes | None:
        """Of a backup that is paired with this key, which must be unlocked."""
        card = self._codes.current
        sealed = (each.value for each in self._pin.ring if each.value and not each.exposed)
        keys = (envelope.pairing_key(secret, card) for secret in sealed) if card else ()
        return envelope.paired_file_key(head, keys)

    def objection(self, backup: Backup, *, allow_weaker: bool) -> Refused | None:
        own, theirs = self._vital.record, backup.contents.record
        if not hmac.compare_digest(self._pin.ring[0].value or b"", theirs.ring[0].value or b"?"):
            return Refused.NO_TWIN
        if backup.writer == self._vital.keying.name:
            return Refused.OWN_BACKUP
        if theirs.backup_serial < own.twin.serial:
            return Refused.OLDER
        if self.needs_consent(backup.contents) and not allow_weaker:
            return Refused.WEAKER
        return None

    def needs_consent(self, contents: Contents) -> bool:
        """Whether the spare is weaker, in a way that its owner has not allowed yet."""
        own, bound = self._vital.record, self._vital.keying.device_key is not None
        allowed = own.twin.modes == Twin.of(contents.record, own.mode).modes
        return reprotect.is_weaker(contents, own.protect, has_device_key=bound) and not allowed

    def update(self, backup: Backup, now: int, card: CardPart | None) -> SpareReport:
        """``card`` is that of a code which has opened the backup. Raises StoreFull.

        The record comes first, and then all rows in one transaction. After a cut between the two
        the key holds what it held, and takes the same backup again.
        """
        self._files.prepare_to_write()
        contents, ring = backup.contents, self._joined_ring(backup.contents)
        merge = _Merge(self._files, Ciphers(ring), contents)
        record = self._followed(backup, now)
        self._pin.put_ring(self._codes.adopted(record, card) if card else record, ring)
        self._counter.restart()
        self._files.mark_smart_card()

        own_blob = self._vital.keying.open_large_blob(self._database.large_blob())
        own, last, theirs = (
            snapshot.blob_digest(own_blob),
            self._database.twins_blob(),
            snapshot.blob_digest(contents.large_blob),
        )
        blob = contents.large_blob if own == last != theirs else None
        sealed = None if blob is None else self._vital.keying.seal_large_blob(blob)
        keeps_blob = theirs not in (own, b"") and blob is None
        self._database.take_in(
            merge.entries,
            merge.edits,
            sealed,
            last if keeps_blob else theirs,
            renaming=merge.report.changed > 0,
        )
        self._note_if_whole(contents)
        return with_counting(merge.report, contents)._replace(keeps_large_blob=keeps_blob)

    def _joined_ring(self, contents: Contents) -> Ring:
        """What is made on a stronger spare must not take a secret that the weaker key has."""
        own, mode = self._pin.ring, self._vital.record.mode
        ring = own.joined(contents.record.ring).in_mode(mode)
        bound = self._vital.keying.device_key is not None
        if len(ring) > len(own) and reprotect.is_stronger(
            contents, mode.name, has_device_key=bound
        ):
            return reprotect.renewed(ring, mode.name, with_pin=True)
        if own.seals_new_passkeys and not ring.seals_new_passkeys:
            return ring.plus(Secret.new(needs_pin=True))
        return ring

    def _followed(self, backup: Backup, now: int) -> Record:
        """The record with the twin's policy. Always-UV changes only when it has changed there."""
        own, theirs = self._vital.record, backup.contents.record
        toggled = own.twin.always_uv not in (None, theirs.always_uv)
        ceiling = counter.after_restore(theirs.counter_ceiling, backup.created, now)
        return own._replace(
            twin=Twin.of(theirs, own.mode),
            backup_serial=max(own.backup_serial, theirs.backup_serial),
            counter_ceiling=max(own.counter_ceiling, ceiling),
            has_counting_ids=own.has_counting_ids or theirs.has_counting_ids,
            smart_card=theirs.smart_card if own.smart_card is None else own.smart_card,
            always_uv=theirs.always_uv if toggled else own.always_uv,
            min_pin_length=max(own.min_pin_length, theirs.min_pin_length),
            min_pin_length_rps=theirs.min_pin_length_rps or own.min_pin_length_rps,
            long_touch_for_reset=own.long_touch_for_reset or theirs.long_touch_for_reset,
        )

    def _note_if_whole(self, contents: Contents) -> None:
        """The twin's backup is also the spare's, if it holds all that the spare does."""
        with contextlib.suppress(StoreError):
            taken, card = self._backups.export(), self._codes.current
            if card and _essence(taken.contents) == _essence(contents):
                self._backups.note(self._backups.extent_of(taken), card.name)


class _Merge:
    """The rows and the edits that the database lacks. This changes nothing."""

    def __init__(self, files: Files, ciphers: Ciphers, contents: Contents) -> None:
        held, self._ciphers, self._contents = files.database, ciphers, contents
        self._keying, self._epoch, known = files.vital.keying, held.epoch, held.edits()
        self.edits = {key: n for key, n in contents.edits.items() if n > known.get(key, 0)}
        self.entries: list[Entry] = []
        self._conflicts: list[tuple[str, str]] = []
        before = {row.credential: row for row in held.rows() if row}
        kept = {key: row for key, row in before.items() if self.edits.get(key) != DELETED}
        self._accounts = {row.account for row in kept.values()}

        both = kept.keys() & contents.edits
        edited = [row for row in contents.rows if row.credential in both]
        self._rewrite([(kept[row.credential], row) for row in edited])
        changed, position = len(self.entries), held.next_position()
        absent = [row for row in contents.rows if row.credential not in kept]
        lacking = sum(known.get(row.credential) == DELETED for row in absent)
        for row in absent:
            if known.get(row.credential) != DELETED and (found := ciphers.open(row)):
                self._place(found, position + len(self.entries))
        added = len(self.entries) - changed
        if len(kept) + added > database.CAPACITY:
            raise StoreFull("The spare has no room for all that the backup holds.")
        own = len(kept.keys() - {row.credential for row in contents.rows})
        removed = len(before) - len(kept)
        self.report = SpareReport(added, removed, changed, own, lacking, self._conflicts)

    def _rewrite(self, pairs: list[tuple[Row, Row]]) -> None:
        """A rename may take a name that another gives up, so all give up theirs first."""
        newer = [(own, found) for own, row in pairs if (found := self._newer(own, row))]
        self._accounts -= {own.account for own, _ in newer}
        for own, found in newer:
            if not self._place(found, own.position):
                self._accounts.add(own.account)
                self.edits.pop(own.credential, None)

    def _newer(self, own_row: Row, their_row: Row) -> Found | None:
        """The state with more edits, and for a record the higher counter. None if it is the own."""
        own, theirs = self._ciphers.open(own_row), self._ciphers.open(their_row)
        if not (own and own.passkey and theirs and theirs.passkey):
            return None
        is_edited = own_row.credential in self.edits
        passkey = theirs.passkey if is_edited else own.passkey
        if own.credential.purpose.is_record:
            counter = max(each.cred_blob[:COUNTER_SIZE] for each in (own.passkey, theirs.passkey))
            passkey = passkey._replace(cred_blob=counter + passkey.cred_blob[COUNTER_SIZE:])
        return own._replace(passkey=passkey) if is_edited or passkey != own.passkey else None

    def _place(self, found: Found, position: int) -> bool:
        """Unless the spare has another for the same account."""
        assert found.passkey is not None
        if self._accounts & {each.account_index(found.passkey) for each in self._ciphers.values()}:
            self._conflicts.append(_name(found))
            return False
        cipher, level = self._ciphers[found.secret], found.credential.cred_protect
        row = cipher.seal(found.passkey, level, position, self._epoch)
        self._accounts.add(row.account)
        self.entries.append(entry_of(self._keying, row, self._contents))
        return True


def with_counting(report: SpareReport, contents: Contents) -> SpareReport:
    """With what sends a signature counter, which two keys cannot keep in step."""
    if not contents.record.has_counting_ids:
        return report
    counting = sorted(
        _name(each)
        for each in _opened(contents)
        if each.credential.origin is not Origin.CTAP2 and each.credential.purpose is Purpose.SIGN_IN
    )
    return report._replace(counting=counting, others_may_count=True)


def _opened(contents: Contents) -> Iterator[Found]:
    return filter(None, map(Ciphers(contents.record.ring).open, contents.rows))


def _name(found: Found) -> tuple[str, str]:
    assert found.passkey is not None
    purpose = found.credential.purpose
    site = found.passkey.rp_id if purpose is Purpose.SIGN_IN else f"({purpose.noun})"
    return site, found.passkey.user.name


def _essence(contents: Contents) -> object:
    """Equal for two stores that a restore could not tell apart."""
    record, passkeys = contents.record, {each.passkey for each in _opened(contents)}
    settings = snapshot.state_digest(record, len(contents.rows), b"")
    return (
        {each.value for each in record.ring},
        passkeys,
        contents.labels,
        contents.large_blob,
        settings,
    )
