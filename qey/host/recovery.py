"""``qey recovery``"""

import argparse
from pathlib import Path

from qey import process
from qey.host import new_file
from qey.host.arguments import add_subcommand
from qey.host.client.entries import recovery_code
from qey.host.dialogue import AtTerminal
from qey.host.terminal import tell
from qey.shared.code import Code


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for name, summary, run in [
        ("new", "print a new recovery code, and write its file for the card", _new),
        ("file", "write the file again from an existing code, for another card", _file),
    ]:
        action = add_subcommand(actions, name, summary, run)
        action.add_argument("file", type=Path, help="the file to write; it must not exist yet")


def _new(args: argparse.Namespace) -> None:
    process.guard_memory()
    new_file.require_unused(args.file)
    code = Code.new()
    AtTerminal().take_down(code)
    new_file.write(args.file, code.card_part().encode())
    tell(f"{args.file} goes on the card, where the setting 'recovery' names it.")


def _file(args: argparse.Namespace) -> None:
    process.guard_memory()
    new_file.require_unused(args.file)
    new_file.write(args.file, recovery_code(AtTerminal()).card_part().encode())
    print(f"Wrote {args.file}. It goes on the card, where the setting 'recovery' names it.")
