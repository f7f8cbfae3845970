"""Derivations are part of the storage format, so they are worked out here a second way."""

import hashlib
import hmac
import os

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from qey.crypto import selftest
from qey.crypto.algorithms import ALGORITHMS
from qey.crypto.engines import CryptographyEngine
from qey.errors import QeyError
from qey.storage.contents.credential import Credential
from qey.storage.contents.vault import Vault
from qey.storage.secrets.ring import Ring

SEED = bytes(range(32))


def hkdf(label, length):
    """RFC 5869, from HMAC alone."""
    key, output, block = hmac.digest(bytes(32), SEED, "sha256"), b"", b""
    for counter in range(1, 5):
        block = hmac.digest(key, block + b"qey/1/" + label + bytes([counter]), "sha256")
        output += block
    return output[:length]


def public(alg):
    return ALGORITHMS[alg].expand(CryptographyEngine(), SEED).cose_parameters()


@pytest.mark.parametrize(
    ("alg", "name", "curve", "size"),
    [
        (-7, b"P-256", ec.SECP256R1(), 32),
        (-9, b"P-256", ec.SECP256R1(), 32),
        (-35, b"P-384", ec.SECP384R1(), 48),
        (-36, b"P-521", ec.SECP521R1(), 66),
        (-47, b"secp256k1", ec.SECP256K1(), 32),
    ],
)
def test_scalars(alg, name, curve, size):
    scalar = int.from_bytes(hkdf(b"scalar/" + name, size + 16)) % (curve.group_order - 1) + 1
    point = ec.derive_private_key(scalar, curve).public_key().public_numbers()
    assert (public(alg)[-2], public(alg)[-3]) == (point.x.to_bytes(size), point.y.to_bytes(size))


def test_ed25519_and_the_extensions_keys():
    key = ed25519.Ed25519PrivateKey.from_private_bytes(hkdf(b"scalar/Ed25519", 32))
    assert public(-8)[-2] == public(-19)[-2] == key.public_key().public_bytes_raw()
    credential = Credential(SEED, -7, has_large_blob_key=True)
    vault = Vault(Ring(), None, has_version_1_ids=False, knows_deletions=True)
    assert vault.cred_random(credential, verified=True) == hkdf(b"hmac-secret/uv", 32)
    assert vault.cred_random(credential, verified=False) == hkdf(b"hmac-secret/no-uv", 32)
    assert credential.large_blob_key() == hkdf(b"largeBlobKey", 32)


class WrongKeys(CryptographyEngine):
    def expand(self, parameter_set, seed):
        return super().expand(parameter_set, hashlib.sha256(seed).digest())


class WrongSignatures(CryptographyEngine):
    def expand(self, parameter_set, seed):
        key = super().expand(parameter_set, seed)
        size = len(key.sign(b""))
        key.sign = lambda message: os.urandom(size)
        return key


@pytest.mark.parametrize("engine", [WrongKeys(), WrongSignatures()], ids=["keys", "signatures"])
def test_the_self_test_catches_a_broken_engine(engine):
    with pytest.raises(QeyError, match="self-test of ML-DSA-44 failed"):
        selftest.run_all(engine)
