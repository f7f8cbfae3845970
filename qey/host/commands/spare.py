"""Defines ``qey spare``, which makes a key the twin of another, or updates it."""

import argparse
from pathlib import Path

from qey import config, process
from qey.host.backup.restoring import Choices
from qey.host.backup.spares import Spare
from qey.host.client.replugging import after_any_replug
from qey.host.commands.arguments import add_key_argument
from qey.host.commands.restore import file_or_newest
from qey.host.terminal import tell
from qey.host.terminal.person import AtTerminal, session_for
from qey.host.terminal.wording import in_words


def command(parser: argparse.ArgumentParser) -> None:
    summary = "a backup of the main key (default: the newest in your folder for data)"
    parser.add_argument("file", type=Path, nargs="?", help=summary)
    add_key_argument(parser)
    parser.add_argument("--usb", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "--protect", choices=config.CHOICES["protect"], help="the mode, for an empty key"
    )
    for flag, summary in [
        ("--allow-weaker", "allow a spare whose mode is weaker than the main key's"),
        ("--without-device-key", "allow a spare with no device key, though the main key has one"),
    ]:
        parser.add_argument(flag, action="store_true", help=summary)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    process.guard_memory()
    choices = Choices(args.protect, False, False, args.allow_weaker, args.without_device_key)
    spare = Spare(file_or_newest(args.file), choices, AtTerminal())
    done = after_any_replug(session_for(args), spare.bring_up_to_date)
    print(done)
    for sentence in done.remarks():
        tell(in_words(sentence))
