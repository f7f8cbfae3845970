"""Signs with OpenSSH's ML-DSA-44 and Ed25519, a composite of draft-ietf-lamps-pq-composite-sigs."""

import contextlib
import functools
import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ed25519, mldsa

from qey.crypto.symmetric import derive
from qey.errors import QeyError

DIGEST_SIZE = 64

_PREFIX = b"CompositeAlgorithmSignatures2025"
_LABEL = b"COMPSIG-MLDSA44-Ed25519-SHA512"
_NO_CONTEXT = b"\0"  # its length
# How the SHA-256 begins of the public key whose seed is the bytes 0 to 31.
_KNOWN = "4d01bf7963014fabdf4df45fd9c9a346"


class _UntestedKey:
    def __init__(self, seed: bytes) -> None:
        self._ml_dsa = mldsa.MLDSA44PrivateKey.from_seed_bytes(derive(seed, "ssh/ML-DSA-44"))
        self._ed25519 = ed25519.Ed25519PrivateKey.from_private_bytes(derive(seed, "ssh/Ed25519"))

    def public_bytes(self) -> bytes:
        halves = self._ml_dsa.public_key(), self._ed25519.public_key()
        return b"".join(half.public_bytes_raw() for half in halves)

    def sign(self, digest: bytes) -> bytes:
        """Sign the data that has this SHA-512 digest."""
        message = _PREFIX + _LABEL + _NO_CONTEXT + digest
        return self._ml_dsa.sign(message, _LABEL) + self._ed25519.sign(message)


class SshKey(_UntestedKey):
    """Expands a seed, once the algorithm has passed its self-test. Raises QeyError otherwise."""

    def __init__(self, seed: bytes) -> None:
        _test()
        super().__init__(seed)


def verify(public_key: bytes, signature: bytes, digest: bytes) -> None:
    """Verify both halves of a signature, or raise InvalidSignature or ValueError."""
    message = _PREFIX + _LABEL + _NO_CONTEXT + digest
    ml_dsa = mldsa.MLDSA44PublicKey.from_public_bytes(public_key[:-32])
    ml_dsa.verify(signature[:-64], message, _LABEL)
    ed25519.Ed25519PublicKey.from_public_bytes(public_key[-32:]).verify(signature[-64:], message)


@functools.cache
def _test() -> None:
    key, digest = _UntestedKey(bytes(range(32))), bytes(DIGEST_SIZE)
    with contextlib.suppress(InvalidSignature):
        verify(key.public_bytes(), key.sign(digest), digest)
        if hashlib.sha256(key.public_bytes()).hexdigest().startswith(_KNOWN):
            return
    raise QeyError("The self-test of SSH keys failed; install Qey again.")
