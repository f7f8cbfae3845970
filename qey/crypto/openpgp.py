"""The algorithms of the OpenPGP card. Sections are those of its specification, version 3.3.1.

Each works on a secret and on the public parts that go with it, by their tags in § 7.2.14. Whatever
is not a key or an input of the algorithm raises ValueError.
"""

import functools
import math
import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
from cryptography.hazmat.primitives.asymmetric.ed448 import Ed448PrivateKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x448 import X448PrivateKey, X448PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from qey.crypto import selftest
from qey.crypto.algorithms import ALGORITHMS
from qey.crypto.engines import CryptographyEngine
from qey.errors import QeyError

Parts = Mapping[int, bytes]

MODULUS, EXPONENT, POINT = 0x81, 0x82, 0x86
_E, _P, _Q, _SCALAR, _ITS_POINT = 0x91, 0x92, 0x93, 0x92, 0x99  # in an import: § 4.4.3.9
_STANDARD, _WITH_PUBLIC_KEY = b"\x00", b"\xff"  # the formats of an import: § 4.4.3.7
_NATIVE_POINT = b"\x40"  # OpenPGP puts this before a point of Ed25519 or X25519
_RSA, _ECDH, _ECDSA, _EDDSA = 0x01, 0x12, 0x13, 0x16
_RSA_BITS = range(2048, 4097)
_DIGESTS = {each.digest_size: each for each in (hashes.SHA256, hashes.SHA384, hashes.SHA512)}


class Pair(NamedTuple):
    secret: bytes
    parts: dict[int, bytes]

    def __repr__(self) -> str:
        return "<an OpenPGP key>"


class Algorithm(Protocol):
    @property
    def name(self) -> str: ...

    def generate(self) -> Pair: ...

    def take(self, components: Parts) -> Pair:
        """Make a key of the components of an import, if they are a key of this algorithm."""

    def sign(self, pair: Pair, data: bytes) -> bytes:
        """Sign, and verify the signature too, since a faulty one can betray the key."""

    def decipher(self, pair: Pair, data: bytes) -> bytes: ...


