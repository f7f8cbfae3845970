"""Encrypts by HPKE with ML-KEM-768 and X25519, for age keys and for recovery codes."""

import functools
import hashlib

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import mlkem, x25519

from qey.crypto.symmetric import derive
from qey.errors import QeyError

PUBLIC_KEY_SIZE = 1216
_X25519_SIZE = 32
# How the SHA-256 begins of the public key of the age key whose seed is the bytes 0 to 31.
_KNOWN = "08f974ea4fbbced9ace692f77681ef7b"


def suite(aead: hpke.AEAD) -> hpke.Suite:
    return hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, aead)


class _UntestedKey:
    def __init__(self, suite: hpke.Suite, seed: bytes, label: str) -> None:
        self._suite = suite
        ml_kem_seed = derive(seed, f"{label}/ML-KEM-768", 64)
        self._ml_kem = mlkem.MLKEM768PrivateKey.from_seed_bytes(ml_kem_seed)
        self._x25519 = x25519.X25519PrivateKey.from_private_bytes(derive(seed, f"{label}/X25519"))

    def public_bytes(self) -> bytes:
        halves = self._ml_kem.public_key(), self._x25519.public_key()
        return b"".join(half.public_bytes_raw() for half in halves)

    def unwrap(self, wrapped: bytes | memoryview, info: bytes) -> bytes | None:
        """Return the plaintext, or None if it was not wrapped for this key."""
        private_key = hpke.MLKEM768X25519PrivateKey(self._ml_kem, self._x25519)
        try:
            return self._suite.decrypt(wrapped, private_key, info)
        except InvalidTag:
            return None


class HybridKey(_UntestedKey):
    """Expands a seed, once the suite has passed its self-test. Raises QeyError otherwise."""

    def __init__(self, suite: hpke.Suite, seed: bytes, label: str) -> None:
        _test(suite)
        super().__init__(suite, seed, label)


def wrap(suite: hpke.Suite, plaintext: bytes, public_key: bytes, info: bytes) -> bytes:
    """Encrypt to a public key, and return the encapsulated key followed by the ciphertext.

    Raises ValueError for a bad public key, and QeyError if the suite fails its self-test.
    """
    _test(suite)
    return _wrap(suite, plaintext, public_key, info)


def _wrap(suite: hpke.Suite, plaintext: bytes, public_key: bytes, info: bytes) -> bytes:
    recipient = hpke.MLKEM768X25519PublicKey(
        mlkem.MLKEM768PublicKey.from_public_bytes(public_key[:-_X25519_SIZE]),
        x25519.X25519PublicKey.from_public_bytes(public_key[-_X25519_SIZE:]),
    )
    return suite.encrypt(plaintext, recipient, info)


@functools.cache
def _test(suite: hpke.Suite) -> None:
    key = _UntestedKey(suite, bytes(range(32)), "age")
    is_known = hashlib.sha256(key.public_bytes()).hexdigest().startswith(_KNOWN)
    if not is_known or key.unwrap(_wrap(suite, b"Qey", key.public_bytes(), b""), b"") != b"Qey":
        raise QeyError("The self-test of ML-KEM-768 with X25519 failed; install Qey again.")
