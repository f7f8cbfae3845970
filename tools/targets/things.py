"""Makes up what an owner keeps on a key, with names as varied as real ones, and stores it."""

import hashlib
import os
import random
import string

from qey.crypto.algorithms import ES256, SEED_SIZE
from qey.device.otp import Accounts
from qey.shared.kinds import Purpose
from qey.shared.otp import Account
from qey.storage.contents.credential import Credential, Passkey, User
from qey.storage.store import Store

_ALGORITHMS = (ES256, ES256, ES256, -8, -48)


class Things:
    """Adds things to a store. Names and sizes are the same in each run, and secrets are not.

    Each name is made of random letters, so a listing of them compresses worse than a real one, in
    which the owner's address comes again and again.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._random = random.Random(1)

    def passkey(self, rp_id: str | None = None, algorithm: int | None = None) -> Passkey:
        first, last = self._word(), self._word()
        handle = os.urandom(self._random.randint(16, 64))
        user = User(handle, f"{first}.{last}@{self._domain()}", f"{first} {last}".title())
        rp_id = rp_id or self._random.choice(("", "", "login.", "accounts.")) + self._domain()
        algorithm = algorithm or self._random.choice(_ALGORITHMS)
        return self._add(Credential(os.urandom(SEED_SIZE), algorithm, True), rp_id, user)

    def key(self, kind: Purpose) -> Passkey:
        """Add an SSH or age key."""
        credential = Credential(os.urandom(SEED_SIZE), kind.algorithm, True, purpose=kind)
        user = User(os.urandom(16), f"{self._word()}@{self._word()}")
        return self._add(credential, kind.rp_id, user)

    def accounts(self, count: int) -> list[Account]:
        names = (f"{self._word().title()}:{self._word()}@{self._domain()}" for _ in range(count))
        accounts = [Account(name, os.urandom(20)) for name in names]
        Accounts(self._store).add(accounts, numbering=False).carry_out()
        return accounts

    def _add(self, credential: Credential, rp_id: str, user: User) -> Passkey:
        vault = self._store.credentials.vault_to_write()
        rp_id_hash = hashlib.sha256(rp_id.encode()).digest()
        made = vault.wrap(credential, rp_id_hash, sealed=True)
        vault.add(made, passkey := Passkey(made.id, rp_id_hash, rp_id, user))
        return passkey

    def _word(self) -> str:
        return "".join(self._random.choices(string.ascii_lowercase, k=self._random.randint(4, 9)))

    def _domain(self) -> str:
        return f"{self._word()}.{self._random.choice(('example', 'invalid', 'test'))}"