class _Rsa(NamedTuple):
    """Does RSA. Its secret is the smaller prime, which with the modulus gives all else."""

    bits: int

    @property
    def name(self) -> str:
        return f"RSA {self.bits}"

    def generate(self) -> Pair:
        return self._pair(rsa.generate_private_key(65537, self.bits))

    def take(self, components: Parts) -> Pair:
        e, p, q = (int.from_bytes(components.get(tag, b"")) for tag in (_E, _P, _Q))
        if not 0 <= self.bits - (p * q).bit_length() < 32 or not 2 < e < 1 << 32:
            raise ValueError("The key has another size than the attributes say.")
        if not (p & q & 1 and math.gcd(p, q) == 1 and 4 * min(p, q).bit_length() > self.bits):
            raise ValueError("Those are not an RSA key's primes.")
        # The library's test of the primes would stop every thread of a Pi for seconds, and with
        # them the keepalives. A signature that verifies shows as well that the key works.
        pair = self._pair(_rsa_numbers(e, p, q).private_key(unsafe_skip_rsa_key_validation=True))
        try:
            self.sign(pair, os.urandom(32))
        except InvalidSignature:
            raise ValueError("Those are not an RSA key's primes.") from None
        return pair

    def sign(self, pair: Pair, data: bytes) -> bytes:
        """Sign a DigestInfo, which may fill at most 40% of the modulus: § 7.2.10."""
        if not 0 < len(data) <= self.bits // 20:
            raise ValueError("The DigestInfo is too long.")
        key = self._key(pair)
        signature = key.sign(data, padding.PKCS1v15(), utils.NoDigestInfo())
        signed = key.public_key().recover_data_from_signature(signature, padding.PKCS1v15(), None)
        assert signed == data
        return signature

    def decipher(self, pair: Pair, data: bytes) -> bytes:
        size = len(pair.parts[MODULUS])
        return self._key(pair).decrypt(data.lstrip(b"\0").rjust(size, b"\0"), padding.PKCS1v15())

    def _pair(self, key: rsa.RSAPrivateKey) -> Pair:
        numbers = key.private_numbers()
        n, e = numbers.public_numbers.n, numbers.public_numbers.e
        return Pair(_bytes(min(numbers.p, numbers.q)), {MODULUS: _bytes(n), EXPONENT: _bytes(e)})

    def _key(self, pair: Pair) -> rsa.RSAPrivateKey:
        n, e, p = map(int.from_bytes, (pair.parts[MODULUS], pair.parts[EXPONENT], pair.secret))
        assert n % p == 0
        return _rsa_numbers(e, n // p, p).private_key(unsafe_skip_rsa_key_validation=True)


def _rsa_numbers(e: int, p: int, q: int) -> rsa.RSAPrivateNumbers:
    d = rsa.rsa_recover_private_exponent(e, p, q)
    crt = rsa.rsa_crt_dmp1(d, p), rsa.rsa_crt_dmq1(d, q), rsa.rsa_crt_iqmp(p, q)
    return rsa.RSAPrivateNumbers(p, q, d, *crt, rsa.RSAPublicNumbers(e, p * q))


class _Weierstrass(NamedTuple):
    """Does ECDSA and ECDH on a NIST curve, a brainpool curve or secp256k1."""

    name: str
    curve: ec.EllipticCurve

    @property
    def _size(self) -> int:
        return (self.curve.key_size + 7) // 8

    def generate(self) -> Pair:
        scalar = ec.generate_private_key(self.curve).private_numbers().private_value
        return self.pair(_bytes(scalar))

    def take(self, components: Parts) -> Pair:
        return _confirmed(self.pair(_scalar(components)), components)

    def pair(self, secret: bytes) -> Pair:
        if not 0 < int.from_bytes(secret) < self.curve.group_order:
            raise ValueError("That is no scalar of the curve.")
        # By hand, since to import cryptography's serialization would be a twentieth of the boot.
        public = self._key(secret).public_key().public_numbers()
        point = b"\x04" + public.x.to_bytes(self._size) + public.y.to_bytes(self._size)
        return Pair(secret, {POINT: point})

    def sign(self, pair: Pair, data: bytes) -> bytes:
        """Sign a hash: § 7.2.10. A short one gets leading zeros, and a long one is cut."""
        number, size = int.from_bytes(data[: self._size]), min(self._size, max(_DIGESTS))
        if not data or number.bit_length() > 8 * size:
            raise ValueError("That is no hash.")
        key, digest = self._key(pair.secret), number.to_bytes(size)
        scheme = ec.ECDSA(utils.Prehashed(_DIGESTS[size]()))
        signature = key.sign(digest, scheme)
        key.public_key().verify(signature, digest, scheme)
        return b"".join(each.to_bytes(self._size) for each in utils.decode_dss_signature(signature))

    def decipher(self, pair: Pair, data: bytes) -> bytes:
        peer = ec.EllipticCurvePublicKey.from_encoded_point(self.curve, data)
        return self._key(pair.secret).exchange(ec.ECDH(), peer)

    def _key(self, secret: bytes) -> ec.EllipticCurvePrivateKey:
        return ec.derive_private_key(int.from_bytes(secret), self.curve)


class _Edwards(NamedTuple):
    """Signs with EdDSA."""

    name: str
    private: type[Ed25519PrivateKey] | type[Ed448PrivateKey]
    size: int

    def generate(self) -> Pair:
        return self.pair(self.private.generate().private_bytes_raw())

    def take(self, components: Parts) -> Pair:
        return _confirmed(self.pair(_scalar(components).rjust(self.size, b"\0")), components)

    def pair(self, secret: bytes) -> Pair:
        key = self.private.from_private_bytes(secret)
        return Pair(secret, {POINT: key.public_key().public_bytes_raw()})

    def sign(self, pair: Pair, data: bytes) -> bytes:
        key = self.private.from_private_bytes(pair.secret)
        key.public_key().verify(signature := key.sign(data), data)
        return signature

    def decipher(self, pair: Pair, data: bytes) -> bytes:
        raise ValueError(f"{self.name} only signs.")


class _Montgomery(NamedTuple):
    """Agrees on a secret with X25519 or X448."""

    name: str
    private: type[X25519PrivateKey] | type[X448PrivateKey]
    public: type[X25519PublicKey] | type[X448PublicKey]
    size: int
    is_reversed: bool  # in an import: OpenPGP has X25519's scalar big-endian, and X448's as it is

    def generate(self) -> Pair:
        return self.pair(self.private.generate().private_bytes_raw())

    def take(self, components: Parts) -> Pair:
        secret = _scalar(components).rjust(self.size, b"\0")
        return _confirmed(self.pair(secret[::-1] if self.is_reversed else secret), components)

    def pair(self, secret: bytes) -> Pair:
        key = self.private.from_private_bytes(secret)
        return Pair(secret, {POINT: key.public_key().public_bytes_raw()})

    def sign(self, pair: Pair, data: bytes) -> bytes:
        raise ValueError(f"{self.name} does not sign.")

    def decipher(self, pair: Pair, data: bytes) -> bytes:
        peer: Any = self.public.from_public_bytes(data)
        return self.private.from_private_bytes(pair.secret).exchange(peer)


def _scalar(components: Parts) -> bytes:
    """Give an import's private key without leading zeros, which clients both drop and add."""
    if not (secret := components.get(_SCALAR, b"").lstrip(b"\0")):
        raise ValueError("The private key is missing.")
    return secret


def _confirmed(pair: Pair, components: Parts) -> Pair:
    """Return the key only if its public key is the one that came with the import.

    Almost any 32 bytes are a private key on five of the curves, so only the public key shows which
    curve the client means. gpg sends its key even after the card has refused that key's curve, and
    deletes its own copy if the import succeeds.
    """
    point, sent = pair.parts[POINT], components.get(_ITS_POINT, b"")
    if sent.lstrip(b"\0") not in (point.lstrip(b"\0"), _NATIVE_POINT + point):
        raise ValueError("The public key is missing, or is not that of the private key.")
    return pair


def _bytes(number: int) -> bytes:
    return number.to_bytes((number.bit_length() + 7) // 8)


_ED448 = _Edwards("Ed448", Ed448PrivateKey, 57)
_X448 = _Montgomery("X448", X448PrivateKey, X448PublicKey, 56, is_reversed=False)
_ED25519 = _Edwards("Ed25519", Ed25519PrivateKey, 32)
_X25519 = _Montgomery("X25519", X25519PrivateKey, X25519PublicKey, 32, is_reversed=True)
# By their OIDs. The two curves of 25519 have one from OpenPGP, and one from RFC 8410.
_EDWARDS = {"2b06010401da470f01": _ED25519, "2b6570": _ED25519, "2b6571": _ED448}
_MONTGOMERY = {"2b060104019755010501": _X25519, "2b656e": _X25519, "2b656f": _X448}
_WEIERSTRASS = {
    "2a8648ce3d030107": _Weierstrass("P-256", ec.SECP256R1()),
    "2b81040022": _Weierstrass("P-384", ec.SECP384R1()),
    "2b81040023": _Weierstrass("P-521", ec.SECP521R1()),
    "2b2403030208010107": _Weierstrass("brainpoolP256r1", ec.BrainpoolP256R1()),
    "2b240303020801010b": _Weierstrass("brainpoolP384r1", ec.BrainpoolP384R1()),
    "2b240303020801010d": _Weierstrass("brainpoolP512r1", ec.BrainpoolP512R1()),
    "2b8104000a": _Weierstrass("secp256k1", ec.SECP256K1()),
}


def _offered(kind: int, oids: Mapping[str, Algorithm]) -> dict[bytes, Algorithm]:
    return {bytes([kind]) + bytes.fromhex(oid): each for oid, each in oids.items()}


_USUAL_RSA: dict[bytes, Algorithm] = {
    bytes([_RSA]) + bits.to_bytes(2) + b"\x00\x20\x00": _Rsa(bits) for bits in (2048, 3072, 4096)
}
# By their attributes. The first of each is the default.
FOR_SIGNING = _offered(_EDDSA, _EDWARDS) | _offered(_ECDSA, _WEIERSTRASS) | _USUAL_RSA
FOR_DECRYPTING = _offered(_ECDH, _MONTGOMERY) | _offered(_ECDH, _WEIERSTRASS) | _USUAL_RSA


def normal(attributes: bytes, offered: Mapping[bytes, Algorithm]) -> bytes:
    """Bring a client's attributes (§ 4.4.3.7) into the form that is stored. Raises ValueError."""
    if is_rsa(attributes) and len(attributes) in (5, 6):
        if int.from_bytes(attributes[1:3]) in _RSA_BITS:
            return attributes[:3] + b"\x00\x20\x00"
    elif attributes in offered:
        return attributes
    elif attributes[:-1] in offered and attributes[-1:] in (_STANDARD, _WITH_PUBLIC_KEY):
        return attributes[:-1]
    raise ValueError("The card lacks that algorithm.")


def stated(attributes: bytes) -> bytes:
    """Give stored attributes as the card states them: a curve's import must have its public key."""
    return attributes if is_rsa(attributes) else attributes + _WITH_PUBLIC_KEY


def is_rsa(attributes: bytes) -> bool:
    return attributes.startswith(bytes([_RSA]))


def algorithm(attributes: bytes) -> Algorithm:
    """Find the algorithm of ``normal`` attributes. Raises QeyError if it fails its self-test."""
    if is_rsa(attributes):
        _test_rsa()
        return _Rsa(int.from_bytes(attributes[1:3]))
    found = (FOR_SIGNING | FOR_DECRYPTING)[attributes]
    if found.name in _AS_FOR_FIDO:
        selftest.require(ALGORITHMS[_AS_FOR_FIDO[found.name]], _ENGINE)
    if isinstance(found, _Weierstrass):
        _test_ecdh(found)
    elif found is _X25519:
        _test_x25519()
    elif found in (_ED448, _X448):
        _test_448()
    return found


# The self-tests run at first use, so that no boot waits for them. These curves also sign for FIDO,
# under these COSE identifiers.
_AS_FOR_FIDO = {"Ed25519": -8, "P-256": -7, "P-384": -35, "P-521": -36, "secp256k1": -47}
_ENGINE = CryptographyEngine()


@functools.cache
def _test_rsa() -> None:
    """Check RSA with two Mersenne primes, against Python's own arithmetic."""
    e, p, q = 65537, (1 << 607) - 1, (1 << 1279) - 1
    tested = _Rsa((p * q).bit_length())
    pair = Pair(_bytes(p), {MODULUS: _bytes(p * q), EXPONENT: _bytes(e)})
    block = int.from_bytes(b"\x02".ljust(len(pair.parts[MODULUS]) - 5, b"\xff") + b"\0Qey")
    signed = pow(int.from_bytes(tested.sign(pair, b"Qey")), e, p * q)
    if (
        tested.decipher(pair, _bytes(pow(block, e, p * q))) != b"Qey"
        or _bytes(signed)[-3:] != b"Qey"
    ):
        raise QeyError("RSA has failed its self-test.")


@functools.cache
def _test_ecdh(tested: _Weierstrass) -> None:
    three, five, product = (tested.pair(bytes([each])) for each in (3, 5, 15))
    if not product.parts[POINT].startswith(b"\x04" + tested.decipher(three, five.parts[POINT])):
        raise QeyError(f"ECDH on {tested.name} has failed its self-test.")


@functools.cache
def _test_x25519() -> None:
    """Check how the first public key and the shared secret of RFC 7748, § 6.1, begin."""
    own = bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a")
    peer = bytes.fromhex("de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f")
    pair = _X25519.pair(own)
    found = [each[:16].hex() for each in (pair.parts[POINT], _X25519.decipher(pair, peer))]
    if found != ["8520f0098930a754748b7ddcb43ef75a", "4a5d9d5ba4ce2de1728e3bf480350f25"]:
        raise QeyError("X25519 has failed its self-test.")


@functools.cache
def _test_448() -> None:
    """Check how the first public keys of RFC 8032, § 7.4, and RFC 7748, § 6.2, begin."""
    signing = bytes.fromhex(
        "6c82a562cb808d10d632be89c8513ebf6c929f34ddfa8c9f63c9960ef6"
        "e348a3528c8a3fcc2f044e39a3fc5b94492f8f032e7549a20098f95b"
    )
    agreeing = bytes.fromhex(
        "9a8f4925d1519f5775cf46b04b5800d4ee9ee8bae8bc5565d498c28d"
        "d9c9baf574a9419744897391006382a6f127ab1d9ac2d8c0a598726b"
    )
    found = [each.parts[POINT][:16].hex() for each in (_ED448.pair(signing), _X448.pair(agreeing))]
    if found != ["5fd7449b59b461fd2ce787ec616ad46a", "9b08f7cc31b7e3e67d22d5aea121074a"]:
        raise QeyError("Ed448 or X448 has failed its self-test.")
