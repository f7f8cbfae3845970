"""Defines ``qey restore``, which fills an empty key from a backup, or checks one."""

import argparse
import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from qey import config, process
from qey.errors import QeyError
from qey.host.backup import checking, opened
from qey.host.backup.finding import Finder
from qey.host.backup.restoring import Choices, Restored
from qey.host.client.connection import port_from_environment
from qey.host.client.person import Person
from qey.host.client.replugging import after_any_replug
from qey.host.client.session import Session, every_qey
from qey.host.commands import listing, target
from qey.host.commands.rescue import RestoreToDirectory
from qey.host.folders import places
from qey.host.folders.shelf import File, Shelf, as_named
from qey.host.terminal import has_piped_input, tell
from qey.host.terminal.person import AtTerminal, session_for
from qey.host.terminal.wording import in_words
from qey.shared.summary import Summary
from qey.shared.vendor.status import Status


def command(parser: argparse.ArgumentParser) -> None:
    summary = "a backup to use alone, or one more folder to look in (default: all that are here)"
    parser.add_argument("files", type=Path, nargs="*", metavar="file", help=summary)
    target.add_arguments(parser)
    parser.add_argument(
        "--protect", choices=config.CHOICES["protect"], help="the restored key's mode"
    )
    pin = parser.add_mutually_exclusive_group()
    for group, flag, summary in [
        (parser, "--dry-run", "only check the backup, and list what it holds"),
        (pin, "--new-pin", 'set a new PIN, for a passphrase backup with protect = "file"'),
        (pin, "--no-pin", "set no PIN, if the old key had none"),
        (
            parser,
            "--allow-weaker",
            "allow a weaker protection than before, or a PIN that is easy to guess",
        ),
        (parser, "--without-device-key", "restore with no device key, though the old key had one"),
    ]:
        group.add_argument(flag, action="store_true", help=summary)
    parser.set_defaults(run=_restore)


def _restore(args: argparse.Namespace) -> None:
    process.guard_memory()
    named, shelf = as_named(args.files)
    if args.dry_run:
        _check(named or last_rescue(shelf), shelf, args)
        return
    choices = Choices._make(getattr(args, flag) for flag in Choices._fields)
    if target.is_running_key(args):
        restore = RestoreToDirectory(named, choices, AtTerminal(), shelf)
        restore.require_fit_for_a_key()
        _report(after_any_replug(session_for(args), restore.to_key), "the key")
    else:
        settings = config.from_arguments(args)
        restore = RestoreToDirectory(named or last_rescue(shelf), choices, AtTerminal(), shelf)
        restored = restore.to_directory(settings, config.tpm_for_tools(args, settings))
        _report(restored, str(settings.state))
        for each in named:
            places.remember(each.path)
        if not (restore.brings_recovery_code or settings.recovery):
            tell(
                "That brings no recovery code, which the key needs before its next backup; to give "
                "a flashed card one, run: qey card setup"
            )


def last_rescue(shelf: Shelf) -> list[File]:
    """Find the passphrase backup that is meant if none is named: one that is the latest of all."""
    if (file := Finder(AtTerminal(), shelf).rescue()) is None:
        return []
    tell(f"The newest backup is {file.path}")
    return [file]


def _check(named: Sequence[File], shelf: Shelf, args: argparse.Namespace) -> None:
    """Open backups and list them. A key with a screen takes the code, unless a script pipes it."""
    person, finder = AtTerminal(), Finder(AtTerminal(), shelf)
    if not all(each.needs_code for each in named):
        rescued = opened.with_passphrase(opened.the_only(named), person)
        listing.describe_rescued(rescued, named[0])
        return
    if not named:
        finder.require_any()
    summary: Summary | None = None
    files = named
    if args.usb or args.udp != port_from_environment() or not has_piped_input():
        with _plugged_in(args.udp, person) as keys:
            for session, state in keys.items():
                if checking.takes_code_on_key(state) and not summary:
                    with session:
                        files = named or finder.unopened()
                        summary = checking.check_on_key(session, files)
    if summary:
        listing.describe_checked(summary, files)
    else:
        found = opened.with_code(named, person) if named else finder.open_all(finder.ask_code())
        listing.describe(found.backup, files := found.files)
        summary = found.backup.summary
    with _plugged_in(args.udp, person) as keys:  # now, since a key may have been swapped meanwhile
        states = [*keys.values()]
    for verdict in filter(None, (checking.compared(summary, files, each) for each in states)):
        print(f"\n{verdict}")
    if not named:
        checking.require_code_of_a_key(files, states)


@contextlib.contextmanager
def _plugged_in(udp_port: int | None, person: Person) -> Iterator[dict[Session, Status]]:
    """Give the Qeys that answer, each with its state. A backup can be checked with none."""
    with contextlib.ExitStack() as opening:
        keys = {}
        with contextlib.suppress(QeyError):
            for session in opening.enter_context(every_qey(udp_port, person)):
                with session:
                    keys[session] = session.qey_status()
        yield keys


def _report(restored: Restored, where: str) -> None:
    print(f"Restored {opened.with_secrets(restored.held)} to {where}.")
    for remark in restored.remarks():
        print(in_words(remark))
