"""Measure every target, print each beside its limit, and fail if one does not hold."""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from qey.crypto import engines
from qey.errors import QeyError
from qey.host.terminal import markdown_table
from qey.lab.bench import chart, published, report, scratch
from qey.storage.medium.database import CAPACITY
from tools.targets import (
    commands,
    counts,
    resources,
    round_trips,
    scale,
    start_up,
    stores,
    transfer,
)
from tools.targets.result import Result

_FEWEST_PASSKEYS = 500
_THINGS = (100, 1000, CAPACITY)


def main() -> int:
    args = _parser().parse_args()
    if not _FEWEST_PASSKEYS <= args.passkeys <= CAPACITY:
        raise QeyError(f"--passkeys must be from {_FEWEST_PASSKEYS} to {CAPACITY}.")
    sizes = sorted(set(args.things))
    if not _THINGS[0] <= sizes[0] <= sizes[-1] <= CAPACITY:
        raise QeyError(f"--things must be from {_THINGS[0]} to {CAPACITY}.")
    report.check_outputs(args.chart)
    # An installed key has its bytecode, so a checkout must not be timed compiling it at each start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with scratch.directory(args.directory) as directory:
        trips = [] if args.only_commands else list(round_trips.measure(directory, args.rounds))
        results = [trip.result for trip in trips]
        if not args.only_commands:
            results += _other_targets(directory, args.rounds, args.passkeys)
        costs = {things: commands.measure(directory, things) for things in sizes}
        results += commands.passkey_targets(directory)
        results += commands.look_up_targets(costs)

    rows = [(each.name, each.value, each.limit, each.verdict, each.detail) for each in results]
    source = f"{report.machine(engines.available())}, {report.today()}."
    table = markdown_table(["Target", "Measured", "At most", "Holds", "From"], rows)
    notes = published.on_missing_engine(trip.engine for trip in trips) if trips else []
    heading = f"The owner's commands, with {' / '.join(f'{each:,}' for each in sizes)} things."
    parts = [f"Targets, on {source}", table, heading, commands.table(costs), *notes]
    print(*parts, sep="\n\n", flush=True)
    if args.chart:
        chart.draw(args.chart, round_trips.chart(trips), [source])
    if missed := sum(not result.passes for result in results):
        raise QeyError(f"Targets that do not hold or could not be measured: {missed}.")
    return 0


def _other_targets(directory: Path, rounds: int, passkeys: int) -> Iterator[Result]:
    few_sites = stores.with_sites(directory, passkeys // 100)
    many_sites = stores.with_sites(directory, passkeys)
    few_accounts = stores.with_accounts(directory, passkeys // 100)
    many_accounts = stores.with_accounts(directory, passkeys // 10)

    yield from start_up.measure(few_sites, many_sites, max(rounds // 100, 1))
    yield from scale.many_sites(few_sites, many_sites, rounds)
    yield counts.decryptions(directory, many_accounts)
    yield scale.many_accounts(few_accounts, many_accounts, rounds)
    yield scale.many_codes(directory, rounds)
    yield from transfer.measure(directory, passkeys, max(rounds // 500, 1))
    yield from counts.syncs(directory, rounds)
    yield from resources.idle(directory)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tools.targets", description=__doc__, allow_abbrev=False
    )
    add = parser.add_argument
    add("--rounds", type=report.positive, default=1500, metavar="N", help="per median (1500)")
    add("--passkeys", type=int, default=CAPACITY, metavar="N", help="in the largest store (10000)")
    things = "in each store for the owner's commands (100 1000 10000)"
    add("--things", type=int, nargs="+", default=_THINGS, metavar="N", help=things)
    add("--directory", type=Path, metavar="DIR", help="where to make the throwaway stores")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--only-commands", action="store_true", help="measure only the owner's commands")
    add("--chart", type=Path, metavar="FILE", help="draw the round-trip ratios")
    return parser


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (QeyError, OSError) as error:
        sys.exit(f"targets: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
