"""``qey lock``: leave the key as a replug would, for its owner to walk away from."""

import argparse

from qey.host.client.connection import Waiting, all_qeys
from qey.host.client.management import Management
from qey.host.client.session import conversation
from qey.host.commands.arguments import add_key_argument
from qey.host.terminal import tell
from qey.host.terminal.dialogue import AtTerminal


def command(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser)
    parser.set_defaults(run=_lock)


def _lock(args: argparse.Namespace) -> None:
    """Every Qey, since to choose one would take a touch."""
    results = []
    with all_qeys(args.udp, Waiting(tell)) as qeys:
        for device in qeys:
            with conversation(device) as ctap:
                results.append(Management(ctap, AtTerminal()).lock())
    for locked in results:
        print("The key is locked." if locked else "Each use of the key needs a touch again.")
