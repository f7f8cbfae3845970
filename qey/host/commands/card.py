"""Defines ``qey card``, which works on a flashed card's boot drive, in any computer."""

import argparse
from pathlib import Path

from qey.host.commands.arguments import add_subcommand


def command(parser: argparse.ArgumentParser) -> None:
    from qey.host.card.setup import set_up
    from qey.host.card.upgrade import upgrade

    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        added = add_subcommand(actions, name, summary)
        added.add_argument("drive", type=Path, metavar="DRIVE", help="such as E: or /Volumes/QEY")
        return added

    action("setup", "choose the protection and the recovery code").set_defaults(
        run=lambda args: set_up(args.drive)
    )
    upgrading = action("upgrade", "replace the software; the keys and the settings stay")
    upgrading.add_argument("file", type=Path, metavar="FILE", help="a qey-upgrade.zip")
    upgrading.add_argument(
        "--signer", metavar="KEY", help="trust this builder from now on: a .pub file, or SHA256:..."
    )
    upgrading.add_argument(
        "--yes", action="store_true", help="take an older version, or a first signer, unasked"
    )
    upgrading.set_defaults(
        run=lambda args: upgrade(args.drive, args.file, named=args.signer, yes=args.yes)
    )
