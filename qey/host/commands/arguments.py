"""Adds the arguments that several commands have."""

import argparse
import os
from collections.abc import Callable
from typing import TypeAlias

from qey.errors import QeyError
from qey.host.client.connection import parse_port
from qey.shared.limits import MAX_TOUCH_LASTS

Actions: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Run = Callable[[argparse.Namespace], None]

GUESSABLE_PIN, NO_SET_UP = "a PIN that is easy to guess", "a key that is not set up"


def add_subcommand(
    actions: Actions, name: str, summary: str, run: Run | None = None
) -> argparse.ArgumentParser:
    parser = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(run=run)
    return parser


def add_action(actions: Actions, name: str, summary: str, run: Run) -> argparse.ArgumentParser:
    """Add a subcommand that talks to a key."""
    parser = add_subcommand(actions, name, summary, run)
    add_key_argument(parser)
    return parser


def add_key_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--udp",
        type=_port,
        default=os.environ.get("QEY_UDP") or None,
        metavar="PORT",
        help="use the emulator, not USB (default: $QEY_UDP)",
    )


def _port(text: str) -> int:
    try:
        return parse_port(text)
    except QeyError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def touch_seconds(text: str) -> int:
    if text.isdecimal() and len(text) < 10 and int(text) <= MAX_TOUCH_LASTS:
        return int(text)
    raise argparse.ArgumentTypeError(f"takes whole seconds, up to {MAX_TOUCH_LASTS}")


def add_yes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do not ask for confirmation")


def add_allow_weaker(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--allow-weaker", action="store_true", help=f"allow {what}")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")
