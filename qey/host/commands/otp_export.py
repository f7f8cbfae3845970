"""Defines ``qey otp export``, which takes the accounts out of a backup."""

import argparse
import sys
from pathlib import Path

from qey import process
from qey.errors import QeyError
from qey.host import terminal
from qey.host.backup import opened
from qey.host.backup.finding import Finder
from qey.host.commands.arguments import Actions, add_subcommand
from qey.host.commands.otp_choice import choose
from qey.host.commands.restore import last_rescue
from qey.host.folders.shelf import File, Shelf, as_named
from qey.host.otp import backups, links, pictures
from qey.host.terminal import harmless, tell
from qey.host.terminal.person import AtTerminal
from qey.shared.otp import Account
from qey.shared.search import matches
from qey.shared.words import counted, dated
from qey.storage.backups.backup import Backup

_WHITE_ON_BLACK, _USUAL_COLOURS = "\x1b[97;40m", "\x1b[0m"


def add_to(actions: Actions) -> None:
    parser = add_subcommand(actions, "export", "print a backup's accounts for another app", _export)
    parser.add_argument("name", nargs="?", metavar="NAME", help="only this one (default: all)")
    summary = "the backup to read (default: all that this computer has for the key)"
    parser.add_argument("--from", dest="backup", type=Path, metavar="BACKUP", help=summary)
    parser.add_argument("--qr", action="store_true", help="draw QR codes in place of links")


def _export(args: argparse.Namespace) -> None:
    process.guard_memory()
    if args.qr:
        _require_blocks()
    backup = _open(*as_named([args.backup] if args.backup else []))
    accounts = backups.accounts_in(backup)
    tell(
        f"The backup of {dated(backup.summary.created)} has "
        f"{counted(len(accounts), 'account', 'accounts')}; for any later one, first run: qey backup"
    )
    if backup.summary.partial:
        tell("Warning: it is of a damaged card, so it may lack some accounts.")
    if not accounts:
        raise QeyError("The backup has no accounts for one-time codes.")
    if args.name is not None:
        accounts = [choose(matches(accounts, args.name))]
    if args.qr:
        _print_qr_codes(accounts)
    else:
        print(*map(links.write, accounts), sep="\n")
    if any(each.is_hotp for each in accounts):
        tell("An HOTP account goes on from the backup's count; use it in only one place from now.")


def _open(named: list[File], shelf: Shelf) -> Backup:
    named, person, finder = named or last_rescue(shelf), AtTerminal(), Finder(AtTerminal(), shelf)
    if not named:
        finder.require_any()
    needs_code = all(each.needs_code for each in named)
    secret = "recovery code" if needs_code else "passphrase"
    tell(f"This computer will see the {secret}, and with it every secret in the backup.")
    if not needs_code:
        return backups.with_accounts_open(opened.with_passphrase(named[0], person), person)
    return (opened.with_code(named, person) if named else finder.open_all(finder.ask_code())).backup


def _require_blocks() -> None:
    try:
        pictures.HALF_BLOCKS.encode(sys.stdout.encoding)
    except UnicodeEncodeError:
        raise QeyError(
            f"A QR code cannot be drawn in {sys.stdout.encoding}; use a terminal with UTF-8."
        ) from None


def _print_qr_codes(accounts: list[Account]) -> None:
    """Print each under its name. A terminal shows one at a time, as a phone scans any in sight."""
    on_screen = sys.stdout.isatty()
    # Windows' older console, which is dark anyway, would print the escapes.
    coloured = on_screen and sys.platform != "win32"
    for number, account in enumerate(accounts, 1):
        print(f"{harmless(account.name)} ({number:,} of {len(accounts):,})")
        for line in pictures.draw(links.write(account)).splitlines():
            print(f"{_WHITE_ON_BLACK}{line}{_USUAL_COLOURS}" if coloured else line)
        if on_screen and sys.stdin.isatty() and number < len(accounts):
            tell("Press Enter for the next. ", end="")
            terminal.read_line()
