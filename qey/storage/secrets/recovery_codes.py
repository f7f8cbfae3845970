"""Keeps track of the recovery code that backups are made for."""

import contextlib

from qey.shared.recovery_code import NAME_SIZE, BackupRecipient
from qey.storage.errors import StoreError
from qey.storage.medium.vital import BY_PASSPHRASE, VitalFiles, VitalRecord

_MOST_ENDED_CODES = 8
_UNREADABLE = b""  # in place of the name of a file's recovery code


class RecoveryCodes:
    """Chooses between the recovery file that the settings name and the recipient in the record.

    The file wins. The key cannot write that file, so a reset or a new recovery code revokes it
    instead: the record notes the name of its recovery code, with the file's stamp, until someone
    enters that recovery code again.
    """

    def __init__(self, vital: VitalFiles) -> None:
        self._vital = vital
        self._file: BackupRecipient | None = None
        self._file_id: bytes | None = None  # what the record notes to revoke the file

    def name_file(self, file: BackupRecipient | None, stamp: bytes = b"") -> None:
        """Note that the settings name a recovery file. ``file`` is None if it cannot be read."""
        self._file, self._file_id = file, file.name + stamp if file else _UNREADABLE

    @property
    def file_holds(self) -> bool:
        """Tell whether the settings name a recovery file that has not been revoked.

        Even an unreadable one counts, since the paper of the record's recovery code may be long
        gone.
        """
        if self._file_id is None:
            return False
        revoked = self._vital.record.ended_codes
        if len(self._file_id) > NAME_SIZE:
            return self._file_id not in revoked
        return self._file_id not in (each[:NAME_SIZE] for each in revoked)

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
        """Drop a recovery code that a file has replaced, or it would come back without the file."""
        if self._file and self.file_holds and self.own:
            with contextlib.suppress(StoreError):
                self._vital.save(self._vital.record._replace(own_recovery=None))

    def keep(self, recipient: BackupRecipient) -> None:
        self._vital.commit(self.adopted(self._vital.record, recipient))

    def carried_into(self, record: VitalRecord) -> VitalRecord:
        own = self._vital.record
        return record._replace(own_recovery=own.own_recovery, ended_codes=own.ended_codes)

    def adopted(self, record: VitalRecord, recipient: BackupRecipient) -> VitalRecord:
        """Give the record this recovery code, which was just entered, in place of any other."""
        is_the_files = self._file is not None and self._file.name == recipient.name
        revoked = [each for each in self._revoked() if each[:NAME_SIZE] != recipient.name]
        return record._replace(
            own_recovery=None if is_the_files else recipient, ended_codes=tuple(revoked)
        )

    def without_any(self, record: VitalRecord) -> VitalRecord:
        return record._replace(own_recovery=None, ended_codes=tuple(self._revoked()))

    def _revoked(self) -> list[bytes]:
        """List the recovery files to note as revoked, with the present one.

        That of the last backup is among them, since the settings may not name it just now.
        """
        record = self._vital.record
        last = None if record.backed_up_for in (b"", BY_PASSPHRASE) else record.backed_up_for
        newest = dict.fromkeys(each for each in (last, self._file_id) if each is not None)
        older = [each for each in record.ended_codes if each not in newest]
        return [*older, *newest][-_MOST_ENDED_CODES:]
