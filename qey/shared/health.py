"""Defines the verdict on a store, whether it was read from a card or told by a running key."""

from typing import NamedTuple

from qey.shared.kinds import Tally


class Damage(NamedTuple):
    """Describes what could not be read, and so is missing from a backup."""

    database: bool = False
    passkeys: int = 0
    large_blob: bool = False


class Unsaved(NamedTuple):
    """Describes what a key holds and its last backup lacks."""

    secrets: bool  # there is no backup
    held: Tally
    large_blob: bool
    superseded: bool = False  # there was one, but what opens it may have been replaced
    newest_secret: bool = False  # which a first PIN or a stronger protection has added
    changes: bool = False  # a restore would undo a deletion, a rename or a setting
    damage: Damage = Damage()  # what the key has met in looking, and no backup can take

    def parts(self) -> list[str]:
        """Name each thing that the backup lacks. The list is empty if the key is backed up."""
        doubt = "perhaps " * self.damage.database  # which then cannot tell
        return [
            *["the key's secrets"] * self.secrets,
            *["the key's newest secret"] * self.newest_secret,
            *self.held.parts(),
            *["the newest large blobs"] * self.large_blob,
            *[f"{doubt}the latest deletions, names or settings"] * self.changes,
        ]


class Health(NamedTuple):
    protect: str
    device_key: bool
    held: Tally
    problems: list[str]
    damaged_passkeys: int = 0

    @property
    def passkeys(self) -> int:
        return self.held.total
