"""Defines ``qey challenge``, which manages the secrets for challenge-response."""

import argparse

from qey import process
from qey.host.backup import saving
from qey.host.client.entries import patiently
from qey.host.client.smart_card import SmartCard, challenge_secret, next_steps
from qey.host.commands.arguments import NO_SET_UP, add_action, add_allow_weaker, add_yes
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.new_secret import session_for_new_secret
from qey.host.terminal.person import AtTerminal, agree_to_no_backup, session_for
from qey.shared.otp import CHALLENGE_SLOTS


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    new = add_action(actions, "new", "make a secret on the key, for KeePassXC", _new)
    importing = add_action(actions, "import", "take another key's secret, in hex", _import)
    importing.add_argument(
        "--fixed-length", action="store_true", help="if that key was set to fixed 64-byte input"
    )
    for each in (new, importing, add_action(actions, "delete", "delete a secret", _delete)):
        each.add_argument("--slot", type=int, choices=CHALLENGE_SLOTS, default=2, help="default: 2")
        add_yes(each)
    for each in (new, importing):
        add_allow_weaker(each, NO_SET_UP)


def _new(args: argparse.Namespace) -> None:
    _put(args, None, fixed_length=False)


def _import(args: argparse.Namespace) -> None:
    process.guard_memory()
    person = AtTerminal()
    secret = patiently(person, lambda: challenge_secret(person.ask_secret("secret, in hex")))
    _put(args, secret, fixed_length=args.fixed_length)


def _put(args: argparse.Namespace, secret: bytes | None, *, fixed_length: bool) -> None:
    with session_for_new_secret(args, sealed=False) as session:
        card = SmartCard(session)
        if secret is None and not args.yes:
            at_stake = "A database that needs this secret is lost with this Qey."
            agree_to_no_backup(session, at_stake, card.state)
        card.put_challenge(args.slot, secret, fixed_length=fixed_length)
        saving.after_new_secret(session)
        steps = next_steps(session)
    print(f"Slot {args.slot} has its secret, and the smart card is on.")
    for step in steps:
        session.person.tell(step)


def _delete(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        SmartCard(session).delete_challenge(args.slot)
    print(f"Slot {args.slot} is empty.")
    refresh_backup(session.person, args.udp)
