"""``qey bench device`` times registration and sign-in on a key, as its host sees them."""

import argparse
import statistics
from collections.abc import Sequence

from fido2.ctap2 import Info

from qey.host.client.features import device_of
from qey.host.client.pin import PERMISSION
from qey.host.client.session import Session
from qey.host.commands.arguments import add_key_argument
from qey.host.terminal import markdown_table, progress, tell
from qey.lab.bench import published
from qey.lab.bench.chart import Chart, Panel, Point
from qey.lab.bench.meter import Exchange
from qey.lab.bench.published import OPERATIONS, REGISTRATION, SIGN_IN
from qey.lab.bench.report import Report, Row, Timings, machine, point, positive, set_benchmark
from qey.lab.bench.site import COSE_IDS, RP_ID, Site, visit
from qey.lab.bench.spread import Spread

_FLOORS = {"usb_floor_ms": "USB floor, 1 poll", "usb_floor_two_polls_ms": "USB floor, 2 polls"}
_TIMES = {
    "samples": "Runs",
    "median_ms": "Median",
    "p5_ms": "5th",
    "p95_ms": "95th",
    "touch_error_ms": "Touch error",
    **_FLOORS,
    "paper_ms": published.LABEL,
}
_SIZES = {
    "request_bytes": "Bytes out",
    "request_reports": "Reports out",
    "reply_bytes": "Bytes back",
    "reply_reports": "Reports back",
}
_NOTES = (
    "Times are in ms, from the first report out to the last one in, without the wait for a touch.\n"
    "Touch error: a registration may still hold up to this much waiting (the median).\n"
    "USB floor: the host polls once a ms. A report takes one poll, but each of a reply takes two\n"
    "where the Pi's kernel follows it with an empty packet, as Linux does from 6.12.58.",
    "The paper's column is not like for like. These are medians for non-discoverable credentials,\n"
    "with the delivery; `qey bench paper` gives means for discoverable ones, without USB.\n"
    f"{published.NOTE}",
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
        algorithms = list(dict.fromkeys(args.algorithm or _listed(site.ctap.info)))
        pin = _pin_if_needed(site.session)
        tell(
            f"Touches needed: {len(algorithms) * args.registrations}, one for each registration. "
            "Sign-ins need none, and no passkey is stored."
        )
        exchanges = {
            (algorithm, operation): each
            for algorithm in algorithms
            for operation, each in _measure_algorithm(site, algorithm, pin, args).items()
        }
    firmware = ".".join(map(str, device_of(site.ctap).device_version))
    key = {"transport": "udp" if args.udp else "usb", "key_firmware": firmware}
    rows, timings = [], []
    for (algorithm, operation), each in exchanges.items():
        case = {"algorithm": algorithm, "operation": operation}
        paper_ms = published.MEAN_MS.get(algorithm, {}).get(operation)
        rows.append(_summary(case, each, paper_ms) | key)
        timings.append(Timings(case, [exchange.ms for exchange in each]))
    title = f"{'An emulated key' if args.udp else 'A key on USB'} with firmware {firmware}"
    return Report(
        chart(rows)._replace(title=title), machine(), [_table(rows), *_NOTES], rows, timings
    )


def _listed(info: Info) -> list[str]:
    offered = [entry.get("alg") for entry in info.algorithms or []]
    return [name for name, number in COSE_IDS.items() if number in offered] or ["ES256"]


def _pin_if_needed(session: Session) -> Session | None:
    """Ask for the PIN, unless the key can do without it.

    A key may make a non-discoverable credential without its PIN, and says if it will.
    """
    options = session.ctap.info.options
    pin_is_needed = options.get("clientPin") and not options.get("makeCredUvNotRqd")
    if not (pin_is_needed or options.get("alwaysUv")):
        return None
    session.token(PERMISSION.MAKE_CREDENTIAL, RP_ID)  # asks now, before any progress is drawn
    return session


def _measure_algorithm(
    site: Site, algorithm: str, pin: Session | None, args: argparse.Namespace
) -> dict[str, list[Exchange]]:
    registered = []
    for _ in progress(f"{algorithm} {REGISTRATION}, touch the key", args.registrations):
        credential, exchange = site.register(algorithm, discoverable=False, pin=pin)
        registered.append(exchange)
    signed = [
        site.sign_in(credential, touch=False)
        for _ in progress(f"{algorithm} {SIGN_IN}", args.count)
    ]
    return {SIGN_IN: signed, REGISTRATION: registered}


def _summary(case: Row, exchanges: Sequence[Exchange], paper_ms: float | None) -> dict[str, object]:
    spread = Spread.of([exchange.ms for exchange in exchanges])
    largest = max(exchanges, key=lambda exchange: exchange.reply_bytes)  # ECDSA's size varies
    return {
        **case,
        "samples": spread.samples,
        "median_ms": spread.median_ms,
        "p95_ms": spread.p95_ms,
        "touch_error_ms": statistics.median(exchange.touch_error_ms for exchange in exchanges),
        **{member: getattr(largest, member) for member in _SIZES},
        "usb_floor_ms": largest.request_reports + largest.reply_reports,
        "paper_ms": paper_ms,
        "usb_floor_two_polls_ms": largest.request_reports + 2 * largest.reply_reports,
        **spread._asdict(),
    }


def _table(rows: Sequence[Row]) -> str:
    columns = {"algorithm": "Algorithm", "operation": "Operation", **_TIMES, **_SIZES}
    return markdown_table(
        list(columns.values()), [[row[member] for member in columns] for row in rows]
    )


def chart(rows: Sequence[Row]) -> Chart:
    """Chart the round trips of each operation.

    The paper's figures are left to its own chart, where they compare.
    """
    return Chart(
        "Round trips to a key",
        [_panel(each, [row for row in rows if row["operation"] == each]) for each in OPERATIONS],
        "Points are medians, and bars run from the 5th to the 95th percentile. Credentials are "
        "non-discoverable, and the wait for a touch is left out. A USB floor is the least time for "
        "request and reply, at one or two polls for each report of the reply.",
    )


def _panel(operation: str, rows: Sequence[Row]) -> Panel:
    measured: dict[str, dict[str, Point]] = {}
    floors: dict[str, dict[str, Point]] = {}
    for row in rows:
        name = {"usb": "over USB", "udp": "emulated"}.get(row.get("transport", ""), "measured")
        measured.setdefault(name, {})[row["algorithm"]] = point(row, "median_ms")
        for member, floor in _FLOORS.items():
            if member in row:
                floors.setdefault(floor, {})[row["algorithm"]] = Point(point(row, member).value)
    return Panel(operation.capitalize(), "ms", measured, floors, logarithmic=True)
