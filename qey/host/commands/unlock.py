"""Defines ``qey unlock``, which gives the PIN to a key whose secrets are sealed under it."""

import argparse

from qey.host.client.management import Management
from qey.host.commands.arguments import add_key_argument
from qey.host.terminal import tell
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.person import session_for


def command(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser)
    parser.set_defaults(run=_unlock)


def _unlock(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        was_locked = Management(session).unlock()
        always_uv = session.ctap.get_info().options.get("alwaysUv")
    print("The key is unlocked until it is unplugged." if was_locked else "The key is not locked.")
    if always_uv:
        tell("It still wants the PIN at every use; to end that, run: qey config always-uv off")
    refresh_backup(session.person, args.udp)
