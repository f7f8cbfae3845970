"""Stores that are filled with passkeys in one transaction, not in thousands."""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from fido2.ctap import CtapDevice

from qey.crypto.algorithms import ES256, SEED_SIZE
from qey.host.client.person import Person
from qey.host.client.session import Session
from qey.storage.contents.credential import Credential, Passkey, User
from qey.storage.contents.vault import RowCipher
from qey.storage.medium.database import Database, Entry
from qey.storage.store import Store

PIN = "a throwaway PIN"


class Filled(NamedTuple):
    state: Path
    passkeys: list[Passkey]


def with_sites(directory: Path, count: int) -> Filled:
    return _fill(directory / f"sites-{count}", _sites(count))


def with_accounts(directory: Path, count: int) -> Filled:
    return _fill(directory / f"accounts-{count}", ["site.invalid"] * count)


def with_pin(directory: Path, count: int, protect: str) -> Filled:
    return _fill(directory / f"{protect}-{count}", _sites(count), protect)


def _sites(count: int) -> Iterable[str]:
    return (f"site{n}.invalid" for n in range(count))


def _fill(state: Path, rp_ids: Iterable[str], protect: str | None = None) -> Filled:
    """Fill a store with a passkey for each RP id.

    A store that is given a mode also gets the PIN.
    """
    with Store.open(state, protect) as store:
        if protect:
            store.pin.set(PIN)
        ring, epoch = store.credentials.vault_to_write().ring, store._files.vital.record.epoch
    cipher = RowCipher(ring, ring.newest(needs_pin=True))
    passkeys, rows = [], []
    for position, rp_id in enumerate(rp_ids, 1):
        rp_id_hash = hashlib.sha256(rp_id.encode()).digest()
        credential = Credential(os.urandom(SEED_SIZE), ES256, discoverable=True)
        user = User(os.urandom(16), f"user{position}@example.com", f"User {position}")
        passkeys.append(Passkey(cipher.ids.wrap(credential, rp_id_hash), rp_id_hash, rp_id, user))
        rows.append(cipher.seal(passkeys[-1].to_row(), credential.cred_protect, position, epoch))
    database = Database(state, epoch)
    database.sql.open(may_create=False)
    with contextlib.closing(database.sql):
        database.take_in([Entry(row) for row in rows], {}, None, (b"", 0))
    return Filled(state, passkeys)


class _KnowsThePin(Person):
    def ask_pin(self, question: str) -> str:
        return PIN


def session_with(device: CtapDevice) -> Session:
    """Open a session that lasts as long as the device does."""
    return Session(None, _KnowsThePin(), device=device).__enter__()
