"""``qey bench schemes`` times the signature schemes themselves, on this CPU."""

import argparse
import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from qey.crypto import engines
from qey.errors import QeyError
from qey.host.terminal import markdown_table, progress
from qey.lab.bench import published
from qey.lab.bench.chart import Chart, Panel, Point
from qey.lab.bench.report import Report, Row, Timings, machine, point, positive, set_benchmark
from qey.lab.bench.signers import Scheme, schemes
from qey.lab.bench.spread import Spread

_CHALLENGE_SIZES = (16, 32, 64, 128, 256)
_USUAL_CHALLENGE_SIZE = 32
_BATCH_SECONDS = 0.02
_OPERATIONS = {"keygen": "Key generation", "sign": "Signing", "verify": "Verification"}
_SIZES = {"public_key_bytes": "Public key", "signature_bytes": "Signature"}

_Batches = list[list[float]]  # the time of each call, in ms


class _Measured(NamedTuple):
    scheme: Scheme
    generating: _Batches
    signing: dict[int, _Batches]  # by the size of the challenge
    verifying: dict[int, _Batches]
    public_key_bytes: int
    signature_bytes: int

    def rows(self) -> Iterator[Row]:
        spread_of_keygen = _spread("keygen", self.generating)
        for size in _CHALLENGE_SIZES:
            yield {
                **self._case(size),
                "keygen_ms": _middle(self.generating),
                "sign_ms": _middle(self.signing[size]),
                "verify_ms": _middle(self.verifying[size]),
                "public_key_bytes": self.public_key_bytes,
                "signature_bytes": self.signature_bytes,
                **spread_of_keygen,
                **_spread("sign", self.signing[size]),
                **_spread("verify", self.verifying[size]),
            }

    def timings(self) -> Iterator[Timings]:
        yield Timings({**self._case(None), "operation": "keygen"}, _calls(self.generating))
        for operation, by_size in {"sign": self.signing, "verify": self.verifying}.items():
            for size, batches in by_size.items():
                yield Timings({**self._case(size), "operation": operation}, _calls(batches))

    def _case(self, size: int | None) -> Row:
        return {"scheme": self.scheme.name, "engine": self.scheme.engine, "challenge_bytes": size}


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheme",
        action="append",
        metavar="NAME",
        help="only schemes whose name starts so, as ML-DSA or RSA-2048; may be repeated",
    )
    parser.add_argument(
        "--count", type=positive, default=9, metavar="N", help="batches for each median (9)"
    )
    set_benchmark(parser, _measure)


def _measure(args: argparse.Namespace) -> Report:
    chosen = _chosen(args.scheme or [""])
    measured = [_measure_scheme(scheme, args.count) for scheme in chosen]
    by_scheme = [list(each.rows()) for each in measured]
    rows = [row for each in by_scheme for row in each]
    paragraphs = [
        _table(_usual(rows)),
        f"Times are in ms, for a challenge of {_USUAL_CHALLENGE_SIZE} bytes. Each is the median of "
        f"{args.count} batches' means,\nwith the 5th to the 95th percentile of single calls.",
        "Signing, by the size of the challenge:",
        _by_challenge(by_scheme, "sign_ms"),
        "Verification, by the size of the challenge:",
        _by_challenge(by_scheme, "verify_ms"),
    ]
    if any(scheme.name.startswith("ML-DSA") for scheme in chosen):
        paragraphs += published.on_missing_engine(scheme.engine for scheme in chosen)
    timings = [timing for each in measured for timing in each.timings()]
    return Report(chart(rows), machine(engines.available()), paragraphs, rows, timings)


def _chosen(beginnings: Sequence[str]) -> list[Scheme]:
    def begins(scheme: Scheme, beginning: str) -> bool:
        return scheme.name.casefold().startswith(beginning.casefold())

    known = schemes()
    for beginning in beginnings:
        if not any(begins(scheme, beginning) for scheme in known):
            names = ", ".join(dict.fromkeys(scheme.name for scheme in known))
            raise QeyError(f"No scheme's name starts with {beginning!r}; there are {names}.")
    return [scheme for scheme in known if any(begins(scheme, each) for each in beginnings)]


