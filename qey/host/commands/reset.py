"""Defines ``qey reset``, which erases the key."""

import argparse

from qey.host.backup import saving
from qey.host.client.erasing import Erasing
from qey.host.commands.arguments import add_key_argument, add_yes
from qey.host.terminal.person import session_for


def command(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser)
    add_yes(parser)
    parser.add_argument(
        "--erase-tpm",
        action="store_true",
        help="only clear a TPM that holds something else",
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    erasing = Erasing(session_for(args, only_qey=True), saving.after_new_secret)
    if args.erase_tpm:
        erasing.erase_tpm()
        print("The TPM is erased. Unplug the key, and plug it in again.")
    else:
        erasing.reset()
        print("The key is erased.")
