"""Keeps SSH and age keys apart from the credentials that sign in.

Each kind has an RP id and an algorithm to itself.
"""

from qey.crypto.age_key import AgeKey
from qey.crypto.algorithms import CoseKey, KeyType, Label
from qey.crypto.ssh_key import SshKey
from qey.ctap.status import CtapError, Status, Step
from qey.shared.kinds import KEYS, Purpose
from qey.storage.contents.credential import Credential
from qey.storage.store import Store

_PAIRS: dict[Purpose, type[SshKey | AgeKey]] = {Purpose.SSH: SshKey, Purpose.AGE: AgeKey}
_BY_RP = {purpose.rp_id_hash: purpose for purpose in KEYS}

step = Step('"SSH and age keys" of docs/protocol.md')


def of_rp(rp_id_hash: bytes) -> Purpose:
    """Return the only purpose that a credential can be made for under this RP."""
    return _BY_RP.get(rp_id_hash, Purpose.SIGN_IN)


def public_bytes(credential: Credential) -> bytes:
    return _PAIRS[credential.purpose](credential.seed).public_bytes()


def cose_key(credential: Credential) -> CoseKey:
    algorithm = credential.purpose.algorithm
    return {Label.kty: KeyType.AKP, Label.alg: algorithm, Label.pub: public_bytes(credential)}


def lock_hides_keys(store: Store, rp_id_hash: bytes) -> bool:
    """Tell whether a locked key may hold SSH or age keys that it cannot list."""
    return store.protection.mode.seals_all or store.credentials.vault().hides_keys(rp_id_hash)


def check_new(store: Store, purpose: Purpose, user_id: bytes, discoverable: bool) -> None:
    """Refuse a new SSH or age key that is not discoverable, or whose user id is taken.

    A passkey takes the place of its account's last, but here that would lose servers or files.
    """
    if not discoverable:
        raise CtapError(Status.INVALID_OPTION, "an SSH or age key must be discoverable", step)
    if store.credentials.vault().row_with_handle(purpose, user_id):
        raise CtapError(Status.CREDENTIAL_EXCLUDED, "a key has this user id already", step)
