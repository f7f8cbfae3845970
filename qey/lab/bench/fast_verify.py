"""``qey bench fast-verify``: ECDSA on P-384, verified as usual and as René Struik's "fast ECDSA".

This is a measurement. Nothing else may verify by it, and pyproject.toml holds the package to that.
"""

import argparse
import hashlib
import os
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from ecdsa import NIST384p
from ecdsa.ellipticcurve import INFINITY, PointJacobi

from qey.errors import QeyError
from qey.host.terminal import markdown_table, progress
from qey.lab.bench import chart
from qey.lab.bench.report import Report, Row, Timings, machine, positive, set_benchmark

Point = Any  # the library has no types

_N: int = int(NIST384p.order)
_HALF = 192
_G = PointJacobi(NIST384p.curve, NIST384p.generator.x(), NIST384p.generator.y(), 1)
_ECDSA = ec.ECDSA(hashes.SHA384())
_PUBLISHED = {"Ordinary": (194, 384), "Fast": (196, 192)}


class Signed(NamedTuple):
    public_key: ec.EllipticCurvePublicKey
    message: bytes
    r: int
    s: int
    point: Point  # R, whose x is r

    def scalars(self) -> tuple[int, int, Point]:
        """u1, u2 and Q of R = u1 G + u2 Q."""
        digest, inverse = int.from_bytes(hashlib.sha384(self.message).digest()), pow(self.s, -1, _N)
        numbers = self.public_key.public_numbers()
        public = PointJacobi(NIST384p.curve, numbers.x, numbers.y, 1)
        return digest * inverse % _N, self.r * inverse % _N, public

    @property
    def is_in_range(self) -> bool:
        return 0 < self.r < _N and 0 < self.s < _N


class Verifier:
    """Both kinds add up pairs of multiples in Solinas's joint sparse form, and count each step."""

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
        """With u = v u2 and both half as long, v u1 G + u Q - v R is nothing if R is right."""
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
        """All share one run of doublings."""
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
    """Euclid's algorithm, stopped halfway."""
    (earlier_u, earlier_v), (u, v) = (_N, 0), (scalar, 1)
    while u >> _HALF:
        times = earlier_u // u
        (earlier_u, earlier_v), (u, v) = (u, v), (earlier_u - times * u, earlier_v - times * v)
    return u, v


def _joint_sparse_form(a: int, b: int) -> Iterator[tuple[int, int]]:
    """The lowest place first. Half of the places are zero in both."""

    def digit(own: int, other: int) -> int:
        nearest = 2 - own % 4 if own % 2 else 0
        return -nearest if own % 8 in (3, 5) and other % 4 == 2 else nearest

    while a or b:
        yield (digits := (digit(a, b), digit(b, a)))
        a, b = (a - digits[0]) // 2, (b - digits[1]) // 2


def _signed() -> Signed:
    """By cryptography, which does not give R. So that is worked out, and not counted."""
    key, message = ec.generate_private_key(ec.SECP384R1()), os.urandom(32)
    r, s = utils.decode_dss_signature(key.sign(message, _ECDSA))
    u1, u2, public = (signed := Signed(key.public_key(), message, r, s, None)).scalars()
    return signed._replace(point=(_G * u1 + public * u2).scale())


def _others(good: Signed, another: Signed) -> Iterator[Signed]:
    """The first is good too."""
    yield good._replace(s=_N - good.s, point=-good.point)
    yield good._replace(message=another.message)
    yield good._replace(public_key=another.public_key)
    yield good._replace(r=another.r, point=another.point)
    yield good._replace(r=another.r)
    yield from (good._replace(s=s) for s in (another.s, 0, good.s + _N))


def _is_good(signed: Signed) -> bool:
    try:
        der = utils.encode_dss_signature(signed.r, signed.s)
        signed.public_key.verify(der, signed.message, _ECDSA)
    except InvalidSignature:
        return False
    return True


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--count", type=positive, default=50, metavar="N", help="signatures (50)")
    set_benchmark(parser, _measure)


def _measure(args: argparse.Namespace) -> Report:
    verifier, verdicts = Verifier(), Counter[bool]()
    kinds: dict[str, Callable[[Signed], bool]] = {
        "Ordinary": verifier.ordinary,
        "Fast": verifier.fast,
    }
    counts = {name: Counter[str]() for name in kinds}
    times: dict[str, list[float]] = {name: [] for name in kinds}
    for _ in progress("Signatures", args.count):
        for signed in (good := _signed(), *_others(good, _signed())):
            verdicts[expected := _is_good(signed)] += 1
            for name, verify in kinds.items():
                verifier.counts, start = Counter(), time.perf_counter()
                if verify(signed) != expected:
                    raise QeyError(f"{name} verification and cryptography's do not agree.")
                if signed is good:
                    times[name].append(1000 * (time.perf_counter() - start))
                    counts[name] += verifier.counts
    rows: list[Row] = [
        {"verification": name}
        | {step: round(counts[name][step] / args.count, 1) for step in ("additions", "doublings")}
        | dict(zip(("published_additions", "published_doublings"), _PUBLISHED[name], strict=True))
        | {"median_ms": statistics.median(times[name])}
        for name in kinds
    ]
    headings = [
        "Verification",
        "Additions",
        "Doublings",
        "Published additions",
        "and doublings",
        "ms",
    ]
    fewer = counts["Ordinary"].total() / counts["Fast"].total()
    paragraphs = [
        markdown_table(headings, [list(row.values()) for row in rows]),
        f"The counts are means of {args.count} signatures. The fast kind takes {fewer:.2f} times "
        f"fewer steps, and is\n{rows[0]['median_ms'] / rows[1]['median_ms']:.2f} times as fast "
        "here; the published figure is 1.4.",
        f"Both kinds accepted the same {verdicts[True]} signatures and refused the same "
        f"{verdicts[False]}, as cryptography did.",
    ]
    steps = {
        step: {row["verification"]: chart.Point(row[step]) for row in rows}
        for step in ("additions", "doublings")
    }
    drawn = chart.Chart(
        "ECDSA verification on P-384", [chart.Panel("Steps", "count", steps, {})], ""
    )
    timings = [Timings({"verification": name}, each) for name, each in times.items()]
    return Report(drawn, machine(), paragraphs, rows, timings)
