"""Opens the backups that the owner has named, with what they type."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.client.entries import ask_recovery_code
from qey.host.client.person import Person
from qey.host.folders.shelf import File
from qey.shared import envelope
from qey.shared.kinds import Tally
from qey.shared.recovery_code import RecoveryCode
from qey.shared.words import listed
from qey.storage.backups import archive
from qey.storage.backups.archive import Rescued
from qey.storage.backups.backup import Backup, join


class Opened(NamedTuple):
    """Holds recovery backups that have been opened and joined."""

    backup: Backup
    code: RecoveryCode
    files: Sequence[File]

    @property
    def paths(self) -> list[Path]:
        return [each.path for each in self.files]

    def as_one_file(self) -> bytes:
        """Give one file of today's format that holds it all, which is the least to send."""
        if len(self.files) == 1 and self.files[0].summary:
            return self.files[0].data
        return archive.seal_backup(self.backup, self.code.recipient())


def with_code(files: Sequence[File], person: Person) -> Opened:
    """Open and join named backups. The owner vouches for them, so they need share no proof."""
    recovery_code = ask_code(files[0].data, person)
    backups = [archive.open_backup(each.data, recovery_code, each.path) for each in files]
    for file, backup in zip(files, backups, strict=True):
        if not backup.history.ring.began_as(backups[0].history.ring):
            raise QeyError(f"{file.path} is of another key than {files[0].path}, and of no twin.")
    return Opened(join(backups), recovery_code, files)


def the_only(named: Sequence[File]) -> File:
    """Give the one passphrase backup that was named."""
    if len(named) > 1:
        raise QeyError("A passphrase backup cannot be joined with another; name it alone.")
    return named[0]


def with_passphrase(file: File, person: Person) -> Rescued:
    return archive.unpack(file.data, person.ask_secret("passphrase"), file.path)


def ask_code(data: bytes, person: Person) -> RecoveryCode:
    """Ask for this backup's recovery code. A script hears from the opening what is wrong."""
    name = envelope.code_name(data) if person.can_answer_again else None
    return ask_recovery_code(person, name, "this backup's")


def with_secrets(held: Tally) -> str:
    return listed(["the key's secrets", *(held.parts() or [str(held)])])
