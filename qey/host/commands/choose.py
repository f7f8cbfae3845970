"""Defines ``qey choose``, which picks between the keys that twins have made for one slot."""

import argparse

from qey.errors import QeyError
from qey.host.backup import choosing
from qey.host.commands.arguments import add_key_argument
from qey.host.terminal import print_table, tell
from qey.host.terminal.person import session_for
from qey.shared.vendor.messages import KeyAside


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="the key to use (default: list them)")
    add_key_argument(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        aside = choosing.kept_aside(session)
        chosen = next((each for each in aside if each.id.hex() == (args.id or "").lower()), None)
        done = chosen and choosing.use(session, chosen)
    if done:
        print(done)
    elif args.id is not None:
        raise QeyError("No key that is kept aside has that id; to list them, run: qey choose")
    elif aside:
        print_table([("Id", "Kept aside as", "Fingerprint"), *map(_row, aside)])
        tell("To use one in place of the key that has its slot, run: qey choose ID")
    else:
        print(choosing.NONE_ASIDE)


def _row(key: KeyAside) -> tuple[str, str, str]:
    return key.id.hex(), key.slot, choosing.fingerprint(key)
