"""``qey bench schemes``: the signature schemes themselves, on this CPU."""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from qey.host.bench.chart import Panel
from qey.host.bench.report import Report, positive, set_benchmark
from qey.host.bench.signers import Scheme, schemes
from qey.host.bench.terminal import progress, table

_CHALLENGE_SIZES = (16, 32, 64, 128, 256)
_USUAL_CHALLENGE_SIZE = 32
_BATCH_SECONDS = 0.02


class Row(NamedTuple):
    scheme: str
    engine: str
    challenge_bytes: int
    keygen_ms: float
    sign_ms: float
    verify_ms: float
    public_key_bytes: int
    signature_bytes: int


_HEADINGS = (
    *("Scheme", "Engine", "Challenge bytes", "Key generation", "Signing", "Verification"),
    *("Public key bytes", "Signature bytes"),
)


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--count", type=positive, default=9, metavar="N", help="batches for each median (9)"
    )
    set_benchmark(parser, _measure)


def _measure(args: argparse.Namespace) -> Report:
    by_scheme = [list(_measure_scheme(scheme, args.count)) for scheme in schemes()]
    rows = [row for each in by_scheme for row in each]
    usual = [row for row in rows if row.challenge_bytes == _USUAL_CHALLENGE_SIZE]
    return Report(
        "Signature schemes",
        [row._asdict() for row in rows],
        [
            f"Times are in ms, each the median of {args.count} batches.",
            table(_HEADINGS, usual),
            "Signing, by the size of the challenge:",
            _by_challenge(by_scheme, lambda row: row.sign_ms),
            "Verification, by the size of the challenge:",
            _by_challenge(by_scheme, lambda row: row.verify_ms),
        ],
        [
            _panel("Key generation", "ms", usual, lambda row: row.keygen_ms),
            _panel("Signing", "ms", usual, lambda row: row.sign_ms),
            _panel("Verification", "ms", usual, lambda row: row.verify_ms),
            _panel("Signature", "bytes", usual, lambda row: row.signature_bytes),
        ],
    )


def _measure_scheme(scheme: Scheme, batches: int) -> Iterator[Row]:
    """The challenge sizes take turns, so that a CPU that warms up does not favour the first."""
    signer = scheme.generate()
    verify = scheme.verifier(signer.public_key)
    generating = []
    signing: dict[int, list[float]] = {size: [] for size in _CHALLENGE_SIZES}
    verifying: dict[int, list[float]] = {size: [] for size in _CHALLENGE_SIZES}
    signature_bytes = 0
    for _ in progress(f"{scheme.name} on {scheme.engine}", batches):
        generating.append(_batch(scheme.generate))
        for size in _CHALLENGE_SIZES:
            challenge = os.urandom(size)
            signature = signer.sign(challenge)
            signature_bytes = max(signature_bytes, len(signature))  # ECDSA's size varies
            signing[size].append(_batch(partial(signer.sign, challenge)))
            verifying[size].append(_batch(partial(verify, signature, challenge)))

    for size in _CHALLENGE_SIZES:
        yield Row(
            scheme.name,
            scheme.engine,
            challenge_bytes=size,
            keygen_ms=statistics.median(generating),
            sign_ms=statistics.median(signing[size]),
            verify_ms=statistics.median(verifying[size]),
            public_key_bytes=len(signer.public_key),
            signature_bytes=signature_bytes,
        )


def _batch(operation: Callable[[], object]) -> float:
    """The mean time in ms of as many calls as fill a batch, and of one at the least."""
    calls, elapsed, start = 0, 0.0, time.perf_counter()
    while elapsed < _BATCH_SECONDS:
        operation()
        calls += 1
        elapsed = time.perf_counter() - start
    return elapsed / calls * 1000


def _by_challenge(by_scheme: Sequence[Sequence[Row]], figure: Callable[[Row], float]) -> str:
    return table(
        ["Scheme", "Engine", *(f"{size} B" for size in _CHALLENGE_SIZES)],
        [[rows[0].scheme, rows[0].engine, *map(figure, rows)] for rows in by_scheme],
    )


def _panel(title: str, unit: str, rows: Sequence[Row], figure: Callable[[Row], float]) -> Panel:
    series: dict[str, dict[str, float]] = {}
    for row in rows:
        series.setdefault(row.engine, {})[row.scheme] = figure(row)
    return Panel(title, f"{unit}, logarithmic", series, logarithmic=True)
