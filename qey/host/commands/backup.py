"""Defines ``qey backup``, which saves the key to one encrypted file."""

import argparse
from pathlib import Path

from qey import config, process
from qey.host.backup import saving
from qey.host.backup.opened import with_secrets
from qey.host.commands import rescue, target
from qey.host.files import new_file
from qey.host.folders import places
from qey.host.terminal import tell
from qey.host.terminal.person import AtTerminal, session_for
from qey.shared.words import counted


def command(parser: argparse.ArgumentParser) -> None:
    summary = "a new file to write (default: a dated one in your folder for data)"
    parser.add_argument("file", type=Path, nargs="?", help=summary)
    second = parser.add_mutually_exclusive_group()
    summary = "from now on, keep backups in this folder too, such as a synced one"
    second.add_argument("--copy-to", type=Path, metavar="DIR", help=summary)
    second.add_argument("--no-copy", action="store_true", help="forget that folder")
    target.add_arguments(parser)
    parser.set_defaults(run=_backup)


def _backup(args: argparse.Namespace) -> None:
    process.guard_memory()
    if args.file:
        new_file.require_unused(args.file)
    if args.copy_to:
        saving.copy_to(args.copy_to)
    elif args.no_copy:
        places.set_second(None)
    if target.is_running_key(args):
        with session_for(args) as session:
            file, held, damage, copy = saving.from_key(session, args.file)
    else:
        settings = config.from_arguments(args)
        file, held, damage, copy = rescue.from_directory(settings, args.file, AtTerminal())
    if args.file:
        print(f"Saved {with_secrets(held)} to {file}.")
    else:
        tell(f"Saved {with_secrets(held)} to:")
        print(file)
    if copy:
        tell(f"A copy is in {copy}")
    if damage.database:
        tell("The database is damaged, so some passkeys may be missing.")
    if damage.passkeys:
        lost = counted(damage.passkeys, "passkey, key or account", "passkeys, keys or accounts")
        tell(f"Left out as damaged: {lost}.")
    if damage.large_blob:
        tell("Left out as unreadable: the large-blob array.")
