"""Joins the vital record and the database, which change epoch together."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from qey.storage.errors import StoreDamaged, StoreError
from qey.storage.medium import disk
from qey.storage.medium.database import Database
from qey.storage.medium.vital import PowerUpKey, VitalFiles, VitalRecord

SMART_CARD_MARK = "smartcard"


class Files:
    """Keeps the database in the epoch that the vital record names. Only that epoch's rows exist.

    So one write of the record replaces all that the key holds, and the rows that it leaves behind
    can be swept at leisure.
    """

    def __init__(self, directory: Path, vital: VitalFiles) -> None:
        self.directory = directory
        self.vital = vital
        self.database = Database(directory, vital.record.epoch)
        self.on_new_epoch: list[Callable[[], None]] = []

    def open_database(self) -> None:
        empty = self.vital.record.empty
        try:
            self.database.sql.open(may_create=empty)
        except StoreDamaged:
            if not empty:
                raise
            raise StoreDamaged(
                f"{self.database.sql.path} is damaged, but the key is empty; delete that file, "
                "or flash the card again (nothing was changed)."
            ) from None

    def tidy(self) -> None:
        """Finish what a power cut or damage left undone. A card that refuses can still be read."""
        with contextlib.suppress(StoreError):
            self.vital.settle()
            self.database.sweep()
            if not self.vital.record.empty:
                self.database.keep_reserve()
        self.mark_smart_card()

    def mark_smart_card(self) -> None:
        """Create or remove the file that tells the boot whether the smart card is on.

        The script that builds the USB gadget cannot read the vital record, which has the setting.
        """
        mark = self.directory / SMART_CARD_MARK
        with contextlib.suppress(OSError), disk.changing(self.directory):
            if not self.vital.record.smart_card:
                mark.unlink(missing_ok=True)
            elif not mark.exists():
                disk.create(mark, b"")

    def switch(self, power_up_key: PowerUpKey, record: VitalRecord) -> None:
        """Replace the vital record with one of a new epoch.

        One file is enough for the switch to have happened, even if the other has failed.
        """
        with self.changing_epoch():
            self.vital.write(power_up_key, record)

    @contextlib.contextmanager
    def changing_epoch(self) -> Iterator[None]:
        before = self.vital.record.epoch
        try:
            yield
        finally:
            self.database.enter(self.vital.record.epoch)
            if self.vital.record.epoch != before:
                for listener in self.on_new_epoch:
                    listener()

    def clear_database_if_empty(self) -> None:
        """Give an empty key a sound database with no old rows in it.

        A key in use does not start without a sound database. So a key stays empty until this has
        passed, whatever has failed before.
        """
        if not self.vital.record.empty:
            return
        self.vital.settle()  # or a record that needs the old rows might yet win
        with contextlib.suppress(StoreError):  # which a full card or a damaged database gives
            self.database.sweep()
            self.database.sql.require_sound()
            return
        self.database.recreate()

    def prepare_to_write(self) -> None:
        self.clear_database_if_empty()
        self.vital.settle()

    def has_room(self) -> bool:
        return disk.has_room(self.directory)
