"""Where backups go when the owner names no file."""

import datetime
import itertools
import os
from pathlib import Path

import platformdirs

from qey.errors import QeyError

_SUFFIX = ".backup"


def location() -> Path:
    return platformdirs.user_data_path("qey", appauthor=False)


def new_file() -> Path:
    """A dated name that no file has."""
    folder, stem = location(), f"qey-{datetime.datetime.now(datetime.UTC):%Y-%m-%d-%H%M%S}"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise QeyError(
            f"The folder for backups, {folder}, cannot be made: {error.strerror}."
        ) from None
    endings = itertools.chain([""], (f"_{number:03}" for number in itertools.count(2)))
    paths = (folder / f"{stem}{ending}{_SUFFIX}" for ending in endings)
    return next(path for path in paths if not os.path.lexists(path))


def newest() -> Path:
    """By its name, which a copy to another computer keeps."""
    found = max(location().glob(f"qey-[0-9]*{_SUFFIX}"), default=None)
    if found is None:
        raise QeyError(
            f"There is no backup in {location()}; name its file, or make one: qey backup"
        )
    return found
