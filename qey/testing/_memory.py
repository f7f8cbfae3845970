"""Keeps, beside a key's store, what the browser and the person know about that key."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from qey.errors import QeyError

_FILE = "test-key.json"


@dataclass
class Memory:
    """Holds what a later run needs, and the key itself does not tell."""

    chose_pin: bool = False  # the person set their usual PIN; one that a test gave is never kept
    backup_eligible: bool = False
    backup_state: bool = False
    user_names: dict[str, str | None] = field(default_factory=dict)  # by credential id

    @classmethod
    def load(cls, state: Path) -> Self:
        file, blank = state / _FILE, cls()
        try:
            memory = cls(**json.loads(file.read_bytes()))
            if any(
                type(kept) is not type(vars(blank)[name]) for name, kept in vars(memory).items()
            ):
                raise TypeError
        except FileNotFoundError:
            return blank
        except (RecursionError, TypeError, ValueError):
            raise QeyError(f"{file} is damaged; delete it, and give the key's PIN.") from None
        return memory

    def save(self, state: Path) -> None:
        new = state / f"{_FILE}.new"
        new.write_text(json.dumps(asdict(self)), encoding="utf-8")
        new.replace(state / _FILE)
