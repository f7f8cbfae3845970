"""Sealed records, for any application of the key."""

from collections.abc import Iterator
from typing import NamedTuple

from qey.shared.kinds import Purpose
from qey.shared.limits import MAX_NAME_SIZE
from qey.storage.credential import Credential, Found, Passkey, User
from qey.storage.credentials import Credentials

MAX_HANDLE_SIZE, MAX_DATA_SIZE = 64, 256


class SealedRecord(NamedTuple):
    handle: bytes  # the application's own: a record replaces one that has the same
    name: str
    seed: bytes  # 32 secret bytes
    data: bytes = b""

    def __repr__(self) -> str:
        return "<a sealed record>"


class Records:
    """Those of one purpose. Each is a row like a passkey's.

    So it is sealed under the PIN, counted, backed up, restored, rescued and erased with the rest,
    and an application needs no storage of its own. A locked key sees only those that are open.
    """

    def __init__(self, credentials: Credentials, purpose: Purpose) -> None:
        self._credentials = credentials
        self._purpose = purpose

    def __iter__(self) -> Iterator[SealedRecord]:
        """The newest first."""
        for found, stored in self._rows():
            user = stored.user
            yield SealedRecord(user.id, user.name or "", found.credential.seed, stored.cred_blob)

    def put(self, record: SealedRecord) -> None:
        """Raises Locked or StoreFull, and ValueError for a record that is too large."""
        sizes = len(record.handle), len(record.name.encode()), len(record.data)
        if any(map(int.__gt__, sizes, (MAX_HANDLE_SIZE, MAX_NAME_SIZE, MAX_DATA_SIZE))):
            raise ValueError("The record does not fit a row.")
        purpose, vault = self._purpose, self._credentials.vault_to_write()
        credential = Credential(record.seed, purpose.algorithm, True, purpose=purpose)
        made = vault.wrap(credential, purpose.rp_id_hash, sealed=True)
        user = User(record.handle, record.name, "")
        vault.add(made, Passkey(made.id, purpose.rp_id_hash, purpose.rp_id, user, record.data))

    def delete(self, handle: bytes) -> None:
        for found, stored in self._rows():
            if stored.user.id == handle:
                self._credentials.vault_to_write().delete(found)

    def _rows(self) -> Iterator[tuple[Found, Passkey]]:
        held = self._credentials.vault().passkeys_of(self._purpose.rp_id_hash)
        return ((each, each.passkey) for each in held if each.passkey)
