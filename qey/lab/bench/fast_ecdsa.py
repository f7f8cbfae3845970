"""Verifies ECDSA on P-384 in Python, as usual and as René Struik's "fast ECDSA".

This is a measurement. Nothing else may verify by it, and pyproject.toml holds the package to that.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from ecdsa import NIST384p
from ecdsa.ellipticcurve import INFINITY, PointJacobi

Point = Any  # the library has no types

_N: int = int(NIST384p.order)
_HALF = 192
_G = PointJacobi(NIST384p.curve, NIST384p.generator.x(), NIST384p.generator.y(), 1)
_ECDSA = ec.ECDSA(hashes.SHA384())


class Signed(NamedTuple):
    public_key: ec.EllipticCurvePublicKey
    message: bytes
    r: int
    s: int
    point: Point  # R, whose x is r

    def scalars(self) -> tuple[int, int, Point]:
        """Return u1, u2 and Q of R = u1 G + u2 Q."""
        digest, inverse = int.from_bytes(hashlib.sha384(self.message).digest()), pow(self.s, -1, _N)
        numbers = self.public_key.public_numbers()
        public = PointJacobi(NIST384p.curve, numbers.x, numbers.y, 1)
        return digest * inverse % _N, self.r * inverse % _N, public

    @property
    def is_in_range(self) -> bool:
        return 0 < self.r < _N and 0 < self.s < _N


class Verifier:
    """Verifies signatures in the ordinary way and in the fast one.

    Both kinds add up pairs of multiples in Solinas's joint sparse form, and count each step.
    """

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._high_g = _G * (1 << _HALF)  # a constant of the curve

    def ordinary(self, signed: Signed) -> bool:
        if not signed.is_in_range:
            return False
        u1, u2, public = signed.scalars()
        point = self._sum([((u1, _G), (u2, public))])
        return bool(point != INFINITY and point.x() % _N == signed.r)

    def fast(self, signed: Signed) -> bool:
        """Verify with the signer's point R, which lets the scalars be halved.

        With u = v u2 and both half as long, v u1 G + u Q - v R is nothing if R is right.
        """
        point = signed.point
        if not (signed.is_in_range and NIST384p.curve.contains_point(point.x(), point.y())):
            return False
        if point.x() % _N != signed.r:
            return False
        u1, u2, public = signed.scalars()
        u, v = _short_multiple(u2)
        high, low = divmod(v * u1 % _N, 1 << _HALF)
        of_r = abs(v), -point if v > 0 else point
        return bool(self._sum([((low, _G), (high, self._high_g)), ((u, public), of_r)]) == INFINITY)

    def _sum(self, pairs: Sequence[tuple[tuple[int, Point], tuple[int, Point]]]) -> Point:
        """Add up pairs of multiples of points, with one run of doublings for all."""
        tables, digits = [], []
        for (a, p), (b, q) in pairs:
            table = {(1, 0): p, (0, 1): q, (1, 1): self._add(p, q), (1, -1): self._add(p, -q)}
            negated = {
                (-i, -j): each if each == INFINITY else -each for (i, j), each in table.items()
            }
            tables.append(table | negated)
            digits.append(list(_joint_sparse_form(a, b)))
        total = INFINITY
        for place in reversed(range(max(map(len, digits)))):
            self.counts["doublings"] += total is not INFINITY
            total = total.double()
            for table, column in zip(tables, digits, strict=True):
                if place < len(column) and any(column[place]):
                    total = self._add(total, table[column[place]])
        return total

    def _add(self, one: Point, other: Point) -> Point:
        self.counts["additions"] += one is not INFINITY
        return one + other


def _short_multiple(scalar: int) -> tuple[int, int]:
    """Find u = v * scalar with both half as long, by Euclid's algorithm stopped halfway."""
    (earlier_u, earlier_v), (u, v) = (_N, 0), (scalar, 1)
    while u >> _HALF:
        times = earlier_u // u
        (earlier_u, earlier_v), (u, v) = (u, v), (earlier_u - times * u, earlier_v - times * v)
    return u, v


def _joint_sparse_form(a: int, b: int) -> Iterator[tuple[int, int]]:
    """Yield the digits of two scalars in joint sparse form, the lowest place first.

    Half of the places are zero in both.
    """

    def digit(own: int, other: int) -> int:
        nearest = 2 - own % 4 if own % 2 else 0
        return -nearest if own % 8 in (3, 5) and other % 4 == 2 else nearest

    while a or b:
        yield (digits := (digit(a, b), digit(b, a)))
        a, b = (a - digits[0]) // 2, (b - digits[1]) // 2


def sign() -> Signed:
    """Sign a random message with a new key.

    cryptography does not give R, so that is worked out, and not counted.
    """
    key, message = ec.generate_private_key(ec.SECP384R1()), os.urandom(32)
    r, s = utils.decode_dss_signature(key.sign(message, _ECDSA))
    u1, u2, public = (signed := Signed(key.public_key(), message, r, s, None)).scalars()
    return signed._replace(point=(_G * u1 + public * u2).scale())


def variations(good: Signed, another: Signed) -> Iterator[Signed]:
    """Yield altered copies of a good signature, of which only the first is good too."""
    yield good._replace(s=_N - good.s, point=-good.point)
    yield good._replace(message=another.message)
    yield good._replace(public_key=another.public_key)
    yield good._replace(r=another.r, point=another.point)
    yield good._replace(r=another.r)
    yield from (good._replace(s=s) for s in (another.s, 0, good.s + _N))


def is_good(signed: Signed) -> bool:
    try:
        der = utils.encode_dss_signature(signed.r, signed.s)
        signed.public_key.verify(der, signed.message, _ECDSA)
    except InvalidSignature:
        return False
    return True
