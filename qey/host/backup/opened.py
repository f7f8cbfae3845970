"""A backup of either kind, read from its file and opened with what the owner types."""

import datetime
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.client.session import algorithm_name
from qey.host.prompts import ask_secret
from qey.host.terminal import print_table
from qey.shared import envelope
from qey.shared.code import Code
from qey.shared.kinds import Purpose, Tally
from qey.shared.words import listed
from qey.storage import archive
from qey.storage.archive import Backup
from qey.storage.credential import Found
from qey.storage.vault import Ciphers


class Opened(NamedTuple):
    backup: Backup
    code: Code | None  # None for the kind that a passphrase opens


def read(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(archive.MAX_SIZE + 1)
    if not data.startswith((archive.MAGIC, envelope.MAGIC)) or len(data) > archive.MAX_SIZE:
        raise QeyError(f"{path} is not a Qey backup.")
    return data


def needs_code(data: bytes) -> bool:
    return data.startswith(envelope.MAGIC)


def unlock(data: bytes, path: Path) -> Opened:
    if not needs_code(data):
        return Opened(archive.unpack(data, ask_secret("passphrase"), path), None)
    code = Code.parse(ask_secret("recovery code"))
    return Opened(archive.open_backup(data, code, path), code)


def date(unix_time: int) -> str:
    return f"{datetime.datetime.fromtimestamp(unix_time, datetime.UTC):%Y-%m-%d %H:%M} UTC"


def with_secrets(held: Tally) -> str:
    return listed(["the key's secrets", *(held.parts() or [str(held)])])


def describe(backup: Backup, path: Path) -> None:
    record, rows, large_blob, had_device_key = backup.contents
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
    found = list(filter(None, map(Ciphers(record.ring).open, rows)))
    if found:
        print()
        print_table([("Site", "User name", "Algorithm"), *sorted(map(_line, found))])
    if sealed := (len(rows) - len(found)) * record.ring.locked:
        print(f"\nThe sites and names of {sealed:,} of them are sealed under the key's PIN.")


def _line(found: Found) -> tuple[str, str, str]:
    assert found.passkey is not None
    if found.credential.purpose != Purpose.SIGN_IN:
        return f"({found.credential.purpose.noun})", found.passkey.user.name, ""
    return found.passkey.rp_id, found.passkey.user.name, algorithm_name(found.credential.algorithm)
