"""Opens the rows of a backup, in which passkeys and records lie side by side."""

from collections.abc import Iterator
from typing import NamedTuple

from qey.shared.kinds import Purpose
from qey.storage.backups.snapshot import Contents
from qey.storage.contents.credential import Found, Passkey, RowFields
from qey.storage.contents.records import SealedRecord
from qey.storage.contents.vault import Ciphers
from qey.storage.medium.row import Row


class OpenRow(NamedTuple):
    """Holds a decrypted row: the credential in its id, and its passkey or its record."""

    found: Found
    content: Passkey | SealedRecord

    @classmethod
    def of(cls, ciphers: Ciphers, row: Row) -> "OpenRow | None":
        """Open a row, or return None if none of these secrets has sealed it."""
        if (unsealed := ciphers.unseal(row)) is None:
            return None
        found, fields = unsealed
        kind = SealedRecord if found.credential.purpose.is_record else Passkey
        return cls(found, kind.from_row(fields))

    @property
    def purpose(self) -> Purpose:
        return self.found.credential.purpose

    def fields(self) -> RowFields:
        """Lay the content out as a row again."""
        if isinstance(self.content, SealedRecord):
            return self.content.to_row(self.found)
        return self.content.to_row()

    def names(self) -> tuple[str, str]:
        """Name the row for its owner: by its site or else its kind, and by its account."""
        kind = f"({self.purpose.noun})"
        if isinstance(self.content, SealedRecord):
            return kind, self.content.name
        return (
            self.content.rp_id if self.purpose is Purpose.SIGN_IN else kind,
            self.content.user.name,
        )


def open_rows(contents: Contents) -> Iterator[OpenRow]:
    """Open each row of a backup whose secret the backup does not keep sealed."""
    ciphers = Ciphers(contents.record.ring)
    return filter(None, (OpenRow.of(ciphers, row) for row in contents.rows))
