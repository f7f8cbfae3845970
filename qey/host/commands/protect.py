"""Defines ``qey protect``, which changes the protection and keeps everything."""

import argparse

from qey import process
from qey.host.backup import saving
from qey.host.client.protecting import Protecting
from qey.host.commands.arguments import GUESSABLE_PIN, add_allow_weaker, add_key_argument, add_yes
from qey.host.terminal.person import session_for
from qey.shared.modes import MODES


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mode", choices=tuple(MODES), help="from the weakest to the strongest")
    add_key_argument(parser)
    add_yes(parser)
    add_allow_weaker(parser, f"a weaker mode, or {GUESSABLE_PIN}")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    process.guard_memory()
    mode, weaker = MODES[args.mode], args.allow_weaker
    with session_for(args) as session:
        moved = Protecting(session).protect(mode, allow_weaker=weaker, allow_weak_pin=weaker)
        if moved and saving.is_due(session):
            saving.after_new_secret(session)
        remarks = moved.remarks(mode, session.ctap) if moved else []
    print(f"The key's protection is {mode.name}{'' if moved else ' already'}.")
    for remark in remarks:
        session.person.tell(remark)
