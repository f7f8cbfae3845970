"""What the credential secret guards: credential ids, passkeys and the persistent token."""

import hmac
import struct
from collections.abc import Iterable, Iterator

import cbor2

from qey.crypto.symmetric import Seal, derive, pad, unpad
from qey.storage.credential import Credential, Found, Passkey, User
from qey.storage.database import Database
from qey.storage.errors import StoreDamaged
from qey.storage.row import CONTENT_SIZE, Row

ID_SIZE = 64
_ID_VERSION = b"\x01"
_ID_CONTENT = struct.Struct(">32shB")  # seed, algorithm, flags
_CRED_PROTECT, _DISCOVERABLE, _THIRD_PARTY_PAYMENT, _LARGE_BLOB_KEY = 0x03, 0x04, 0x08, 0x10


class Vault:
    def __init__(self, secret: bytes, database: Database) -> None:
        self._secret = secret
        self._database = database
        self._ids = Seal(derive(secret, "credential id"))
        self._rows = Seal(derive(secret, "passkey row"))
        self._index_key = derive(secret, "index")
        self._damaged: set[int] = set()

    # Credential ids

    def wrap(self, credential: Credential, rp_id_hash: bytes) -> bytes:
        flags = (
            credential.cred_protect
            | credential.discoverable * _DISCOVERABLE
            | credential.third_party_payment * _THIRD_PARTY_PAYMENT
            | credential.has_large_blob_key * _LARGE_BLOB_KEY
        )
        content = _ID_CONTENT.pack(credential.seed, credential.algorithm, flags)
        return _ID_VERSION + self._ids.close(content, _ID_VERSION + rp_id_hash)

    def find(self, credential_id: bytes, rp_id_hash: bytes) -> Found | None:
        """The credential, if this key made it for this RP and it has not been deleted."""
        credential = self._unwrap(credential_id, rp_id_hash)
        if credential is None:
            return None
        if credential.discoverable:
            return self.passkey_by_id(credential_id)
        return Found(credential_id, credential)

    def _unwrap(self, credential_id: bytes, rp_id_hash: bytes) -> Credential | None:
        if len(credential_id) != ID_SIZE or not credential_id.startswith(_ID_VERSION):
            return None
        content = self._ids.open(credential_id[1:], _ID_VERSION + rp_id_hash)
        if content is None:
            return None
        seed, algorithm, flags = _ID_CONTENT.unpack(content)
        return Credential(
            seed,
            algorithm,
            discoverable=bool(flags & _DISCOVERABLE),
            cred_protect=flags & _CRED_PROTECT,
            third_party_payment=bool(flags & _THIRD_PARTY_PAYMENT),
            has_large_blob_key=bool(flags & _LARGE_BLOB_KEY),
        )

    # Passkeys. They are known by their position in the order of creation, so that a site's
    # accounts can be counted and ordered without opening any.

    def positions(self, rp_id_hash: bytes, max_cred_protect: int) -> list[int]:
        """A site's passkeys, newest first, but for those found to be damaged."""
        found = self._database.positions(self._index(b"rp", rp_id_hash), max_cred_protect)
        return [position for position in found if position not in self._damaged]

    def positions_by_site(self) -> list[list[int]]:
        return self._database.positions_by_site()

    def passkeys_at(self, positions: Iterable[int]) -> Iterator[Found]:
        """Open passkeys one by one, passing over any whose row is damaged."""
        for position in positions:
            try:
                found = self._open(self._database.row_at(position))
            except StoreDamaged:
                found = None
            if found:
                yield found
            else:
                self._damaged.add(position)

    def passkey_by_id(self, credential_id: bytes) -> Found | None:
        return self._open(self._database.row_for(self._index(b"id", credential_id)))

    def add(self, passkey: Passkey, cred_protect: int) -> None:
        """Store a passkey, in place of any for the same account. Raises StoreFull."""
        position = self._database.next_position()
        self._database.put(self._seal(passkey, cred_protect, position))
        self._damaged.discard(position)

    def update(self, passkey: Passkey) -> None:
        """Rewrite a stored passkey, which keeps its position."""
        row = self._database.row_for(self._index(b"id", passkey.credential_id))
        assert row is not None
        self._database.put(self._seal(passkey, row.cred_protect, row.position))

    def delete(self, credential_id: bytes) -> None:
        self._database.delete(self._index(b"id", credential_id))

    def _index(self, kind: bytes, value: bytes) -> bytes:
        return hmac.digest(self._index_key, kind + b"\0" + value, "sha256")[:16]

    def _seal(self, passkey: Passkey, cred_protect: int, position: int) -> Row:
        row = Row(
            position=position,
            epoch=self._database.epoch,
            rp=self._index(b"rp", passkey.rp_id_hash),
            credential=self._index(b"id", passkey.credential_id),
            account=self._index(b"account", passkey.rp_id_hash + passkey.user.id),
            cred_protect=cred_protect,
            sealed=b"",
        )
        credential_id, rp_id_hash, rp_id, user, cred_blob = passkey
        fields = cbor2.dumps([credential_id, rp_id_hash, rp_id, *user, cred_blob])
        sealed = self._rows.close(pad(fields, CONTENT_SIZE), row.context())
        return row._replace(sealed=sealed)

    def _open(self, row: Row | None) -> Found | None:
        content = self._rows.open(row.sealed, row.context()) if row else None
        if content is None:
            return None
        credential_id, rp_id_hash, rp_id, *user, cred_blob = cbor2.loads(unpad(content))
        passkey = Passkey(credential_id, rp_id_hash, rp_id, User(*user), cred_blob)
        credential = self._unwrap(passkey.credential_id, passkey.rp_id_hash)
        assert credential is not None
        return Found(passkey.credential_id, credential, passkey)

    # What CTAP 2.3 lets a platform remember between power-ups

    def persistent_token(self, nonce: bytes) -> bytes:
        return derive(self._secret + nonce, "persistent token")

    def device_identifier(self) -> bytes:
        return derive(self._secret, "device identifier", 16)

    def store_state(self) -> bytes:
        return derive(self._secret + self._database.revision(), "store state", 16)
