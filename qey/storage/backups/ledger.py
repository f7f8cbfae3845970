"""Takes a backup of a running key, and knows what the last one lacks."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from qey.shared.health import Damage, Unsaved
from qey.shared.kinds import Purpose, Tally
from qey.storage.backups import snapshot
from qey.storage.backups.snapshot import Snapshot
from qey.storage.contents.credential import Found
from qey.storage.contents.ids import record_site
from qey.storage.contents.large_blob import LargeBlob
from qey.storage.errors import Locked, StoreDamaged, StoreError
from qey.storage.medium.files import Files
from qey.storage.medium.members import Extent, LastBackup
from qey.storage.medium.row import Row
from qey.storage.medium.vital import BY_PASSPHRASE
from qey.storage.secrets import pin
from qey.storage.secrets.pin import Pin
from qey.storage.secrets.recovery_codes import RecoveryCodes

if TYPE_CHECKING:  # a sign-in asks only what the last backup holds, and is spared these imports
    from qey.storage.backups.backup import Backup
    from qey.storage.backups.refreshers import Refreshers

_MOST_IDS = 6  # of files that hold the same, as those of several computers do


class Taken(NamedTuple):
    """Holds what the key notes of a backup, once the computer has said that it is saved."""

    epoch: int
    extent: Extent
    damage: Damage
    mark: bytes = b""  # see ``Database.covers``


class Backups:
    """Notes the last backup's extent in the record, and compares the store with that when asked.

    So no change has to remember to mark the backup as stale.
    """

    def __init__(
        self, files: Files, pin: Pin, blob: LargeBlob, recovery_codes: RecoveryCodes
    ) -> None:
        self._vital = files.vital
        self._database = files.database
        self._pin = pin
        self._blob = blob
        self._recovery_codes = recovery_codes
        self._rescued: tuple[tuple[int, int], Snapshot] | None = None  # by epoch and changes

    @property
    def refreshers(self) -> "Refreshers":
        from qey.storage.backups.refreshers import Refreshers

        return Refreshers(self._vital, self._recovery_codes)

    def take(self, now: int) -> tuple["Backup", Taken]:
        """Take a backup, which writes nothing. One of a damaged card covers no other."""
        from qey.storage.backups.backup import Backup

        taken, writer = self.export(), self._vital.power_up_key.name
        backup = Backup.of(taken.contents, now, writer, partial=any(taken.damage))
        mark, covered = self.covers()
        summary = backup.summary._replace(covers=[] if any(taken.damage) else covered)
        noted = Taken(self._vital.record.epoch, self._extent_of(taken), taken.damage, mark)
        return backup._replace(summary=summary), noted

    def export(self) -> Snapshot:
        """Take a snapshot that needs no PIN to be read. Raises Locked."""
        if self._pin.locked or not self._pin.ring:
            raise Locked
        taken = snapshot.take_running(self._vital)
        record = pin.unguarded(taken.contents.record, self._pin.ring)
        return taken._replace(contents=taken.contents._replace(record=record))

    def covers(self) -> tuple[bytes, list[bytes]]:
        """Do as ``Database.covers`` does. A database that cannot be read covers nothing."""
        with contextlib.suppress(StoreError):
            return self._database.covers()
        return b"", []

    def _extent_of(self, taken: Snapshot) -> Extent:
        """Work out how much of the store a snapshot holds.

        The extent stops short of a row that the card has lost and the running key still has.
        """
        extent = taken.extent()
        if not any(taken.damage):
            return extent
        saved = {row.position for row in taken.contents.rows}
        try:
            rescued = self._rescue()
            lacking = {row.position for row in self._rows_after(0, rescued) if row} - saved
            last = min({extent.last_position + 1} | lacking) - 1
            return extent._replace(last_position=last, state=self._state(last, rescued))
        except StoreError:  # nor can it tell what it holds
            return extent._replace(last_position=0)

    def note(self, taken: Taken, saved: LastBackup, refresher: bytes | None = None) -> None:
        """Note that a backup has been saved, and the hash of a secret that may refresh it.

        This never migrates a store, whose key may run older software than the computer does.
        """
        record, last = self._vital.record, self._vital.record.last_backup
        if taken.epoch != record.epoch or self._vital.outdated:
            return
        same = last.ids if last and last[:2] == saved[:2] and not any(taken.damage) else ()
        record = record._replace(last_backup=saved._replace(ids=(*saved.ids, *same)[:_MOST_IDS]))
        earned_under = taken.extent.secrets, saved.opened_by  # a receipt can be held back
        if refresher and earned_under == (len(record.ring), self._recovery_codes.name):
            record = self.refreshers.added_to(record, refresher)
        self._vital.save(record)
        if saved.opened_by != BY_PASSPHRASE:
            with contextlib.suppress(StoreError):  # which only leaves one more file to join
                self._database.cover(saved.ids[0], taken.mark, alone=any(taken.damage))

    @property
    def last(self) -> LastBackup | None:
        """Return the last backup, unless it is for another recovery code than the present one."""
        last = self._vital.record.last_backup
        counts = last and last.opened_by in (BY_PASSPHRASE, self._recovery_codes.name)
        return last if counts else None

    def unsaved(self) -> Unsaved:
        """Describe what the last backup lacks. Raises StoreDamaged if the database is not open.

        No backup can take a damaged row, so that counts as damage, and makes no backup due.
        """
        record, rescued = self._vital.record, self._rescue()
        damage = rescued.damage if rescued else Damage()
        blob = snapshot.blob_digest(rescued.contents.large_blob if rescued else self._blob.read())
        if (last := self.last) is None:
            held = rescued.contents.tally() if rescued else self._tally()
            superseded = record.last_backup is not None
            return Unsaved(not record.empty, held, bool(blob), superseded, damage=damage)
        position, saved_blob, secrets, state = last.extent
        later = self._rows_after(position, rescued)
        newer = [row for row in later if row]
        return Unsaved(
            secrets=False,
            held=snapshot.tally_rows(record, newer),
            large_blob=bool(blob) and blob != saved_blob,
            newest_secret=len(record.ring) > secrets,
            changes=not self._state(position, rescued).startswith(state)
            or any(row.rp == record_site(Purpose.SETTING) for row in newer),
            damage=damage if rescued else Damage(passkeys=later.count(None)),
        )

    def hold(self, found: Found, secrets: int) -> bool:
        """Tell whether the last backup holds a credential, and so many secrets of the ring."""
        if (last := self.last) is None or secrets > last.extent.secrets:
            return False
        return not found.credential.discoverable or 0 < found.position <= last.extent.last_position

    def _rescue(self) -> Snapshot | None:
        """Give what a backup would find in a damaged database, or None if SQLite can be believed.

        The screen asks every second, so the file is searched only once.
        """
        database = self._database
        database.sql.require_open()
        with contextlib.suppress(StoreDamaged):
            database.sql.require_sound()
            self._blob.read()
            return None
        moment = database.epoch, database.changes
        if self._rescued is None or self._rescued[0] != moment:
            self._rescued = moment, snapshot.take_running(self._vital)
        return self._rescued[1]

    def _tally(self) -> Tally:
        sites = self._database.sites(copies_at=record_site(Purpose.OTP))
        return snapshot.tally(self._vital.record, sites)

    def _rows_after(self, position: int, rescued: Snapshot | None) -> Sequence[Row | None]:
        if rescued is None:
            return self._database.rows_after(position)
        return [row for row in rescued.contents.rows if row.position > position]

    def _state(self, position: int, rescued: Snapshot | None) -> bytes:
        if rescued is None:
            rows, last_edit = self._database.count_up_to(position), self._database.last_edit()
        else:
            rows = sum(row.position <= position for row in rescued.contents.rows)
            last_edit = rescued.last_edit
        return snapshot.state_digest(self._vital.record, rows, last_edit)
