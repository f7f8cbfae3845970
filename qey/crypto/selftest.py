"""Runs the known-answer tests of the store's algorithms and of the signature algorithms.

The key uses no algorithm before its test has passed. All the tests together would be a tenth of
the boot, so the start runs only those of the store and of ES256, and each other one runs at its
algorithm's first use. The modules ``hmacs``, ``hybrid``, ``openpgp`` and ``ssh_key`` test
themselves in the same way.
"""

import functools
import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa

from qey.crypto import age_key, ssh_key
from qey.crypto.algorithms import ALGORITHMS, P256, P384, P521, SECP256K1, Algorithm
from qey.crypto.engines import Engine
from qey.crypto.symmetric import Seal, hkdf
from qey.errors import QeyError

SEED = bytes(range(32))
_MESSAGE = b"Qey self-test"

# The first 16 bytes of the SHA-256 of the public key that SEED gives. Signatures are randomized,
# so each is checked by verifying it.
KNOWN_PUBLIC_KEYS = {
    "ML-DSA-44": "9f107644c1084526af3bc8098680b054",
    "ML-DSA-65": "d666806e11cee19a7c989f7445f90dd4",
    "ML-DSA-87": "91dc389cfaa01470b7f66eee45a4ae90",
    "ES256": "bc32a2daeef092c59d69c7ec552b8c35",
    "EdDSA": "1960ed9932d36674a384f603e15839cf",
    "ES384": "9f071eea697d68206cf4adc251510f1a",
    "ES512": "d6e4134d794bad2ce12cdd4ef182de4b",
    "ES256K": "eb1f27590cb7e37d62d250ca7112f7f0",
}
_SAME_AS = {"ESP256": "ES256", "Ed25519": "EdDSA"}

# AES-256-GCM of one zero block under the zero key and nonce: test case 14 of the GCM proposal.
_KNOWN_SEALED = bytes(12) + bytes.fromhex(
    "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919"
)

# RFC 5869's test case 3.
_KNOWN_DERIVED = bytes.fromhex("8da4e775a563c18f715f802a063c5a31b8a11f5c5ee1879ec3454e5f3c738d2d")

_CURVES = {"ES256": P256, "ES384": P384, "ES512": P521, "ES256K": SECP256K1}
_PURE: dict[
    str,
    type[
        ed25519.Ed25519PublicKey
        | mldsa.MLDSA44PublicKey
        | mldsa.MLDSA65PublicKey
        | mldsa.MLDSA87PublicKey
    ],
] = {
    "EdDSA": ed25519.Ed25519PublicKey,
    "ML-DSA-44": mldsa.MLDSA44PublicKey,
    "ML-DSA-65": mldsa.MLDSA65PublicKey,
    "ML-DSA-87": mldsa.MLDSA87PublicKey,
}


def run_symmetric() -> None:
    """Test the algorithms that open the store, and raise QeyError if one fails."""
    if Seal(bytes(32)).open(_KNOWN_SEALED, b"") != bytes(16):
        raise QeyError("The self-test of AES-256-GCM failed; install Qey again.")
    if hkdf(b"\x0b" * 22, b"", len(_KNOWN_DERIVED)) != _KNOWN_DERIVED:
        raise QeyError("The self-test of HKDF-SHA-256 failed; install Qey again.")


@functools.cache
def require(algorithm: Algorithm, engine: Engine) -> None:
    """Test a signature algorithm unless it has already passed, and raise QeyError if it fails."""
    if not _passes(algorithm, engine):
        raise QeyError(
            f"The self-test of {algorithm.name} failed with the {engine.name} engine; "
            "install Qey again, or choose the other engine."
        )


def run_all(engine: Engine) -> None:
    """Test what the store, signing in, SSH and age use, and raise QeyError at the first failure."""
    run_symmetric()
    for algorithm in ALGORITHMS.values():
        require(algorithm, engine)
    ssh_key.SshKey(SEED)
    age_key.AgeKey(SEED)


def _passes(algorithm: Algorithm, engine: Engine) -> bool:
    name = _SAME_AS.get(algorithm.name, algorithm.name)
    pair = algorithm.expand(engine, SEED)
    public = b"".join(part for part in pair.cose_parameters().values() if isinstance(part, bytes))
    if hashlib.sha256(public).hexdigest()[:32] != KNOWN_PUBLIC_KEYS[name]:
        return False
    signature = pair.sign(_MESSAGE)
    try:
        if curve := _CURVES.get(name):
            point = ec.EllipticCurvePublicKey.from_encoded_point(curve.group, b"\x04" + public)
            point.verify(signature, _MESSAGE, curve.scheme)
        else:
            _PURE[name].from_public_bytes(public).verify(signature, _MESSAGE)
    except InvalidSignature:
        return False
    return True
