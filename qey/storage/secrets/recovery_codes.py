"""The recovery code that backups are made for."""

import contextlib

from qey.shared.recovery_code import NAME_SIZE, BackupRecipient
from qey.storage.errors import StoreError
from qey.storage.medium.vital import BY_PASSPHRASE, VitalFiles, VitalRecord

_MOST_ENDED_CODES = 8
_UNREADABLE = b""  # in place of the name of a file's code


class RecoveryCodes:
    """A code comes from the file that the settings name, or is kept in the record. The file wins.

    The key cannot write that file. So when a reset or another code ends its hold, the record notes
    the code's name, with the file's stamp, until someone enters that code again.
    """

    def __init__(self, vital: VitalFiles) -> None:
        self._vital = vital
        self._file: BackupRecipient | None = None
        self._entry: bytes | None = None  # what would end the file's hold

    def name_file(self, file: BackupRecipient | None, stamp: bytes = b"") -> None:
        """The settings name one, which is None if it cannot be read."""
        self._file, self._entry = file, file.name + stamp if file else _UNREADABLE

    @property
    def file_holds(self) -> bool:
        """Even a bad one does, since the record's code may be one whose paper is long gone."""
        if self._entry is None:
            return False
        ended = self._vital.record.ended_codes
        if len(self._entry) > NAME_SIZE:
            return self._entry not in ended
        return self._entry not in (each[:NAME_SIZE] for each in ended)

    @property
    def file_has_ended(self) -> bool:
        return self._file is not None and not self.file_holds

    @property
    def own(self) -> BackupRecipient | None:
        kept = self._vital.record.own_recovery
        return BackupRecipient(*kept) if kept else None

    @property
    def current(self) -> BackupRecipient | None:
        return self._file if self.file_holds else self.own

    def start(self) -> None:
        """Drop a code whose place a file has taken, or it would come back without that file."""
        if self._file and self.file_holds and self.own:
            with contextlib.suppress(StoreError):
                self._vital.save(self._vital.record._replace(own_recovery=None))

    def keep(self, card: BackupRecipient) -> None:
        self._vital.commit(self.adopted(self._vital.record, card))

    def carried_into(self, record: VitalRecord) -> VitalRecord:
        own = self._vital.record
        return record._replace(own_recovery=own.own_recovery, ended_codes=own.ended_codes)

    def adopted(self, record: VitalRecord, card: BackupRecipient) -> VitalRecord:
        """The record with this code, which someone has just entered, in place of any other."""
        is_the_files = self._file is not None and self._file.name == card.name
        ended = [each for each in self._ended() if each[:NAME_SIZE] != card.name]
        return record._replace(
            own_recovery=None if is_the_files else card, ended_codes=tuple(ended)
        )

    def without_any(self, record: VitalRecord) -> VitalRecord:
        return record._replace(own_recovery=None, ended_codes=tuple(self._ended()))

    def _ended(self) -> list[bytes]:
        """With the last backup's code, whose file the settings may not name just now."""
        record = self._vital.record
        last = None if record.backed_up_for in (b"", BY_PASSPHRASE) else record.backed_up_for
        newest = dict.fromkeys(each for each in (last, self._entry) if each is not None)
        older = [each for each in record.ended_codes if each not in newest]
        return [*older, *newest][-_MOST_ENDED_CODES:]
