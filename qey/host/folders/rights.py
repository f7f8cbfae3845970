"""Keeps the secrets by which this computer may refresh backups with neither the PIN nor a touch.

They are in a folder beside the usual one, since a folder of backups is copied, synced and lent.
A secret serves for one key and for the folder that its backup went to.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

import platformdirs

from qey.host.files import new_file
from qey.host.folders import places
from qey.shared.vendor.status import REFRESHER_TAG_SIZE, Status

_SECRET_SIZE = 32


def location() -> Path:
    # On Windows and macOS, each of platformdirs' folders for "qey" is that of the backups.
    return platformdirs.user_data_path("qey-rights", appauthor=False)


class Right(NamedTuple):
    """Holds this computer's secret for one key, and how its last refresh went."""

    path: Path
    secret: bytes
    failed_at: int = 0  # or began at, while it is under way
    left_lacking: str = ""  # what the key still wanted saved after it, as a damaged card does

    @classmethod
    def new(cls, identity: bytes) -> "Right":
        return cls(_path(identity), os.urandom(_SECRET_SIZE))

    @classmethod
    def read(cls, identity: bytes) -> "Right | None":
        """Read the secret for a key. One that is unreadable is none, until the next backup."""
        path = _path(identity)
        try:
            noted = json.loads(path.read_bytes())
            secret, failed_at = bytes.fromhex(noted["secret"]), int(noted["failed_at"])
            return cls(path, secret, failed_at, str(noted["left_lacking"]))
        except (OSError, ValueError, TypeError, KeyError):
            return None

    @classmethod
    def held(cls, identity: bytes | None, state: Status) -> "Right | None":
        """Read the secret for a key, if that key still takes it."""
        right = cls.read(identity) if identity and state.refreshers else None
        return right if right and right.hash[:REFRESHER_TAG_SIZE] in state.refreshers else None

    @property
    def hash(self) -> bytes:
        return hashlib.sha256(self.secret).digest()

    def save(self) -> None:
        """Write it for its owner's eyes only. Raises OSError."""
        noted = {"secret": self.secret.hex(), "failed_at": self.failed_at}
        places.make_private(self.path.parent)
        new_file.replace(
            self.path, json.dumps(noted | {"left_lacking": self.left_lacking}).encode()
        )

    def __repr__(self) -> str:
        return f"<the right in {self.path}>"


def _path(identity: bytes) -> Path:
    name = hashlib.sha256(identity + os.fsencode(places.location())).hexdigest()[:32]
    return location() / f"{name}.json"
