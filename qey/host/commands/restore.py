"""Defines ``qey restore``, which fills an empty key from a backup, or checks one."""

import argparse
import contextlib
from pathlib import Path

from qey import config, process
from qey.host.backup import folder, opened
from qey.host.backup.checking import check_on_key
from qey.host.backup.restoring import Choices, Restored
from qey.host.client.connection import port_from_environment
from qey.host.client.failures import NoKey, OtherRelease
from qey.host.client.replugging import after_any_replug
from qey.host.client.session import every_qey
from qey.host.commands import listing, target
from qey.host.commands.rescue import RestoreToDirectory
from qey.host.terminal import has_piped_input, tell
from qey.host.terminal.person import AtTerminal, session_for
from qey.host.terminal.wording import in_words


def command(parser: argparse.ArgumentParser) -> None:
    summary = "the backup to read (default: the newest in your folder for data)"
    parser.add_argument("file", type=Path, nargs="?", help=summary)
    target.add_arguments(parser)
    parser.add_argument(
        "--protect", choices=config.CHOICES["protect"], help="the restored key's mode"
    )
    pin = parser.add_mutually_exclusive_group()
    for group, flag, summary in [
        (parser, "--dry-run", "only check the backup, and list what it holds"),
        (pin, "--new-pin", 'set a new PIN, for a passphrase backup with protect = "file"'),
        (pin, "--no-pin", "set no PIN, if the old key had none"),
        (parser, "--allow-weaker", "restore to a key whose mode is weaker than the old one"),
        (parser, "--without-device-key", "restore with no device key, though the old key had one"),
    ]:
        group.add_argument(flag, action="store_true", help=summary)
    parser.set_defaults(run=_restore)


def _restore(args: argparse.Namespace) -> None:
    process.guard_memory()
    file = file_or_newest(args.file)
    if args.dry_run:
        _check(file, args)
        return
    choices = Choices._make(getattr(args, flag) for flag in Choices._fields)
    others = [] if args.file else folder.of_other_keys()
    restore = RestoreToDirectory(file, choices, AtTerminal(), passed_over=others)
    if target.is_running_key(args):
        restore.require_fit_for_a_key()
        _report(after_any_replug(session_for(args), restore.to_key), "the key")
    else:
        settings = config.from_arguments(args)
        restored = restore.to_directory(settings, config.tpm_for_tools(args, settings))
        _report(restored, str(settings.state))
        if not (opened.needs_code(restore.data) or settings.recovery):
            tell("That brings no recovery code; to give a flashed card one, run: qey card setup")


def file_or_newest(file: Path | None) -> Path:
    if file is None:
        tell(f"The newest backup is {(file := folder.newest())}")
        for sentence in folder.alternatives():
            tell(sentence)
    return file


def _check(file: Path, args: argparse.Namespace) -> None:
    """Open a backup and list it. A key with a screen takes the code, unless a script pipes it."""
    data, person = opened.read(file), AtTerminal()
    names_key = args.usb or args.udp != port_from_environment()
    if opened.needs_code(data) and (names_key or not has_piped_input()):
        with contextlib.suppress(NoKey, OtherRelease), every_qey(args.udp, person) as sessions:
            for session in sessions:
                with session:
                    checked = check_on_key(session, data)
                if checked:
                    listing.describe_checked(checked, file)
                    return
    listing.describe(opened.unlock(data, file, person).backup, file)


def _report(restored: Restored, where: str) -> None:
    print(f"Restored {opened.with_secrets(restored.held)} to {where}.")
    for remark in restored.remarks():
        print(in_words(remark))
