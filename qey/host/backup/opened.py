"""Reads a backup of either kind from its file, and opens it with what the owner types."""

import datetime
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.client.entries import ask_recovery_code
from qey.host.client.person import Person
from qey.shared import envelope
from qey.shared.kinds import Tally
from qey.shared.recovery_code import RecoveryCode
from qey.shared.words import listed
from qey.storage.backups import archive
from qey.storage.backups.archive import Backup


class Opened(NamedTuple):
    backup: Backup
    code: RecoveryCode | None  # None for the kind that a passphrase opens


def read(path: Path) -> bytes:
    with path.open("rb") as file:
        return require_backup(file.read(envelope.MAX_BACKUP_SIZE + 1), path)


def require_backup(data: bytes, path: Path) -> bytes:
    if not data.startswith((archive.MAGIC, envelope.MAGIC)) or len(data) > envelope.MAX_BACKUP_SIZE:
        raise QeyError(f"{path} is not a Qey backup.")
    return data


def needs_code(data: bytes) -> bool:
    return data.startswith(envelope.MAGIC)


def unlock(data: bytes, path: Path, person: Person) -> Opened:
    if not needs_code(data):
        return Opened(archive.unpack(data, person.ask_secret("passphrase"), path), None)
    recovery_code = ask_code(data, person)
    return Opened(archive.open_backup(data, recovery_code, path), recovery_code)


def ask_code(data: bytes, person: Person) -> RecoveryCode:
    """Ask for this backup's recovery code. A script hears from the opening what is wrong."""
    name = envelope.code_name(data) if person.can_answer_again else None
    return ask_recovery_code(person, name, "this backup's; for that code, name another file")


def date(unix_time: int) -> str:
    return f"{datetime.datetime.fromtimestamp(unix_time, datetime.UTC):%Y-%m-%d %H:%M} UTC"


def with_secrets(held: Tally) -> str:
    return listed(["the key's secrets", *(held.parts() or [str(held)])])
