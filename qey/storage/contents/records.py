"""Stores sealed records, for any application of the key."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import cbor2

from qey.crypto.algorithms import SEED_SIZE
from qey.shared.kinds import Purpose
from qey.shared.limits import MAX_NAME_SIZE
from qey.storage.contents import labels
from qey.storage.contents.credential import Credential, CredProtect, Found, RowFields
from qey.storage.contents.credentials import Credentials
from qey.storage.contents.ids import record_site
from qey.storage.medium.database import Entry
from qey.storage.medium.files import Files

MAX_HANDLE_SIZE, MAX_DATA_SIZE = 64, 320
_COUNTER_SIZE = 8  # in a row, these bytes come before the data


class SealedRecord(NamedTuple):
    """Holds one secret or setting of an application, such as an account for one-time codes."""

    handle: bytes  # the application's own: a new record replaces one that has the same
    name: str
    data: bytes
    counter: int = 0  # it only rises, so twins agree on the higher
    # What even a locked key can read. It lies beside the row, so only ``Records.labels`` gives it
    # back. An update with None keeps the label that the record has.
    label: bytes | None = None

    @classmethod
    def from_row(cls, fields: RowFields) -> "SealedRecord":
        *_, handle, name, _, content = fields
        return cls(handle, name, content[_COUNTER_SIZE:], int.from_bytes(content[:_COUNTER_SIZE]))

    def to_row(self, found: Found) -> RowFields:
        """Lay the record out as a row, under the id and the purpose of its credential."""
        purpose, content = (
            found.credential.purpose,
            self.counter.to_bytes(_COUNTER_SIZE) + self.data,
        )
        return found.id, purpose.rp_id_hash, purpose.rp_id, self.handle, self.name, "", content

    def __repr__(self) -> str:
        return "<a sealed record>"


class Records:
    """Stores the records of one purpose, each in a row like a passkey's.

    So it is sealed under the PIN, counted, backed up, restored, rescued, carried to a spare and
    erased with the rest, and an application needs no storage of its own. A locked key sees only
    those that are open, and the labels of all.

    A merge may bring a second record for a handle, which then lies *aside*. If it is another
    secret, as in a slot, only ``swap_in`` reaches it. A setting's or an account's goes with the
    record in use, when that is replaced, renamed or deleted.
    """

    def __init__(self, files: Files, credentials: Credentials, purpose: Purpose) -> None:
        self._files = files
        self._database = files.database
        self._credentials = credentials
        self._purpose = purpose
        self._aside_follows = purpose in (Purpose.OTP, Purpose.SETTING)

    def count(self) -> int:
        return self._credentials.count_of(self._purpose)

    def __iter__(self) -> Iterator[tuple[SealedRecord, bool]]:
        """Yield the records, newest first, each with whether the PIN seals it."""
        vault = self._credentials.vault()
        rows = (row for row in vault.rows_of(self._purpose) if not row[0].aside)
        return ((SealedRecord.from_row(fields), vault.is_sealed(found)) for found, fields in rows)

    def get(self, handle: bytes) -> SealedRecord | None:
        row = self._credentials.vault().row_with_handle(self._purpose, handle)
        return SealedRecord.from_row(row[1]) if row else None

    def put(self, *records: SealedRecord, second_factor: bool = False) -> None:
        """Store all of these records or none, each in place of any that has its handle.

        Raises Locked or StoreFull, and ValueError for one that is too large.
        """
        self._database.put(self.adding(*records, second_factor=second_factor))

    def adding(self, *records: SealedRecord, second_factor: bool = False) -> list[Entry]:
        """Prepare what ``put`` stores, for one ``Store.write`` with other changes."""
        _require_fit(*records)
        purpose, vault = self._purpose, self._credentials.vault_to_write()
        entries, first = [], self._database.next_position()
        for position, record in enumerate(records, first):
            seed = os.urandom(SEED_SIZE)  # so that no two records ever have one id
            credential = Credential(seed, 0, True, CredProtect.REQUIRED, purpose=purpose)
            made = vault.wrap(credential, purpose.rp_id_hash, sealed=not second_factor)
            entry = self._entry(made._replace(position=position), record)
            entries.append(entry._replace(replaces=self._rows_for(record.handle)))
        return entries

    def update(self, handle: bytes, record: SealedRecord) -> None:
        """Rewrite the record that has this handle.

        It stays under its secret of the ring, and is the same record for a twin, even with another
        handle.
        """
        self._database.put(self.editing(handle, record))

    def editing(self, handle: bytes, record: SealedRecord) -> list[Entry]:
        """Prepare what ``update`` stores, for one ``Store.write`` with other changes."""
        entry, vault = self._rewritten(handle, record), self._credentials.vault()
        own = self._rows_for(handle)
        in_the_way = [each for each in self._rows_for(record.handle) if each not in own]
        entries = [entry._replace(replaces=in_the_way)]
        for found, fields in vault.rows_with(each for each in own if each != entry.row.credential):
            copy = SealedRecord.from_row(fields)._replace(handle=record.handle, name=record.name)
            entries.append(self._entry(found, copy))
        return [each._replace(is_edit=True) for each in entries]

    def count_on(self, record: SealedRecord) -> None:
        """Add one to a record's counter. That is no edit, so it never outweighs a twin's."""
        counted = record._replace(counter=record.counter + 1)
        self._database.put([self._rewritten(record.handle, counted)])

    def _rewritten(self, handle: bytes, record: SealedRecord) -> Entry:
        _require_fit(record)
        row = self._credentials.vault_to_write().row_with_handle(self._purpose, handle)
        assert row is not None
        return self._entry(row[0], record)

    def delete(self, handle: bytes) -> None:
        if self._credentials.vault_to_write().row_with_handle(self._purpose, handle):
            self._database.delete(*self._rows_for(handle))

    def aside(self) -> list[tuple[Found, SealedRecord]]:
        """List the records that lie aside, oldest first, each with its label."""
        vault = self._credentials.vault()
        rows = reversed([row for row in vault.rows_of(self._purpose) if row[0].aside])
        return [(found, self._with_label(found, fields)) for found, fields in rows]

    def swap_in(self, found: Found, record: SealedRecord) -> None:
        """Put a record that lies aside in use, and set the other aside. Neither is edited."""
        entries = [self._entry(found._replace(aside=False), record)]
        if row := self._credentials.vault_to_write().row_with_handle(self._purpose, record.handle):
            entries.append(self._entry(row[0]._replace(aside=True), SealedRecord.from_row(row[1])))
        self._database.put(entries)

    def _with_label(self, found: Found, fields: RowFields) -> SealedRecord:
        credential = self._credentials.vault().row(found, fields).credential
        return SealedRecord.from_row(fields)._replace(label=self._label_of(credential))

    def _rows_for(self, handle: bytes) -> list[bytes]:
        vault = self._credentials.vault()
        return vault.rows_for(self._purpose.rp_id_hash, handle, with_aside=self._aside_follows)

    def _entry(self, found: Found, record: SealedRecord) -> Entry:
        """Seal a record with its new label, or else with the one that its row has now."""
        row = self._credentials.vault().row(found, record.to_row(found))
        label = self._label_of(row.credential) if record.label is None else record.label
        if label is None:
            return Entry(row)
        return Entry(row, label=self._packed(row.credential, record.handle, label))

    def _label_of(self, credential: bytes) -> bytes | None:
        stored = labels.scan(self._files.vital.power_up_key, self._database.label(credential))
        return next((labels.text_of(label) for _, label in stored), None)

    # These work on a locked key too.

    def labels(self) -> dict[bytes, bytes]:
        """Map the handle of each record in use that has a label to that label."""
        return dict(self._labelled(with_aside=False).values())

    def relabel(self, handle: bytes, label: bytes) -> None:
        """Change only a label, for what is not worth a backup, such as a count of uses."""
        for credential, (own, _) in self._labelled(with_aside=False).items():
            if own == handle:
                self._database.relabel(credential, self._packed(credential, handle, label))

    def count_aside(self) -> int:
        site = record_site(self._purpose)
        return self._database.count_at(site) - self._database.count_at(site, with_aside=False)

    def credentials(self, prefix: bytes = b"") -> list[bytes]:
        """List rows for ``Store.erase``: all, or the labelled ones whose handles begin so."""
        if not prefix:
            return self._database.credentials_at(record_site(self._purpose), with_aside=True)
        labelled = self._labelled(with_aside=True).items()
        return [key for key, (handle, _) in labelled if handle.startswith(prefix)]

    def _labelled(self, *, with_aside: bool) -> dict[bytes, tuple[bytes, bytes]]:
        own = set(self._database.credentials_at(record_site(self._purpose), with_aside=with_aside))
        found = labels.scan(self._files.vital.power_up_key, self._database.labels()) if own else ()
        return {key: tuple(cbor2.loads(label)) for key, label in found if key in own}

    def _packed(self, credential: bytes, handle: bytes, label: bytes) -> bytes:
        return labels.pack(self._files.vital.power_up_key, credential, labels.of(handle, label))


def _require_fit(*records: SealedRecord) -> None:
    for record in records:
        sizes = len(record.handle), len(record.name.encode()), len(record.data)
        if any(map(int.__gt__, sizes, (MAX_HANDLE_SIZE, MAX_NAME_SIZE, MAX_DATA_SIZE))):
            raise ValueError("The record does not fit a row.")
