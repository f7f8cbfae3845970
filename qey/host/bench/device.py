"""``qey bench device``: registration and sign-in on a key, as its host sees them."""

import argparse
import math
import statistics
import sys
from collections.abc import Sequence
from typing import NamedTuple

from fido2.ctap2 import Info

from qey import prompts
from qey.errors import QeyError
from qey.host.bench import published
from qey.host.bench.chart import Panel
from qey.host.bench.meter import Exchange
from qey.host.bench.published import REGISTRATION, SIGN_IN
from qey.host.bench.report import Report, positive, set_benchmark
from qey.host.bench.site import COSE_IDS, Site, visit
from qey.host.bench.terminal import progress, table
from qey.host.connection import add_key_argument

_USB_MS_PER_REPORT = 1
_MIN_PIN_LENGTH = 4
_NOTES = (
    "Times are in ms, from the first report out to the last one in, without the wait for a touch.\n"
    "Touch error: a registration may still hold up to this much waiting (the median).\n"
    f"USB floor: the reports of request and reply, at {_USB_MS_PER_REPORT} ms each.\n"
    f"{published.NOTE}"
)


class Row(NamedTuple):
    algorithm: str
    operation: str
    samples: int
    median_ms: float
    p95_ms: float
    touch_error_ms: float
    request_bytes: int
    request_reports: int
    reply_bytes: int
    reply_reports: int
    usb_floor_ms: int
    paper_ms: float | None


_HEADINGS = (
    *("Algorithm", "Operation", "Runs", "Median", "95th", "Touch error"),
    *("Bytes out", "Reports out", "Bytes back", "Reports back", "USB floor", published.LABEL),
)


def command(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser)
    parser.add_argument(
        "--algorithm",
        action="append",
        choices=COSE_IDS,
        metavar="NAME",
        help=f"one of {', '.join(COSE_IDS)}; may be repeated (default: all that the key lists)",
    )
    parser.add_argument(
        "--count", type=positive, default=30, metavar="N", help="sign-ins per algorithm (30)"
    )
    parser.add_argument(
        "--registrations",
        type=positive,
        default=3,
        metavar="N",
        help="registrations per algorithm, a touch each (3)",
    )
    set_benchmark(parser, _measure)


def _measure(args: argparse.Namespace) -> Report:
    with visit(args.udp) as site:
        algorithms = list(dict.fromkeys(args.algorithm or _listed(site.info)))
        pin = _pin_if_needed(site.info)
        print(
            f"Touches needed: {len(algorithms) * args.registrations}, one for each registration. "
            "Sign-ins need none, and no passkey is stored.",
            file=sys.stderr,
        )
        rows = [
            row
            for algorithm in algorithms
            for row in _measure_algorithm(site, algorithm, pin, args.registrations, args.count)
        ]
    return Report(
        "A key on USB" if args.udp is None else "An emulated key over loopback UDP",
        [row._asdict() for row in rows],
        [table(_HEADINGS, rows), _NOTES],
        [_panel(operation, rows) for operation in (SIGN_IN, REGISTRATION)],
    )


def _listed(info: Info) -> list[str]:
    offered = [entry.get("alg") for entry in info.algorithms or []]
    return [name for name, number in COSE_IDS.items() if number in offered] or ["ES256"]


def _pin_if_needed(info: Info) -> str | None:
    """A key may make a non-discoverable credential without its PIN, and says if it will."""
    has_pin = info.options.get("clientPin")
    if info.options.get("alwaysUv") and not has_pin:
        raise QeyError("The key always wants a PIN but has none; set one with `qey pin`.")
    if not has_pin or info.options.get("makeCredUvNotRqd"):
        return None
    pin = prompts.ask_secret("PIN")
    if len(pin) < _MIN_PIN_LENGTH:
        raise QeyError(f"A PIN has at least {_MIN_PIN_LENGTH} characters, so that was not tried.")
    return pin


def _measure_algorithm(
    site: Site, algorithm: str, pin: str | None, registrations: int, sign_ins: int
) -> list[Row]:
    registered = []
    for _ in progress(f"{algorithm} {REGISTRATION}, touch the key", registrations):
        credential, exchange = site.register(algorithm, discoverable=False, pin=pin)
        registered.append(exchange)
    signed = [
        site.sign_in(credential, touch=False) for _ in progress(f"{algorithm} {SIGN_IN}", sign_ins)
    ]
    return [_summary(algorithm, SIGN_IN, signed), _summary(algorithm, REGISTRATION, registered)]


def _summary(algorithm: str, operation: str, exchanges: Sequence[Exchange]) -> Row:
    times = sorted(exchange.ms for exchange in exchanges)
    largest = max(exchanges, key=lambda exchange: exchange.reply_bytes)  # ECDSA's size varies
    return Row(
        algorithm,
        operation,
        samples=len(times),
        median_ms=statistics.median(times),
        p95_ms=times[math.ceil(0.95 * len(times)) - 1],
        touch_error_ms=statistics.median(exchange.touch_error_ms for exchange in exchanges),
        request_bytes=largest.request_bytes,
        request_reports=largest.request_reports,
        reply_bytes=largest.reply_bytes,
        reply_reports=largest.reply_reports,
        usb_floor_ms=(largest.request_reports + largest.reply_reports) * _USB_MS_PER_REPORT,
        paper_ms=published.MEAN_MS.get(algorithm, {}).get(operation),
    )


def _panel(operation: str, rows: Sequence[Row]) -> Panel:
    rows = [row for row in rows if row.operation == operation]
    series: dict[str, dict[str, float]] = {
        "Median": {row.algorithm: row.median_ms for row in rows},
        "95th percentile": {row.algorithm: row.p95_ms for row in rows},
        "USB floor": {row.algorithm: row.usb_floor_ms for row in rows},
        published.LABEL: {row.algorithm: row.paper_ms for row in rows if row.paper_ms},
    }
    return Panel(operation.capitalize(), "ms", series)
