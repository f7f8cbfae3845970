"""Defines ``qey recovery``, which makes a recovery code and its file for the card."""

import argparse
from pathlib import Path

from qey import process
from qey.host.client.entries import ask_recovery_code
from qey.host.commands.arguments import add_subcommand
from qey.host.files import new_file
from qey.host.terminal import tell
from qey.host.terminal.person import AtTerminal
from qey.shared.recovery_code import RecoveryCode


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
    recovery_code = RecoveryCode.new()
    AtTerminal().take_down(recovery_code)
    new_file.write(args.file, recovery_code.recipient().encode())
    tell(f"{args.file} goes on the card, where the setting 'recovery' names it.")


def _file(args: argparse.Namespace) -> None:
    process.guard_memory()
    new_file.require_unused(args.file)
    new_file.write(args.file, ask_recovery_code(AtTerminal()).recipient().encode())
    print(f"Wrote {args.file}. It goes on the card, where the setting 'recovery' names it.")
