"""Defines the verdict on a store, whether it was read from a card or told by a running key."""

from typing import NamedTuple

from qey.shared.kinds import Tally


class Damage(NamedTuple):
    """Describes what could not be read, and so is missing from a backup."""

    database: bool = False
    passkeys: int = 0
    large_blob: bool = False


class Health(NamedTuple):
    protect: str
    device_key: bool
    held: Tally
    problems: list[str]
    damaged_passkeys: int = 0

    @property
    def passkeys(self) -> int:
        return self.held.total
