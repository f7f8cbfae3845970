"""Selects one of the two ML-DSA engines.

Both expand a seed to the same key (FIPS 204, ML-DSA.KeyGen_internal).
"""

from collections.abc import Hashable
from typing import Protocol

from cryptography.hazmat.primitives.asymmetric import mldsa

from qey.errors import QeyError


class MlDsaKey(Protocol):
    def public_bytes(self) -> bytes: ...

    def sign(self, message: bytes) -> bytes:
        """Sign with pure, hedged ML-DSA and an empty context."""


class Engine(Hashable, Protocol):
    name: str

    def expand(self, parameter_set: str, seed: bytes) -> MlDsaKey:
        """Expand a 32-byte seed to its key, for "ML-DSA-44", "ML-DSA-65" or "ML-DSA-87"."""


_PrivateKey = mldsa.MLDSA44PrivateKey | mldsa.MLDSA65PrivateKey | mldsa.MLDSA87PrivateKey
_KEY_TYPES: dict[str, type[_PrivateKey]] = {
    "ML-DSA-44": mldsa.MLDSA44PrivateKey,
    "ML-DSA-65": mldsa.MLDSA65PrivateKey,
    "ML-DSA-87": mldsa.MLDSA87PrivateKey,
}


class _CryptographyKey:
    def __init__(self, key: _PrivateKey) -> None:
        self._key = key

    def public_bytes(self) -> bytes:
        return self._key.public_key().public_bytes_raw()

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)


class CryptographyEngine:
    name = "cryptography"

    def expand(self, parameter_set: str, seed: bytes) -> MlDsaKey:
        return _CryptographyKey(_KEY_TYPES[parameter_set].from_seed_bytes(seed))


def select(name: str) -> Engine:
    """Return the engine of that name. "auto" is liboqs where its library is installed."""
    if name != "cryptography" and (engine := _liboqs()):
        return engine
    if name == "liboqs":
        raise QeyError(
            "The liboqs engine was asked for, but no liboqs shared library was found; "
            "install it, set OQS_INSTALL_PATH to its prefix, or choose the cryptography engine."
        )
    return CryptographyEngine()


def available() -> list[Engine]:
    return [engine for engine in (CryptographyEngine(), _liboqs()) if engine]


def _liboqs() -> Engine | None:
    from qey.crypto import liboqs

    return liboqs.load()
