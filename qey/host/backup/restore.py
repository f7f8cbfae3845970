"""``qey restore``"""

import argparse
from pathlib import Path

from qey import config, process
from qey.host import target
from qey.host.backup import listing, opened
from qey.host.backup.restoring import Choices, Restore, Restored
from qey.host.dialogue import AtTerminal, connected


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the backup to read")
    target.add_arguments(parser)
    parser.add_argument(
        "--protect", choices=config.CHOICES["protect"], help="the mode, for a store's directory"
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
    if args.dry_run:
        unlocked = opened.unlock(opened.read(args.file), args.file, AtTerminal())
        listing.describe(unlocked.backup, args.file)
        return
    choices = Choices._make(getattr(args, flag) for flag in Choices._fields)
    restore = Restore(args.file, choices, AtTerminal())
    if target.is_running_key(args):
        restore.require_fit_for_a_key()
        with connected(args.udp) as ctap:
            restored = restore.to_key(ctap)
        _report(restored, "the key")
    else:
        settings = config.from_arguments(args)
        restored = restore.to_directory(settings, config.tpm_for_tools(args, settings))
        _report(restored, str(settings.state))


def _report(restored: Restored, where: str) -> None:
    print(f"Restored {opened.with_secrets(restored.held)} to {where}.")
    clock = opened.date(restored.now)
    print(f"Its signature counter starts from this computer's clock, which says {clock}.")
    if restored.renewed:
        print("It has a fresh secret for what you make from now on, so make a new backup.")
    if restored.one_pin_per_plug_in:
        print("It asks for its PIN once after each plug-in; see 'qey config always-uv'.")
    if restored.kept_pin:
        print("The PIN is the one that the key had when the backup was made.")
