"""Defines the signature algorithms. For every one, the private key is a 32-byte seed."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, Protocol

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from qey.crypto.engines import Engine
from qey.crypto.symmetric import derive

SEED_SIZE = 32
ES256, EDDSA, ESP256 = -7, -8, -9
_ED25519_CURVE = 6

CoseKey = dict[int, int | bytes]


class Label(IntEnum):
    """Numbers the members of a COSE_Key, as RFC 9052, RFC 9053 and RFC 9964 do."""

    kty = 1
    alg = 3
    crv = pub = -1
    x = -2
    y = -3


class KeyType(IntEnum):
    OKP = 1
    EC2 = 2
    AKP = 7


class KeyPair(Protocol):
    def cose_parameters(self) -> CoseKey:
        """Return the public key as the members of a COSE_Key, all but ``alg``."""

    def sign(self, message: bytes) -> bytes:
        """Sign a message, in WebAuthn's format for the algorithm."""


class Curve(NamedTuple):
    name: str
    cose_id: int
    group: ec.EllipticCurve
    size: int
    scheme: ec.ECDSA

    def private_key(self, seed: bytes) -> ec.EllipticCurvePrivateKey:
        """Derive the private key from a seed, with the extra random bits of FIPS 186-5, A.2.1."""
        bits = int.from_bytes(derive(seed, f"scalar/{self.name}", self.size + 16))
        return ec.derive_private_key(bits % (self.group.group_order - 1) + 1, self.group)

    def cose_parameters(self, key: ec.EllipticCurvePublicKey) -> CoseKey:
        point = key.public_numbers()
        x, y = point.x.to_bytes(self.size), point.y.to_bytes(self.size)
        return {Label.kty: KeyType.EC2, Label.crv: self.cose_id, Label.x: x, Label.y: y}


P256 = Curve("P-256", 1, ec.SECP256R1(), 32, ec.ECDSA(hashes.SHA256()))
P384 = Curve("P-384", 2, ec.SECP384R1(), 48, ec.ECDSA(hashes.SHA384()))
P521 = Curve("P-521", 3, ec.SECP521R1(), 66, ec.ECDSA(hashes.SHA512()))
SECP256K1 = Curve("secp256k1", 8, ec.SECP256K1(), 32, ec.ECDSA(hashes.SHA256()))


class _Ecdsa:
    def __init__(self, curve: Curve, seed: bytes) -> None:
        self._curve = curve
        self._key = curve.private_key(seed)

    def cose_parameters(self) -> CoseKey:
        return self._curve.cose_parameters(self._key.public_key())

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message, self._curve.scheme)


class _Ed25519:
    def __init__(self, seed: bytes) -> None:
        self._key = ed25519.Ed25519PrivateKey.from_private_bytes(derive(seed, "scalar/Ed25519"))

    def cose_parameters(self) -> CoseKey:
        x = self._key.public_key().public_bytes_raw()
        return {Label.kty: KeyType.OKP, Label.crv: _ED25519_CURVE, Label.x: x}

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)


class _MlDsa:
    """Signs with ML-DSA as in RFC 9964: the key type is AKP, and the seed is the private key."""

    def __init__(self, engine: Engine, parameter_set: str, seed: bytes) -> None:
        self._key = engine.expand(parameter_set, seed)

    def cose_parameters(self) -> CoseKey:
        return {Label.kty: KeyType.AKP, Label.pub: self._key.public_bytes()}

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)


class Algorithm(NamedTuple):
    name: str
    expand: Callable[[Engine, bytes], KeyPair]
    void_signature: bytes  # well-formed, but no credential's key verifies it: CTAP § 7.2.3
    post_quantum: bool = False
    listed: bool = True


def _ecdsa(name: str, curve: Curve, *, listed: bool = True) -> Algorithm:
    return Algorithm(
        name, lambda _, seed: _Ecdsa(curve, seed), encode_dss_signature(1, 1), listed=listed
    )


def _eddsa(name: str, *, listed: bool = True) -> Algorithm:
    return Algorithm(name, lambda _, seed: _Ed25519(seed), bytes(64), listed=listed)


def _ml_dsa(name: str, signature_size: int) -> Algorithm:
    return Algorithm(
        name,
        lambda engine, seed: _MlDsa(engine, name, seed),
        bytes(signature_size),
        post_quantum=True,
    )


# By COSE identifier, most preferred first. The fully specified -9 and -19 are accepted but never
# listed, because some Firefox versions give up on a getInfo that names them.
ALGORITHMS = {
    -48: _ml_dsa("ML-DSA-44", 2420),
    -49: _ml_dsa("ML-DSA-65", 3309),
    -50: _ml_dsa("ML-DSA-87", 4627),
    ES256: _ecdsa("ES256", P256),
    EDDSA: _eddsa("EdDSA"),
    -35: _ecdsa("ES384", P384),
    -36: _ecdsa("ES512", P521),
    -47: _ecdsa("ES256K", SECP256K1),
    ESP256: _ecdsa("ESP256", P256, listed=False),
    -19: _eddsa("Ed25519", listed=False),
}


def cose_key(algorithm: int, pair: KeyPair) -> CoseKey:
    return {Label.alg: algorithm, **pair.cose_parameters()}
