"""The algorithms of the OpenPGP card. Sections are those of its specification, version 3.3.1.

Each works on a secret and on the public parts that go with it, by their tags in § 7.2.14. Whatever
is not a key or an input of the algorithm raises ValueError.
"""

import functools
import math
import os
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils, x25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from qey.errors import QeyError

Parts = Mapping[int, bytes]

MODULUS, EXPONENT, POINT = 0x81, 0x82, 0x86
_E, _P, _Q, _SCALAR = 0x91, 0x92, 0x93, 0x92  # in an import: § 4.4.3.9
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

    def take(self, components: Parts) -> Pair: ...

    def sign(self, pair: Pair, data: bytes) -> bytes:
        """It is verified before it is given out, since a faulty signature can betray the key."""

    def decipher(self, pair: Pair, data: bytes) -> bytes: ...


class _Rsa(NamedTuple):
    """The secret is the smaller prime, which with the modulus gives all else."""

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
        """§ 7.2.10: the data is a DigestInfo, of at most 40% of the modulus."""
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


class _Nist(NamedTuple):
    name: str
    curve: ec.EllipticCurve

    @property
    def _size(self) -> int:
        return (self.curve.key_size + 7) // 8

    def generate(self) -> Pair:
        scalar = ec.generate_private_key(self.curve).private_numbers().private_value
        return self.take({_SCALAR: _bytes(scalar)})

    def take(self, components: Parts) -> Pair:
        secret = components.get(_SCALAR, b"").lstrip(b"\0")
        if not 0 < int.from_bytes(secret) < self.curve.group_order:
            raise ValueError("That is no scalar of the curve.")
        public = self._key(secret).public_key()
        point = public.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return Pair(secret, {POINT: point})

    def sign(self, pair: Pair, data: bytes) -> bytes:
        """§ 7.2.10: the data is a hash. A short one gets leading zeros, and a long one is cut."""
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


class _Ed25519:
    name = "Ed25519"

    def generate(self) -> Pair:
        return self.take({_SCALAR: ed25519.Ed25519PrivateKey.generate().private_bytes_raw()})

    def take(self, components: Parts) -> Pair:
        secret = _of_32_bytes(components)
        key = ed25519.Ed25519PrivateKey.from_private_bytes(secret)
        return Pair(secret, {POINT: key.public_key().public_bytes_raw()})

    def sign(self, pair: Pair, data: bytes) -> bytes:
        key = ed25519.Ed25519PrivateKey.from_private_bytes(pair.secret)
        key.public_key().verify(signature := key.sign(data), data)
        return signature

    def decipher(self, pair: Pair, data: bytes) -> bytes:
        raise ValueError("Ed25519 only signs.")


class _X25519:
    name = "X25519"

    def generate(self) -> Pair:
        return self.take({_SCALAR: x25519.X25519PrivateKey.generate().private_bytes_raw()[::-1]})

    def take(self, components: Parts) -> Pair:
        """The card's scalars are big-endian, and the curve's own are not."""
        secret = _of_32_bytes(components)[::-1]
        key = x25519.X25519PrivateKey.from_private_bytes(secret)
        return Pair(secret, {POINT: key.public_key().public_bytes_raw()})

    def sign(self, pair: Pair, data: bytes) -> bytes:
        raise ValueError("X25519 does not sign.")

    def decipher(self, pair: Pair, data: bytes) -> bytes:
        peer = x25519.X25519PublicKey.from_public_bytes(data)
        return x25519.X25519PrivateKey.from_private_bytes(pair.secret).exchange(peer)


def _of_32_bytes(components: Parts) -> bytes:
    """A client may have dropped leading zeros, or added one."""
    if not (secret := components.get(_SCALAR, b"").lstrip(b"\0")):
        raise ValueError("The private key is missing.")
    return secret.rjust(32, b"\0")


def _bytes(number: int) -> bytes:
    return number.to_bytes((number.bit_length() + 7) // 8)


_NIST = {
    "2a8648ce3d030107": _Nist("P-256", ec.SECP256R1()),
    "2b81040022": _Nist("P-384", ec.SECP384R1()),
    "2b81040023": _Nist("P-521", ec.SECP521R1()),
}


def _offered(kind: int, oids: Mapping[str, Algorithm]) -> dict[bytes, Algorithm]:
    return {bytes([kind]) + bytes.fromhex(oid): each for oid, each in oids.items()}


_USUAL_RSA: dict[bytes, Algorithm] = {
    bytes([_RSA]) + bits.to_bytes(2) + b"\x00\x20\x00": _Rsa(bits) for bits in (2048, 3072, 4096)
}
# By their attributes. The first of each is the default. The second OID is RFC 8410's.
FOR_SIGNING = (
    _offered(_EDDSA, dict.fromkeys(["2b06010401da470f01", "2b6570"], _Ed25519()))
    | _offered(_ECDSA, _NIST)
    | _USUAL_RSA
)
FOR_DECRYPTING = (
    _offered(_ECDH, dict.fromkeys(["2b060104019755010501", "2b656e"], _X25519()))
    | _offered(_ECDH, _NIST)
    | _USUAL_RSA
)


def normal(attributes: bytes, offered: Mapping[bytes, Algorithm]) -> bytes:
    """As the card states them: § 4.4.3.7, with the standard import format. Raises ValueError."""
    if is_rsa(attributes) and len(attributes) in (5, 6):
        if int.from_bytes(attributes[1:3]) in _RSA_BITS:
            return attributes[:3] + b"\x00\x20\x00"
    elif attributes in offered:
        return attributes
    elif attributes[:-1] in offered and attributes[-1] in (0x00, 0xFF):
        return attributes[:-1]
    raise ValueError("The card lacks that algorithm.")


def is_rsa(attributes: bytes) -> bool:
    return attributes.startswith(bytes([_RSA]))


def algorithm(attributes: bytes) -> Algorithm:
    """Of attributes that are ``normal``. Raises QeyError if it fails its self-test."""
    if is_rsa(attributes):
        _test_rsa()
        return _Rsa(int.from_bytes(attributes[1:3]))
    found = (FOR_SIGNING | FOR_DECRYPTING)[attributes]
    if isinstance(found, _Nist):
        _test_ecdh(attributes)
    return found


# The key's start tests the rest. These run at first use, so that no boot waits for them.


@functools.cache
def _test_rsa() -> None:
    """With two Mersenne primes, against Python's own arithmetic."""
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
def _test_ecdh(attributes: bytes) -> None:
    tested = (FOR_SIGNING | FOR_DECRYPTING)[attributes]
    three, five, product = (tested.take({_SCALAR: bytes([each])}) for each in (3, 5, 15))
    if not product.parts[POINT].startswith(b"\x04" + tested.decipher(three, five.parts[POINT])):
        raise QeyError(f"ECDH on {tested.name} has failed its self-test.")
