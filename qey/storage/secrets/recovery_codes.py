"""Keeps track of the recovery code that backups are made for."""

import contextlib
from collections.abc import Callable

from qey.crypto.symmetric import Seal, derive
from qey.shared.recovery_code import NAME_SIZE, BackupRecipient
from qey.storage.errors import Locked, StoreError
from qey.storage.medium.members import KeptRecipient
from qey.storage.medium.vital import BY_PASSPHRASE, VitalFiles, VitalRecord
from qey.storage.secrets.ring import Ring

_OPEN_KEY_SIZE = 32
_MOST_ENDED_CODES = 8
_UNREADABLE = b""  # in place of the name of a file's recovery code


class RecoveryCodes:
    """Chooses between the recovery file that the settings name and the recipient in the record.

    The file wins. The key cannot write that file, so a reset or a new recovery code revokes it
    instead: the record notes the name of its recovery code, with the file's stamp, until someone
    enters that recovery code again.
    """

    def __init__(self, vital: VitalFiles, ring: Callable[[], Ring]) -> None:
        self._vital = vital
        self._ring = ring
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
    def public(self) -> BackupRecipient | KeptRecipient | None:
        """Give the recovery code's name and public key, which even a locked key knows."""
        return self._file if self.file_holds else self._vital.record.own_recovery

    @property
    def name(self) -> bytes | None:
        return self.public.name if self.public else None

    @property
    def own(self) -> BackupRecipient | None:
        kept = self._vital.record.own_recovery
        return _opened(kept, self._ring()) if kept else None

    @property
    def current(self) -> BackupRecipient | None:
        """Give what backups are encrypted to. Raises Locked."""
        return self._file if self.file_holds else self.own

    def start(self) -> None:
        """Copy the file into the record, which is all that a rescue reads.

        A recovery code that the file has replaced is dropped, or it would come back without it.
        """
        record = self._vital.record
        if self._file and self.file_holds:
            record = record._replace(own_recovery=None, file_recovery=_kept(self._file))
        elif not self.file_holds:
            record = record._replace(file_recovery=None)
        if record != self._vital.record:
            with contextlib.suppress(StoreError):
                self._vital.save(record)

    def keep(self, recipient: BackupRecipient) -> None:
        self._vital.commit(sealed(self.adopted(self._vital.record, recipient), self._ring()))

    def carried_into(self, record: VitalRecord) -> VitalRecord:
        """Give a rescued record this card's recovery code, or else let it keep the one it had."""
        own = self._vital.record
        kept = own.own_recovery or record.file_recovery or record.own_recovery
        return record._replace(own_recovery=kept, file_recovery=None, ended_codes=own.ended_codes)

    def adopted(self, record: VitalRecord, recipient: BackupRecipient) -> VitalRecord:
        """Give the record this recovery code, which was just entered, in place of any other."""
        is_the_files = self._file is not None and self._file.name == recipient.name
        revoked = [each for each in self._revoked() if each[:NAME_SIZE] != recipient.name]
        return record._replace(
            own_recovery=None if is_the_files else _kept(recipient),
            file_recovery=_kept(recipient) if is_the_files else None,
            ended_codes=tuple(revoked),
        )

    def without_any(self, record: VitalRecord) -> VitalRecord:
        return record._replace(own_recovery=None, ended_codes=tuple(self._revoked()))

    def _revoked(self) -> list[bytes]:
        """List the recovery files to note as revoked, with the present one.

        That of the last backup is among them, since the settings may not name it just now.
        """
        record = self._vital.record
        opened_by = record.last_backup.opened_by if record.last_backup else b""
        last = None if opened_by in (b"", BY_PASSPHRASE) else opened_by
        newest = dict.fromkeys(each for each in (last, self._file_id) if each is not None)
        older = [each for each in record.ended_codes if each not in newest]
        return [*older, *newest][-_MOST_ENDED_CODES:]


def sealed(record: VitalRecord, ring: Ring) -> VitalRecord:
    """Seal the recipient's shared key under the PIN, as soon as the ring has a secret for that.

    The shared key vouches for a backup, so a copy of the card is then not enough to forge one.
    """
    kept = record.own_recovery
    if kept is None or len(kept.shared_key) > _OPEN_KEY_SIZE or not ring.seals_new_passkeys:
        return record
    if (secret := ring[ring.newest(needs_pin=True)].value) is None:
        return record
    closed = _seal(secret).close(kept.shared_key, kept.name)
    return record._replace(own_recovery=kept._replace(shared_key=closed))


def rescued_from(record: VitalRecord) -> KeptRecipient | None:
    """Give the recipient of a rescued card, unless its ring lacks the secret that opens that."""
    kept = record.file_recovery or record.own_recovery
    with contextlib.suppress(Locked):
        return kept and _kept(_opened(kept, record.ring))
    return None


def _kept(recipient: BackupRecipient) -> KeptRecipient:
    return KeptRecipient(recipient.public_key, recipient.name, recipient.shared_key)


def _opened(kept: KeptRecipient, ring: Ring) -> BackupRecipient:
    if len(kept.shared_key) == _OPEN_KEY_SIZE:
        return BackupRecipient(kept.public_key, kept.shared_key)
    for secret in filter(None, (each.value for each in ring)):
        if shared_key := _seal(secret).open(kept.shared_key, kept.name):
            return BackupRecipient(kept.public_key, shared_key)
    raise Locked


def _seal(secret: bytes) -> Seal:
    return Seal(derive(secret, "recipient"))
