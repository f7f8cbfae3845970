"""Defines ``qey setup``, which gives a new key a PIN, a recovery code and a backup."""

import argparse
import os
import sys
from pathlib import Path

from qey import process
from qey.errors import QeyError
from qey.host.backup import saving
from qey.host.client.features import has_pin
from qey.host.client.first_secret import finish_set_up
from qey.host.client.management import Management
from qey.host.client.protecting import InUse, Protecting
from qey.host.client.replugging import after_any_replug
from qey.host.client.session import Session
from qey.host.commands.arguments import GUESSABLE_PIN, add_allow_weaker, add_key_argument
from qey.host.folders.shelf import Shelf
from qey.host.terminal import read_line, says_yes, tell
from qey.host.terminal.person import session_for
from qey.shared.modes import MODES


def command(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser)
    parser.add_argument(
        "--protect", choices=tuple(MODES), help="the mode (default: tpm with a chip, or else file)"
    )
    parser.add_argument(
        "--existing-code", action="store_true", help="take a recovery code that you have"
    )
    add_allow_weaker(parser, GUESSABLE_PIN)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    process.guard_memory()
    session, weaker = session_for(args), args.allow_weaker

    def set_up(session: Session) -> None:
        protecting = Protecting(session)
        if session.person.can_answer_again and Shelf().files and session.qey_status().empty:
            tell(
                "This computer has backups. If this key is to replace another or to be its spare, "
                "stop here and run 'qey restore' or 'qey spare'."
            )
        mode = protecting.set_up(
            MODES.get(args.protect), existing_code=args.existing_code, allow_weaker=weaker
        )
        tell(f'The key is set up, and its protection is "{mode.name}". {mode.summary}')
        saving.after_new_secret(session)

    try:
        after_any_replug(session, set_up)
        _offer_second_place()
    except InUse as refusal:
        needs_the_card = not (refusal.state.has_recovery or refusal.state.has_screen)
        if needs_the_card and sys.stdin.isatty():
            _by_the_card_reader(session, allow_weaker=weaker)
        elif needs_the_card or has_pin(session.ctap) or args.protect or args.existing_code:
            raise
        else:
            with session:
                finish_set_up(session, saving.after_new_secret, allow_weaker=weaker)


def _offer_second_place() -> None:
    """Ask for a second place for backups, and copy there what this computer has."""
    shelf = Shelf()
    while sys.stdin.isatty() and shelf.files and not shelf.places.second:
        tell("A backup that is only on this computer is lost with it.")
        tell("Name a second folder, such as a synced one or a stick, or nothing: ", end="")
        if not (typed := read_line().decode("utf-8-sig", "replace").strip().strip("\"'")):
            tell("To name one later, run: qey backup --copy-to DIR")
            return
        try:
            saving.copy_to(Path(os.path.expanduser(typed)))
        except QeyError as error:
            tell(str(error))
        else:
            tell("Backups go there too from now on.")
            return


def _by_the_card_reader(session: Session, *, allow_weaker: bool) -> None:
    """Lead through giving a key in use a recovery code, which no program can do over USB."""
    from qey.host.card import setup as card  # it needs tomlkit, which an installed Pi lacks

    tell(
        "The key is in use and has no recovery code. All that it holds stays, but only its card "
        "can give it one. On Raspberry Pi OS, run this there: sudo make install ARGS=--recovery"
    )
    tell("Otherwise unplug the key, and put its card in this computer's reader.")
    tell("Where is the drive named QEY, as in E: or /Volumes/QEY? ", end="")
    card.set_up(Path(read_line().decode("utf-8-sig", "replace").strip()), only_the_code=True)
    tell("Put the card back, and plug the key in.")
    if not says_yes("Does its LED show that it is ready?"):
        tell("When it does, make the first backup with: qey backup")
        return
    with session:
        if not has_pin(session.ctap):
            Management(session).set_pin(allow_weaker=allow_weaker)
        saved = saving.from_key(session)
    tell(f"The key is set up. Its first backup is in {saved.file}")
