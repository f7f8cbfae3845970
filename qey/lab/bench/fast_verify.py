"""``qey bench fast-verify`` counts the steps of ordinary and of "fast" ECDSA on P-384."""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Callable

from qey.errors import QeyError
from qey.host.terminal import markdown_table, progress
from qey.lab.bench import chart
from qey.lab.bench.report import Report, Row, Timings, machine, positive, set_benchmark

_PUBLISHED = {"Ordinary": (194, 384), "Fast": (196, 192)}


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--count", type=positive, default=50, metavar="N", help="signatures (50)")
    set_benchmark(parser, _measure)


def _measure(args: argparse.Namespace) -> Report:
    from qey.lab.bench import fast_ecdsa  # the other benchmarks must work without its package

    verifier, verdicts = fast_ecdsa.Verifier(), Counter[bool]()
    kinds: dict[str, Callable[[fast_ecdsa.Signed], bool]] = {
        "Ordinary": verifier.ordinary,
        "Fast": verifier.fast,
    }
    counts = {name: Counter[str]() for name in kinds}
    times: dict[str, list[float]] = {name: [] for name in kinds}
    for _ in progress("Signatures", args.count):
        good = fast_ecdsa.sign()
        for signed in (good, *fast_ecdsa.variations(good, fast_ecdsa.sign())):
            verdicts[expected := fast_ecdsa.is_good(signed)] += 1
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
