"""Describes a backup for a dry run."""

from pathlib import Path

from qey.host.backup.opened import date
from qey.host.client.features import algorithm_name
from qey.host.terminal import print_table
from qey.shared.kinds import Purpose
from qey.shared.vendor.messages import Checked
from qey.storage.backups.archive import Backup
from qey.storage.backups.open_row import OpenRow, open_rows


def describe(backup: Backup, path: Path) -> None:
    record, rows, large_blob, had_device_key = backup.contents[:4]
    print(f"{path} is whole. Nothing was restored.\n")
    print_table(
        [
            ("Made", f"{date(backup.created)}, by the clock of the computer that made it"),
            ("Protection", record.protect + (", with a device key" if had_device_key else "")),
            ("Secrets", "those of every second factor, disk and non-resident SSH key"),
            ("Large blobs", "none" if large_blob is None else f"{len(large_blob):,} bytes"),
            ("Stored on the key", str(backup.contents.tally())),
        ]
    )
    found = list(open_rows(backup.contents))
    if shown := [each for each in found if each.purpose is not Purpose.SETTING]:
        print()
        print_table([("Site", "User name", "Algorithm"), *sorted(map(_line, shown))])
    if sealed := (len(rows) - len(found)) * record.ring.locked:
        print(f"\nThe sites and names of {sealed:,} of them are sealed under the key's PIN.")


def describe_checked(checked: Checked, path: Path) -> None:
    """Print the key's verdict, which has no names."""
    print(f"{path} is whole. Nothing was restored.\n")
    print_table([("Made", date(checked.created)), ("Stored on the key", str(checked.held))])


def _line(row: OpenRow) -> tuple[str, str, str]:
    signs_in = row.purpose is Purpose.SIGN_IN
    return *row.names(), algorithm_name(row.found.credential.algorithm) if signs_in else ""
