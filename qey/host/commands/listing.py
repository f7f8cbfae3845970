"""Describes backups for a dry run."""

from collections.abc import Sequence

from qey.host.backup.checking import PARTIAL
from qey.host.client.features import algorithm_name
from qey.host.folders.shelf import File
from qey.host.terminal import harmless, print_table
from qey.shared.kinds import Purpose
from qey.shared.summary import Summary
from qey.shared.words import dated, listed
from qey.storage.backups.archive import Rescued
from qey.storage.backups.backup import Backup
from qey.storage.contents.vault import Ciphers
from qey.storage.history.layout import blob_entries


def describe(backup: Backup, files: Sequence[File]) -> None:
    summary, blobs = backup.summary, blob_entries(backup.history.items)
    _print_verdict(summary, files)
    print_table(
        [
            *_origin(summary),
            ("Protection", summary.mode.name + ", with a device key" * backup.had_device_key),
            ("Secrets", "those of every second factor, disk and non-resident SSH key"),
            ("Large blobs", f"{sum(map(len, blobs)):,} bytes" if blobs else "none"),
            ("Stored on the key", str(summary.held)),
        ]
    )
    if lines := _lines(backup):
        print()
        print_table([("Site", "User name", "Algorithm"), *sorted(lines)])


def describe_rescued(rescued: Rescued, file: File) -> None:
    backup, held = rescued.opened(), rescued.contents.tally()
    describe(backup._replace(summary=backup.summary._replace(held=held)), [file])
    if sealed := (held.total - backup.summary.held.total) * rescued.contents.record.ring.locked:
        print(f"\nThe sites and names of {sealed:,} of them are sealed under the key's PIN.")


def describe_checked(summary: Summary, files: Sequence[File]) -> None:
    """Print the key's verdict, which has no names."""
    _print_verdict(summary, files)
    print_table([*_origin(summary), ("Stored on the key", str(summary.held))])


def _print_verdict(summary: Summary, files: Sequence[File]) -> None:
    names, several = harmless(listed([str(each.path) for each in files])), len(files) > 1
    if summary.partial:
        print(f"{names} {'open' if several else 'opens'}. {PARTIAL} Nothing was restored.\n")
    else:
        print(f"{names} {'together are' if several else 'is'} whole. Nothing was restored.\n")


def _origin(summary: Summary) -> list[tuple[str, str]]:
    made = f"{dated(summary.created)}, by the clock of the computer that made it"
    return [("Key", summary.key_name or "not stated"), ("Made", made)]


def _lines(backup: Backup) -> list[tuple[str, str, str]]:
    ciphers, lines = Ciphers(backup.history.ring), []
    for thing in (each.thing for each in backup.layout().values() if each.is_shown):
        found = thing.purpose is Purpose.SIGN_IN and ciphers.unwrap(thing.id, thing.rp_id_hash)
        if thing.purpose is not Purpose.SETTING:
            algorithm = algorithm_name(found.credential.algorithm) if found else ""
            lines.append((*thing.names(), algorithm))
    return lines
