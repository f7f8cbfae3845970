"""Defines ``qey lock``, which leaves the key as a replug would, so its owner can walk away."""

import argparse

from qey.host.client.management import Management
from qey.host.client.session import every_qey
from qey.host.commands.arguments import add_key_argument
from qey.host.terminal.person import AtTerminal


def command(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser)
    parser.set_defaults(run=_lock)


def _lock(args: argparse.Namespace) -> None:
    """Lock every Qey, since to choose one would take a touch."""
    results = []
    with every_qey(args.udp, AtTerminal()) as sessions:
        for session in sessions:
            with session:
                results.append(Management(session).lock())
    for locked in results:
        print("The key is locked." if locked else "Each use of the key needs a touch again.")
