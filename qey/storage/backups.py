"""Taking a backup of a running key, and knowing what the last one lacks."""

from collections.abc import Callable

from qey.shared.code import CardPart
from qey.shared.kinds import Unsaved
from qey.storage import pin, snapshot
from qey.storage.credential import Found
from qey.storage.database import Database
from qey.storage.errors import Locked, StoreError
from qey.storage.pin import Pin
from qey.storage.snapshot import Extent, Snapshot
from qey.storage.vital import BY_PASSPHRASE, VitalFiles


class Backups:
    """The record notes the last backup's extent, and the store is compared with that when asked.

    So no change has to remember to mark the backup as stale.
    """

    def __init__(
        self, vital: VitalFiles, database: Database, pin: Pin, blob: Callable[[], bytes | None]
    ) -> None:
        self._vital = vital
        self._database = database
        self._pin = pin
        self._blob = blob

    def export(self) -> Snapshot:
        """A snapshot that needs no PIN to be restored. Raises Locked."""
        if self._pin.locked or not self._pin.ring:
            raise Locked
        taken = snapshot.take_running(self._vital)
        record = pin.unguarded(taken.contents.record, self._pin.ring)
        return taken._replace(contents=taken.contents._replace(record=record))

    def extent_of(self, taken: Snapshot) -> Extent:
        """It stops short of a row that the card has lost and the running key still has."""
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

    def note(self, extent: Extent, opener: bytes) -> None:
        """It never migrates a store, whose key may run older software than the computer does."""
        record = self._vital.record
        if extent.epoch == record.epoch and not self._vital.outdated:
            self._vital.save(extent.noted_in(record, opener))

    def unsaved(self, recovery: CardPart | None) -> Unsaved:
        """No backup holds a damaged row, so none is counted."""
        record, position = self._vital.record, self._last_position(recovery)
        blob = snapshot.blob_digest(self._blob())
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
            changes=self._state(position) != record.backed_up_state,
        )

    def hold(self, found: Found, secrets: int, recovery: CardPart | None) -> bool:
        """Whether the last backup holds a credential, which needs so many of the ring's secrets."""
        position = self._last_position(recovery)
        if position is None or secrets > self._vital.record.backed_up_secrets:
            return False
        return not found.credential.discoverable or 0 < found.position <= position

    def _last_position(self, recovery: CardPart | None) -> int | None:
        """A backup for another code than this counts for nothing."""
        record = self._vital.record
        if record.backed_up_position is None or record.backed_up_for == BY_PASSPHRASE:
            return record.backed_up_position
        counts = recovery is not None and record.backed_up_for == recovery.name
        return record.backed_up_position if counts else None

    def _state(self, position: int) -> bytes:
        rows = self._database.count_up_to(position)
        return snapshot.state_digest(self._vital.record, rows, self._database.last_rename())