def _measure_scheme(scheme: Scheme, batches: int) -> _Measured:
    """Time one scheme's key generation, signing and verification.

    The challenge sizes take turns, so that a CPU that warms up does not favour the first.
    """
    signer = scheme.generate()
    verify = scheme.verifier(signer.public_key)
    generating = []
    signing: dict[int, _Batches] = {size: [] for size in _CHALLENGE_SIZES}
    verifying: dict[int, _Batches] = {size: [] for size in _CHALLENGE_SIZES}
    signature_bytes = 0
    for _ in progress(f"{scheme.name} on {scheme.engine}", batches):
        generating.append(_batch(scheme.generate))
        for size in _CHALLENGE_SIZES:
            challenge = os.urandom(size)
            signature = signer.sign(challenge)
            signature_bytes = max(signature_bytes, len(signature))  # ECDSA's size varies
            signing[size].append(_batch(partial(signer.sign, challenge)))
            verifying[size].append(_batch(partial(verify, signature, challenge)))
    return _Measured(
        scheme, generating, signing, verifying, len(signer.public_key), signature_bytes
    )


def _batch(operation: Callable[[], object]) -> list[float]:
    """Time as many calls as fill a batch, and one at the least, each in milliseconds."""
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < _BATCH_SECONDS:
        operation()
        marks.append(time.perf_counter())
    return [(end - start) * 1000 for start, end in itertools.pairwise(marks)]


def _calls(batches: _Batches) -> list[float]:
    return [ms for batch in batches for ms in batch]


def _middle(batches: _Batches) -> float:
    """Return the median of the batches' means.

    A batch's mean takes in ML-DSA's retries, and their median leaves out a disturbed batch.
    """
    return statistics.median(map(statistics.fmean, batches))


def _spread(operation: str, batches: _Batches) -> Row:
    spread = Spread.of(_calls(batches))
    return {f"{operation}_{name}": figure for name, figure in spread._asdict().items()}


def _usual(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if int(row["challenge_bytes"]) == _USUAL_CHALLENGE_SIZE]


def _table(rows: Sequence[Row]) -> str:
    def cells(row: Row) -> Iterator[str | float]:
        yield from (row["scheme"], row["engine"])
        for operation in _OPERATIONS:
            low, high = row[f"{operation}_p5_ms"], row[f"{operation}_p95_ms"]
            decimals = 3 if low < 1 else 2 if low < 10 else 0
            yield from (row[f"{operation}_ms"], f"{low:,.{decimals}f} to {high:,.{decimals}f}")
        yield from (row[member] for member in _SIZES)

    times = [heading for name in _OPERATIONS.values() for heading in (name, "5th to 95th")]
    headings = ["Scheme", "Engine", *times, *(f"{name} bytes" for name in _SIZES.values())]
    return markdown_table(headings, [list(cells(row)) for row in rows])


def _by_challenge(by_scheme: Sequence[Sequence[Row]], member: str) -> str:
    return markdown_table(
        ["Scheme", "Engine", *(f"{size} B" for size in _CHALLENGE_SIZES)],
        [[rows[0]["scheme"], rows[0]["engine"], *(r[member] for r in rows)] for rows in by_scheme],
    )


def chart(rows: Sequence[Row]) -> Chart:
    rows = _usual(rows)
    sizes = {
        name: {row["scheme"]: point(row, member) for row in rows} for member, name in _SIZES.items()
    }
    return Chart(
        "Signature schemes",
        [
            *(_panel(operation, rows) for operation in _OPERATIONS),
            Panel("Sizes", "bytes", {}, sizes, logarithmic=True),
        ],
        "Each time is the median of the batches' means, and its bar runs from the 5th to the 95th "
        f"percentile of single calls. Challenges have {_USUAL_CHALLENGE_SIZE} bytes.",
    )


def _panel(operation: str, rows: Sequence[Row]) -> Panel:
    measured: dict[str, dict[str, Point]] = {}
    for row in rows:
        found = point(row, f"{operation}_ms", prefix=f"{operation}_")
        measured.setdefault(row["engine"], {})[row["scheme"]] = found
    return Panel(_OPERATIONS[operation], "ms", measured, {}, logarithmic=True)
