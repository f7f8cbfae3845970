"""Keeps the places where backups are: the usual folder, a second one, and files that were named."""

import contextlib
import datetime
import itertools
import json
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

import platformdirs

from qey.errors import QeyError
from qey.host.files import new_file

VARIABLE = "QEY_BACKUPS"
SUFFIX = ".backup"

_NAME = "places.json"
_MOST_NAMED = 100


def location() -> Path:
    """Give the usual folder."""
    chosen = os.environ.get(VARIABLE)
    return (
        Path(chosen).absolute() if chosen else platformdirs.user_data_path("qey", appauthor=False)
    )


class Places(NamedTuple):
    """Holds what the usual folder notes of the other places."""

    second: Path | None = None
    named: tuple[Path, ...] = ()
    # By id: the last backups of keys that the owner has given up, and warnings of unreadable files.
    dismissed: tuple[str, ...] = ()

    @classmethod
    def read(cls) -> "Places":
        """Read the note. Raises QeyError if it is there and cannot be read."""
        path = location() / _NAME
        try:
            noted = json.loads(path.read_bytes())
            second, named = noted["second"], tuple(map(_whole_path, _texts(noted["named"])))
            return cls(_whole_path(second) if second else None, named, _texts(noted["dismissed"]))
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            raise QeyError(
                f"{path} cannot be read, so no second place for backups is known."
            ) from None

    def save(self) -> None:
        second, named = self.second and str(self.second), [*map(str, self.named)]
        noted = {"second": second, "named": named, "dismissed": self.dismissed}
        new_file.replace(made_folder() / _NAME, json.dumps(noted, indent=2).encode())


def _texts(noted: object) -> tuple[str, ...]:
    if not (isinstance(noted, list) and all(isinstance(each, str) for each in noted)):
        raise TypeError
    return tuple(noted)


def _whole_path(text: str) -> Path:
    if b"\0" in os.fsencode(text) or not Path(text).is_absolute():
        raise ValueError
    return Path(text)


def make_private(folder: Path) -> None:
    """Make a folder for its owner alone, unless it is there.

    On Windows it inherits the profile's privacy. Qey runs as an administrator there, so 0o700 would
    shut out the owner's other programs (python/cpython 157876).
    """
    folder.mkdir(0o777 if sys.platform == "win32" else 0o700, parents=True, exist_ok=True)


def made_folder() -> Path:
    folder = location()
    try:
        make_private(folder)
    except OSError as error:
        raise QeyError(
            f"The folder for backups, {folder}, cannot be made: {error.strerror}."
        ) from None
    return folder


def require_fit_as_second(folder: Path) -> Path:
    """Refuse a second place that cannot take backups, and give its whole path."""
    folder = folder.absolute()
    if not os.path.isdir(folder):
        raise QeyError(f"There is no folder {folder}; make it, or plug in its drive.")
    if not os.access(folder, os.W_OK):
        raise QeyError(f"{folder} cannot be written to; choose another place.")
    if folder.resolve() == location().resolve():
        raise QeyError(f"{folder} is the usual folder for backups; choose another as the second.")
    return folder


def set_second(folder: Path | None) -> None:
    """Name the second place, or end it. That begins a new note, if the old one is unreadable."""
    second = folder and require_fit_as_second(folder)
    try:
        places = Places.read()
    except QeyError:
        (location() / _NAME).replace(location() / f"{_NAME}.unreadable")
        places = Places()
    places._replace(second=second).save()


def remember(file: Path) -> None:
    """Note a backup that the owner has named, so that it counts for as long as it is there."""
    file = file.absolute()
    with contextlib.suppress(QeyError, OSError):
        places = Places.read()
        if file.parent not in (location(), places.second) or file.suffix != SUFFIX:
            named = (*(each for each in places.named if each != file), file)
            places._replace(named=named[-_MOST_NAMED:]).save()


def dismiss(id: bytes) -> None:
    """Stop reporting an unreadable file, or a key by its last backup, until it makes another."""
    places = Places.read()
    places._replace(dismissed=(*places.dismissed, id.hex())).save()


def new_name(key_name: str = "", backup_id: bytes = b"") -> str:
    """Choose a dated name. It is for people: Qey goes by what a file holds.

    It ends with the key's name and some of the file's id, so two computers never choose the same.
    """
    stem = f"qey-{datetime.datetime.now(datetime.UTC):%Y-%m-%d-%H%M%S}"
    endings = itertools.chain([""], (f"_{number:03}" for number in itertools.count(2)))
    free = next(each for each in endings if not any(location().glob(f"{stem}{each}[-.]*")))
    words = [stem + free, *re.findall(r"[^\W_]+", key_name), backup_id[:3].hex()]
    return "-".join(filter(None, words)) + SUFFIX
