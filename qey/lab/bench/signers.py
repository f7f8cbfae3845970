"""Puts the signature schemes that ``qey bench schemes`` compares, behind one interface."""

import functools
import os
from collections.abc import Callable
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from qey.crypto.algorithms import SEED_SIZE
from qey.crypto.engines import CryptographyEngine, Engine, available
from qey.crypto.liboqs import LiboqsEngine

Verify = Callable[[bytes, bytes], None]  # of a signature and a message; raises InvalidSignature

_ML_DSA: dict[str, type[mldsa.MLDSA44PublicKey | mldsa.MLDSA65PublicKey | mldsa.MLDSA87PublicKey]]
_ML_DSA = {
    "ML-DSA-44": mldsa.MLDSA44PublicKey,
    "ML-DSA-65": mldsa.MLDSA65PublicKey,
    "ML-DSA-87": mldsa.MLDSA87PublicKey,
}


class Signer(NamedTuple):
    public_key: bytes
    sign: Callable[[bytes], bytes]


class Scheme(NamedTuple):
    name: str
    engine: str
    generate: Callable[[], Signer]
    verifier: Callable[[bytes], Verify]  # for a public key


def schemes() -> list[Scheme]:
    return [
        *map(_rsa, (2048, 3072, 4096)),
        _ecdsa(),
        _ed25519(),
        *(_ml_dsa(name, engine) for engine in available() for name in _ML_DSA),
    ]


def _rsa(bits: int) -> Scheme:
    """Define RSA as WebAuthn's RS256 uses it. The public key is the modulus."""
    exponent, method = 65537, (padding.PKCS1v15(), SHA256())

    def generate() -> Signer:
        key = rsa.generate_private_key(exponent, bits)
        modulus = key.public_key().public_numbers().n.to_bytes(bits // 8)
        return Signer(modulus, lambda message: key.sign(message, *method))

    def verifier(modulus: bytes) -> Verify:
        key = rsa.RSAPublicNumbers(exponent, int.from_bytes(modulus)).public_key()
        return lambda signature, message: key.verify(signature, message, *method)

    return Scheme(f"RSA-{bits}", CryptographyEngine.name, generate, verifier)


def _ecdsa() -> Scheme:
    curve, method = ec.SECP256R1(), ec.ECDSA(SHA256())

    def generate() -> Signer:
        key = ec.generate_private_key(curve)
        point = key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return Signer(point, lambda message: key.sign(message, method))

    def verifier(point: bytes) -> Verify:
        key = ec.EllipticCurvePublicKey.from_encoded_point(curve, point)
        return lambda signature, message: key.verify(signature, message, method)

    return Scheme("ECDSA P-256", CryptographyEngine.name, generate, verifier)


def _ed25519() -> Scheme:
    def generate() -> Signer:
        key = ed25519.Ed25519PrivateKey.generate()
        return Signer(key.public_key().public_bytes_raw(), key.sign)

    def verifier(public_key: bytes) -> Verify:
        return ed25519.Ed25519PublicKey.from_public_bytes(public_key).verify

    return Scheme("Ed25519", CryptographyEngine.name, generate, verifier)


def _ml_dsa(name: str, engine: Engine) -> Scheme:
    def generate() -> Signer:
        key = engine.expand(name, os.urandom(SEED_SIZE))
        return Signer(key.public_bytes(), key.sign)

    def verifier(public_key: bytes) -> Verify:
        return _ML_DSA[name].from_public_bytes(public_key).verify

    if isinstance(engine, LiboqsEngine):
        return Scheme(name, engine.name, generate, functools.partial(_oqs_verifier, name, engine))
    return Scheme(name, engine.name, generate, verifier)


def _oqs_verifier(name: str, engine: LiboqsEngine, public_key: bytes) -> Verify:
    """Make a function that verifies with liboqs.

    A key never verifies, so its engines cannot; this borrows the library that one loaded.
    """
    scheme = engine.oqs.Signature(name)

    def verify(signature: bytes, message: bytes) -> None:
        if not scheme.verify(message, signature, public_key):
            raise InvalidSignature

    return verify
