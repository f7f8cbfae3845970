"""Defines ``qey spare``, which makes a key the twin of another, or updates it."""

import argparse
from pathlib import Path

from qey import config, process
from qey.host.backup.restoring import Choices
from qey.host.backup.spares import Spare, forget
from qey.host.client.replugging import after_any_replug
from qey.host.commands.arguments import add_key_argument, add_yes
from qey.host.folders.shelf import as_named
from qey.host.terminal import tell
from qey.host.terminal.person import AtTerminal, session_for
from qey.host.terminal.wording import in_words
from qey.shared.vendor.status import Status


def command(parser: argparse.ArgumentParser) -> None:
    summary = "a backup to use alone, or one more folder to look in (default: all that are here)"
    parser.add_argument("files", type=Path, nargs="*", metavar="file", help=summary)
    add_key_argument(parser)
    add_yes(parser)
    summary = "only stop the reminders of a twin that you no longer have"
    parser.add_argument("--forget", metavar="NAME", help=summary)
    parser.add_argument("--usb", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "--protect", choices=config.CHOICES["protect"], help="the mode, for an empty key"
    )
    for flag, summary in [
        (
            "--allow-weaker",
            "allow a weaker protection than the main key's, or a PIN that is easy to guess",
        ),
        ("--without-device-key", "allow a spare with no device key, though the main key has one"),
    ]:
        parser.add_argument(flag, action="store_true", help=summary)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    process.guard_memory()
    if args.forget is not None:
        forget(args.forget, lambda: _state(args))
        print("That key is forgotten until it makes another backup. Its backups are kept.")
        return
    choices = Choices(args.protect, False, False, args.allow_weaker, args.without_device_key)
    named, shelf = as_named(args.files)
    spare = Spare(named, choices, AtTerminal(yes=args.yes), shelf)
    done = after_any_replug(session_for(args), spare.bring_up_to_date)
    print(done)
    for sentence in done.remarks():
        tell(in_words(sentence))


def _state(args: argparse.Namespace) -> Status:
    with session_for(args) as session:
        return session.qey_status()
