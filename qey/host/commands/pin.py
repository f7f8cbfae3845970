"""Defines ``qey pin``, which sets or changes the PIN."""

import argparse
from collections.abc import Callable
from functools import partial

from qey.host.client.management import Management
from qey.host.commands.arguments import add_action
from qey.host.terminal import tell
from qey.host.terminal.person import session_for
from qey.host.terminal.wording import backup_command


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add_action(
        actions, "set", "give the key its first PIN", partial(_run, Management.set_pin, "set")
    )
    add_action(
        actions, "change", "replace the PIN", partial(_run, Management.change_pin, "changed")
    )


def _run(action: Callable[[Management], None], done: str, args: argparse.Namespace) -> None:
    with session_for(args) as session:
        action(Management(session))
        state = session.status()
    print(f"The PIN is {done}.")
    if state.has_unsaved_secret:
        tell(
            "What you make from now on is sealed with a secret that no backup has yet; run: "
            + backup_command(args.udp)
        )
