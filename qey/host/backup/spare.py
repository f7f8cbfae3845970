"""``qey spare``"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from qey import config, process
from qey.host.arguments import add_key_argument
from qey.host.backup.opened import with_secrets
from qey.host.backup.restore import file_or_newest
from qey.host.backup.restoring import Choices
from qey.host.backup.spares import Spare, Twinned
from qey.host.dialogue import AtTerminal, after_any_replug
from qey.host.terminal import harmless, tell
from qey.shared.kinds import Purpose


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
    _report(after_any_replug(args.udp, spare.bring_up_to_date))


def _report(done: Twinned) -> None:
    report = done.report
    if done.first_time:
        print(f"This key is a spare now, with {with_secrets(done.held)}.")
    else:
        print(
            f"The spare has taken the backup in: {report.added:,} added, {report.changed:,} "
            f"changed and {report.removed:,} deleted."
        )
    for sentence in remarks(done):
        tell(sentence)


def remarks(done: Twinned) -> list[str]:
    said, report = [], done.report
    if done.held.of(Purpose.OTP):
        said.append(
            "An account that counts its codes (HOTP) goes on from the higher of the two counters. "
            "A site refuses a code that the other key has given since; ask for the next."
        )
    if report.own:
        said.append(
            f"It keeps {report.own:,} that the backup lacks. To give the main key those too, back "
            "up the spare, and run 'qey spare' with the main key plugged in."
        )
    if report.conflicts:
        said.append(
            "Both keys have made their own for these accounts, and the spare keeps its own; to "
            f"have the main key's, delete the spare's and run this again:{_named(report.conflicts)}"
        )
    if report.lacking:
        said.append(f"It still lacks {report.lacking:,} that were deleted or replaced on it.")
    if report.keeps_large_blob:
        said.append("It keeps its own large blobs, and so lacks the main key's newest.")
    if report.counting:
        said.append(
            "These passkeys are from an earlier release and count their signatures, so use each "
            f"with only one of the two keys, or register it again:{_named(report.counting)}"
        )
    if report.others_may_count:
        said.append(
            "There may be others that count, and that the key cannot list: second factors made by "
            "U2F or by an earlier release. A site may refuse those once both keys have used them."
        )
    return said


def _named(passkeys: Sequence[tuple[str, str]]) -> str:
    return "".join(f"\n  {harmless(site)}  {harmless(user)}".rstrip() for site, user in passkeys)
