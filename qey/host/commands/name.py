"""Defines ``qey name``, which shows or changes what a key is called."""

import argparse

from qey.host.client import naming
from qey.host.commands.arguments import add_key_argument
from qey.host.terminal import harmless
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.person import session_for


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="the new name, such as spare")
    add_key_argument(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        if args.name is not None:
            naming.rename_key(session, args.name)
        name = session.working_qey().name or ""
    print(harmless(name))
    refresh_backup(session.person, args.udp, patient=args.name is None)
