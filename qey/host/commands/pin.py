"""``qey pin``"""

import argparse
from collections.abc import Callable
from functools import partial

from qey.host.client import status, vendor
from qey.host.client.management import Management
from qey.host.commands.arguments import add_action
from qey.host.terminal import tell
from qey.host.terminal.dialogue import AtTerminal, connected


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add_action(
        actions, "set", "give the key its first PIN", partial(_run, Management.set_pin, "set")
    )
    add_action(
        actions, "change", "replace the PIN", partial(_run, Management.change_pin, "changed")
    )


def _run(action: Callable[[Management], None], done: str, args: argparse.Namespace) -> None:
    with connected(args.udp) as ctap:
        action(Management(ctap, AtTerminal()))
        state = status.read(ctap)
    print(f"The PIN is {done}.")
    if state.has_unsaved_secret:
        tell(
            "What you make from now on is sealed with a secret that no backup has yet; run: "
            + vendor.backup_command(args.udp)
        )
