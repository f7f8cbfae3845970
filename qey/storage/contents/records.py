"""Sealed records, for any application of the key."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import cbor2

from qey.crypto.algorithms import SEED_SIZE
from qey.shared.kinds import Purpose
from qey.shared.limits import MAX_NAME_SIZE
from qey.storage.contents import labels
from qey.storage.contents.credential import Credential, CredProtect, Found, Passkey, User
from qey.storage.contents.credentials import Credentials
from qey.storage.contents.ids import record_site
from qey.storage.medium.database import Entry
from qey.storage.medium.files import Files

MAX_HANDLE_SIZE, MAX_DATA_SIZE = 64, 320
COUNTER_SIZE = 8  # which come before the data


class SealedRecord(NamedTuple):
    handle: bytes  # the application's own: a new record replaces one that has the same
    name: str
    data: bytes
    counter: int = 0  # it only rises, so twins agree on the higher
    label: bytes | None = None  # what even a locked key can read; ``labels`` gives it back

    def __repr__(self) -> str:
        return "<a sealed record>"


class Records:
    """Those of one purpose. Each is a row like a passkey's.

    So it is sealed under the PIN, counted, backed up, restored, rescued, carried to a spare and
    erased with the rest, and an application needs no storage of its own. A locked key sees only
    those that are open, and the labels of all.
    """

    def __init__(self, files: Files, credentials: Credentials, purpose: Purpose) -> None:
        self._files = files
        self._database = files.database
        self._credentials = credentials
        self._purpose = purpose

    def count(self) -> int:
        return self._database.count_at(record_site(self._purpose))

    def __iter__(self) -> Iterator[tuple[SealedRecord, bool]]:
        """The newest first, each with whether the PIN seals it."""
        vault = self._credentials.vault()
        return ((_record(each), vault.is_sealed(each)) for each in vault.records(self._purpose))

    def get(self, handle: bytes) -> SealedRecord | None:
        found = self._credentials.vault().record(self._purpose, handle)
        return _record(found) if found else None

    def put(self, *records: SealedRecord, second_factor: bool = False) -> None:
        """All or none. Raises Locked or StoreFull, and ValueError for one that is too large."""
        _require_fit(*records)
        purpose, vault = self._purpose, self._credentials.vault_to_write()
        entries, first = [], self._database.next_position()
        for position, record in enumerate(records, first):
            seed = os.urandom(SEED_SIZE)  # so that no two records ever have one id
            credential = Credential(seed, 0, True, CredProtect.REQUIRED, purpose=purpose)
            made = vault.wrap(credential, purpose.rp_id_hash, sealed=not second_factor)
            entries.append(self._entry(made._replace(position=position), record))
        self._database.put(entries)

    def update(self, handle: bytes, record: SealedRecord) -> None:
        """It keeps its secret, and stays the same record for a twin, even with another handle."""
        self._rewrite(handle, record, edit=True)

    def count_on(self, record: SealedRecord) -> None:
        """That is no edit, so it never outweighs a twin's."""
        self._rewrite(record.handle, record._replace(counter=record.counter + 1), edit=False)

    def _rewrite(self, handle: bytes, record: SealedRecord, *, edit: bool) -> None:
        _require_fit(record)
        found = self._credentials.vault_to_write().record(self._purpose, handle)
        assert found is not None
        self._database.put([self._entry(found, record)], renaming=True, edit=edit)

    def delete(self, handle: bytes) -> None:
        vault = self._credentials.vault_to_write()
        if found := vault.record(self._purpose, handle):
            vault.delete(found)

    def _entry(self, found: Found, record: SealedRecord) -> Entry:
        purpose, content = self._purpose, record.counter.to_bytes(COUNTER_SIZE) + record.data
        user = User(record.handle, record.name)
        stored = Passkey(found.id, purpose.rp_id_hash, purpose.rp_id, user, content)
        entry = self._credentials.vault().entry(found, stored)
        if record.label is None:
            return entry
        return entry._replace(label=self._packed(entry.row.credential, record.handle, record.label))

    # These work on a locked key too.

    def labels(self) -> dict[bytes, bytes]:
        """By handle."""
        return dict(self._labelled().values())

    def relabel(self, handle: bytes, label: bytes) -> None:
        """For what is not worth a backup, such as a count of uses."""
        for credential, (own, _) in self._labelled().items():
            if own == handle:
                self._database.relabel(credential, self._packed(credential, handle, label))

    def credentials(self, prefix: bytes = b"") -> list[bytes]:
        """For ``Store.erase``: all, or the labelled ones whose handles begin so."""
        if not prefix:
            return self._database.credentials_at(record_site(self._purpose))
        return [key for key, (handle, _) in self._labelled().items() if handle.startswith(prefix)]

    def _labelled(self) -> dict[bytes, tuple[bytes, bytes]]:
        own = set(self.credentials())
        found = labels.scan(self._files.vital.power_up_key, self._database.labels()) if own else ()
        return {key: tuple(cbor2.loads(label)) for key, label in found if key in own}

    def _packed(self, credential: bytes, handle: bytes, label: bytes) -> bytes:
        return labels.pack(self._files.vital.power_up_key, credential, cbor2.dumps([handle, label]))


def _require_fit(*records: SealedRecord) -> None:
    for record in records:
        sizes = len(record.handle), len(record.name.encode()), len(record.data)
        if any(map(int.__gt__, sizes, (MAX_HANDLE_SIZE, MAX_NAME_SIZE, MAX_DATA_SIZE))):
            raise ValueError("The record does not fit a row.")


def _record(found: Found) -> SealedRecord:
    assert found.passkey is not None
    user, content = found.passkey.user, found.passkey.cred_blob
    counter = int.from_bytes(content[:COUNTER_SIZE])
    return SealedRecord(user.id, user.name, content[COUNTER_SIZE:], counter)
