"""Makes and opens what the ring guards: credential ids, rows and the persistent token."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cbor2

from qey.crypto.algorithms import ES256
from qey.crypto.symmetric import Seal, derive, pad, unpad
from qey.shared.kinds import RECORDS, Purpose
from qey.storage.contents import ids
from qey.storage.contents.credential import Credential, CredProtect, Found, Passkey, RowFields
from qey.storage.errors import Locked, StoreDamaged
from qey.storage.history import keys
from qey.storage.medium.database import Database, Entry
from qey.storage.medium.row import CONTENT_SIZE, Row, account_aside
from qey.storage.secrets.ring import Ring

_RECORD_SITES = frozenset(map(ids.record_site, RECORDS))

UnsealedRow = tuple[Found, RowFields]  # the credential in its id, and all that it had sealed


class RowCipher:
    """Seals, unseals and indexes rows under one secret. It needs no database."""

    def __init__(self, ring: Ring, number: int) -> None:
        secret = ring[number].value
        assert secret is not None
        self.number = number
        self.ids = ids.Ids(secret, ids.Marks(ring[number].probe_key))
        self._rows = Seal(derive(secret, "passkey row"))
        self.versions = Seal(derive(secret, "versions"))  # those that a note holds
        self._index_key = ids.index_key(secret)

    def site_index(self, rp_id_hash: bytes) -> bytes:
        return ids.site_index(self._index_key, rp_id_hash)

    def account_index(self, rp_id_hash: bytes, handle: bytes) -> bytes:
        return ids.index(self._index_key, b"account", rp_id_hash + handle)

    def id_index(self, credential_id: bytes) -> bytes:
        """Compute the index of an id's row.

        A locked key can do that too for an id with a mark, and so knows whether it was deleted.
        """
        if ids.has_version_1_form(credential_id):
            return ids.index(self._index_key, b"id", credential_id)
        return self.ids.marks.row_index(credential_id)

    def seal(
        self, fields: RowFields, cred_protect: int, position: int, epoch: int, aside: bool = False
    ) -> Row:
        credential_id, rp_id_hash, _, handle, *_ = fields
        credential, account = self.id_index(credential_id), self.account_index(rp_id_hash, handle)
        row = Row(
            position=position,
            epoch=epoch,
            rp=ids.own_site(rp_id_hash) or self.site_index(rp_id_hash),
            credential=credential,
            account=account_aside(account, credential) if aside else account,
            cred_protect=cred_protect,
            sealed=b"",
        )
        sealed = self._rows.close(pad(cbor2.dumps(fields), CONTENT_SIZE), row.context())
        return row._replace(sealed=sealed)

    def unseal(self, row: Row | None) -> UnsealedRow | None:
        """Decrypt a row of either kind, or return None if it is not under this secret."""
        content = self._rows.open(row.sealed, row.context()) if row else None
        if row is None or content is None:
            return None
        credential_id, rp_id_hash, *_ = fields = tuple(cbor2.loads(unpad(content)))
        credential = self.ids.unwrap(credential_id, rp_id_hash)
        assert credential is not None
        return Found(credential_id, credential, self.number, None, row.position, row.aside), fields


def _as_passkey(unsealed: UnsealedRow | None) -> Found | None:
    """Read a row as a passkey, or return None for a record. This keeps all records from FIDO."""
    if unsealed is None or unsealed[0].credential.purpose.is_record:
        return None
    found, fields = unsealed
    return found._replace(passkey=Passkey.from_row(fields))


class Ciphers(dict[int, RowCipher]):
    """Maps the place of each secret of a ring that can be read to its cipher, newest first."""

    def __init__(self, ring: Ring) -> None:
        readable = (number for number in reversed(range(len(ring))) if ring[number].value)
        super().__init__((number, RowCipher(ring, number)) for number in readable)

    def unseal(self, row: Row | None) -> UnsealedRow | None:
        return next(filter(None, (cipher.unseal(row) for cipher in self.values())), None)

    def unwrap(self, credential_id: bytes, rp_id_hash: bytes) -> Found | None:
        """Open an id, whether or not its credential has been deleted."""
        for cipher in self.values():
            if credential := cipher.ids.unwrap(credential_id, rp_id_hash):
                return Found(credential_id, credential, cipher.number)
        return None


class Recognized(NamedTuple):
    id: bytes
    algorithm: int


class Vault:
    """Finds and stores credentials, as far as the ring is open.

    A locked key's vault finds only those under its open secrets.

    Nothing says which secret an id or a row is under, so each is tried, the newest first. Passkeys
    are known by their position in the order of creation, so that a site's accounts can be counted
    and ordered without opening any.
    """

    def __init__(
        self, ring: Ring, database: Database, *, has_version_1_ids: bool, knows_deletions: bool
    ) -> None:
        self.ring = ring
        self._database = database
        self._has_version_1_ids = has_version_1_ids
        self._knows_deletions = knows_deletions
        self._ciphers = Ciphers(ring)
        self._names = [each.name for each in ring]
        self._unreadable: set[int] = set()

    # Credential ids

    def can_seal(self) -> bool:
        return not self.ring or self.ring.newest(needs_pin=True) in self._ciphers

    def wrap(self, credential: Credential, rp_id_hash: bytes, *, sealed: bool = False) -> Found:
        """Make the id of a new credential, or raise Locked.

        Even if the credential is not sealed, the hmac-secret that it gives after a PIN is.
        """
        number, for_pin = self.ring.newest(needs_pin=sealed), self.ring.newest(needs_pin=True)
        if number not in self._ciphers:
            raise Locked
        if number != for_pin:
            credential = credential._replace(uv_secret=self._names[for_pin])
        if credential.discoverable and credential.purpose is Purpose.SIGN_IN:
            credential = credential._replace(outlives_row=True)
        return Found(self._ciphers[number].ids.wrap(credential, rp_id_hash), credential, number)

    def find(self, credential_id: bytes, rp_id_hash: bytes) -> Found | None:
        """Return the credential, if this key made it for this RP and it has not been deleted.

        A passkey's id has all that it needs to sign. So one that has no row, as after a restore
        from an older backup, is found too, unless it may have been deleted or replaced.
        """
        found = self._ciphers.unwrap(credential_id, rp_id_hash)
        if found is None or not found.credential.discoverable:
            return found
        cipher = self._ciphers[found.secret]
        if stored := self._passkey_under(cipher, credential_id):
            return stored
        outlives = found.credential.outlives_row and self._never_held(
            cipher.id_index(credential_id)
        )
        return found if outlives else None

    def _never_held(self, credential: bytes) -> bool:
        return self._knows_deletions and not self._database.notes.has(keys.of_row(credential))

    def recognize(
        self, credential_ids: Sequence[bytes], rp_id_hash: bytes, *, held_only: bool = False
    ) -> Recognized | None:
        """Find the first id under a sealed secret that the key would sign a silent probe with.

        ``held_only`` leaves out a passkey that has no row.
        """
        sealed = [each for each in self.ring if each.value is None]
        for marks in (ids.Marks(each.probe_key) for each in sealed if each.probe_key):
            for credential_id in credential_ids:
                if (traits := marks.read(credential_id, rp_id_hash)) is None:
                    continue
                index = marks.row_index(credential_id)
                may_outlive = not held_only and ids.has_todays_form(credential_id)
                if (
                    not traits.discoverable
                    or self._database.row_for(index)
                    or (may_outlive and self._never_held(index))
                ):
                    return Recognized(credential_id, traits.algorithm)
        if self._has_version_1_ids and 0 not in self._ciphers:
            from qey.storage import old_formats

            if possible := old_formats.first_possible_id(self.ring[0], credential_ids):
                return Recognized(possible, ES256)
        return None

    def first_hidden(self, credential_ids: Sequence[bytes], rp_id_hash: bytes) -> bytes | None:
        """Find the first id of this key that credProtect 3 hides. Even a locked key can tell."""
        marks = [ids.Marks(each.probe_key) for each in self.ring if each.probe_key]
        hidden = (it for it in credential_ids for each in marks if each.is_hidden(it, rp_id_hash))
        return next(hidden, None)

    def is_sealed(self, found: Found) -> bool:
        return not self.ring[found.secret].exposed

    def count_unsealed(self) -> int:
        """Count the stored credentials that some card gives away without a PIN."""
        return sum(not self.is_sealed(each) for each in self.passkeys())

    def secrets_needed(self, found: Found) -> int:
        """Count how many of the ring's secrets a backup must have to hold this credential whole."""
        return max(found.secret, self._uv_secret(found.credential) or 0) + 1

    def cred_random(self, credential: Credential, *, verified: bool) -> bytes | None:
        """Derive hmac-secret's key for a credential.

        Returns None if that takes a secret which the key lacks, having been restored from an older
        backup.
        """
        if not (verified and credential.uv_secret):
            return derive(credential.seed, "hmac-secret/uv" if verified else "hmac-secret/no-uv")
        number = self._uv_secret(credential)
        if number is None:
            return None
        return derive(self._value(number) + credential.seed, "hmac-secret/uv")

    def _uv_secret(self, credential: Credential) -> int | None:
        name = credential.uv_secret
        return self._names.index(name) if name in self._names else None

    def _value(self, number: int) -> bytes:
        if value := self.ring[number].value:
            return value
        raise Locked

    # Passkeys

    def revision(self) -> bytes:
        """Return a random value that changes whenever a row does."""
        return self._database.revision()

    def positions(self, rp_id_hash: bytes, max_cred_protect: int) -> list[int]:
        """List a site's rows, newest first, without those that have been found unreadable."""
        found = self._database.positions(self._site_indexes(rp_id_hash), max_cred_protect)
        return [position for position in found if position not in self._unreadable]

    def _site_indexes(self, rp_id_hash: bytes) -> list[bytes]:
        indexes = [cipher.site_index(rp_id_hash) for cipher in self._ciphers.values()]
        return [*indexes, own] if (own := ids.own_site(rp_id_hash)) else indexes

    def hides_keys(self, rp_id_hash: bytes) -> bool:
        """Tell whether the lock hides any of the SSH or age keys under this RP id."""
        held = self._database.positions(self._site_indexes(rp_id_hash), CredProtect.REQUIRED)
        return self.ring.locked and not all(map(self._unseal, held))

    def may_hide_passkeys(self) -> bool:
        """Tell whether the lock may hide a passkey that needs neither allowList nor PIN.

        A locked key cannot tell for what site.
        """
        return self.ring.locked and self._database.holds_any(CredProtect.OPTIONAL)

    def sites(self) -> list[Passkey]:
        """List one passkey of each site."""
        sites = self._database.positions_by_site(without=_RECORD_SITES)
        firsts = (next(self.passkeys_at(each), None) for each in sites)
        by_site = {
            each.passkey.rp_id_hash: each.passkey for each in firsts if each and each.passkey
        }
        return list(by_site.values())

    def passkeys(self) -> Iterator[Found]:
        for positions in self._database.positions_by_site(without=_RECORD_SITES):
            yield from self.passkeys_at(positions)

    def passkeys_of(self, rp_id_hash: bytes) -> Iterator[Found]:
        """Yield all the passkeys of one site, newest first, whatever their credProtect."""
        return self.passkeys_at(self.positions(rp_id_hash, CredProtect.REQUIRED))

    def passkeys_at(self, positions: Iterable[int]) -> Iterator[Found]:
        """Open passkeys one by one, passing over any whose row is damaged or sealed."""
        return filter(None, map(_as_passkey, self._rows_at(positions)))

    def passkey_by_id(self, credential_id: bytes) -> Found | None:
        found = (self._passkey_under(each, credential_id) for each in self._ciphers.values())
        return next(filter(None, found), None)

    def _passkey_under(self, cipher: RowCipher, credential_id: bytes) -> Found | None:
        return _as_passkey(cipher.unseal(self._database.row_for(cipher.id_index(credential_id))))

    def add(self, made: Found, passkey: Passkey) -> None:
        """Store a passkey, in place of all for the same account. Raises StoreFull."""
        placed = made._replace(position=self._database.next_position())
        replaced = self.rows_for(passkey.rp_id_hash, passkey.user.id, with_aside=True)
        self._database.put([Entry(self.row(placed, passkey.to_row()), replaced)])

    def update(self, found: Found, passkey: Passkey) -> None:
        """Rewrite a stored passkey, which keeps its position and its secret."""
        self._database.put([Entry(self.row(found, passkey.to_row()), is_edit=True)])

    # Rows, whether of passkeys or of records

    def rows_of(self, purpose: Purpose) -> Iterator[UnsealedRow]:
        """Unseal the rows of one of Qey's own purposes, newest first."""
        return self._rows_at(self.positions(purpose.rp_id_hash, CredProtect.REQUIRED))

    def row_with_handle(self, purpose: Purpose, handle: bytes) -> UnsealedRow | None:
        """Find the row of a record by its handle, or of an SSH or age key by its user id."""
        accounts = self._account_indexes(purpose.rp_id_hash, handle)
        return self._ciphers.unseal(self._database.row_for(*accounts, column="account"))

    def _account_indexes(self, rp_id_hash: bytes, handle: bytes) -> list[bytes]:
        return [cipher.account_index(rp_id_hash, handle) for cipher in self._ciphers.values()]

    def rows_with(self, credentials: Iterable[bytes]) -> list[UnsealedRow]:
        rows = (self._ciphers.unseal(self._database.row_for(each)) for each in credentials)
        return list(filter(None, rows))

    def rows_for(self, rp_id_hash: bytes, handle: bytes, *, with_aside: bool) -> list[bytes]:
        """List the ``credential`` of each row for an account or a handle."""
        accounts = self._account_indexes(rp_id_hash, handle)
        return self._database.credentials_of(accounts, with_aside=with_aside)

    def row(self, found: Found, fields: RowFields) -> Row:
        """Seal a row for the database, under its credential's secret. Raises Locked."""
        if self.ring.locked:  # it could not find the account's other rows
            raise Locked
        cipher, level = self._ciphers[found.secret], found.credential.cred_protect
        return cipher.seal(fields, level, found.position, self._database.epoch, found.aside)

    def delete(self, found: Found) -> None:
        self._database.delete(self._ciphers[found.secret].id_index(found.id))

    def _rows_at(self, positions: Iterable[int]) -> Iterator[UnsealedRow]:
        for position in positions:
            if unsealed := self._unseal(position):
                yield unsealed
            else:
                self._unreadable.add(position)

    def _unseal(self, position: int) -> UnsealedRow | None:
        try:
            return self._ciphers.unseal(self._database.row_at(position))
        except StoreDamaged:
            return None

    # What CTAP 2.3 lets a platform remember between power-ups

    def persistent_token(self, nonce: bytes) -> bytes:
        """Derive the persistent token, from a sealed secret if there is one.

        A copy of the card then does not give it away.
        """
        number = self.ring.newest(needs_pin=True) if self.ring.seals_new_passkeys else 0
        return derive(self._value(number) + nonce, "persistent token")

    def device_identifier(self) -> bytes:
        return derive(self._value(0), "device identifier", 16)

    def store_state(self) -> bytes:
        return derive(self._value(0) + self._database.revision(), "store state", 16)
