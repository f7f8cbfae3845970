"""Defines ``qey pin``, which sets, changes or resets the PIN."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from qey import process
from qey.host.client.management import Management
from qey.host.commands.arguments import GUESSABLE_PIN, add_action, add_allow_weaker
from qey.host.folders.shelf import as_named
from qey.host.terminal import tell
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.person import session_for
from qey.host.terminal.wording import backup_command


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    first = add_action(
        actions, "set", "give the key its first PIN", partial(_run, Management.set_pin, "set")
    )
    change = add_action(
        actions, "change", "replace the PIN", partial(_run, Management.change_pin, "changed")
    )
    reset = add_action(actions, "reset", "replace a forgotten PIN, and keep everything", _reset)
    summary = "a backup of the key, or one more folder to look in (default: any that is here)"
    reset.add_argument("file", type=Path, nargs="?", help=summary)
    for each in (first, change, reset):
        add_allow_weaker(each, GUESSABLE_PIN)


def _reset(args: argparse.Namespace) -> None:
    from qey.host.backup import pin_reset  # which the other actions do not wait for

    process.guard_memory()
    named, shelf = as_named([args.file] if args.file else [])
    with session_for(args) as session:
        pin_reset.PinReset(session, allow_weaker=args.allow_weaker, shelf=shelf).run(*named)
    print(pin_reset.DONE)


def _run(action: Callable[..., None], done: str, args: argparse.Namespace) -> None:
    with session_for(args) as session:
        action(Management(session), allow_weaker=args.allow_weaker)
        state = session.status()
    print(f"The PIN is {done}.")
    if state.has_unsaved_secret:
        tell(
            "What you make from now on is sealed with a secret that no backup has yet; run: "
            + backup_command(args.udp)
        )
    else:
        refresh_backup(session.person, args.udp)
