"""Where backups go when the owner names no file."""

import contextlib
import datetime
import functools
import hashlib
import itertools
import os
from pathlib import Path

import platformdirs

from qey.errors import QeyError
from qey.shared import envelope

_SUFFIX = ".backup"
_PATTERN, _SPARE_NOTE = f"qey-[0-9]*{_SUFFIX}", "spare.txt"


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
    found = max(location().glob(_PATTERN), default=None)
    if found is None:
        raise QeyError(
            f"There is no backup in {location()}; name its file, or make one: qey backup"
        )
    return found


def of_other_codes() -> list[str]:
    """For an owner of several keys, since the newest backup may be of another one."""
    by_code: dict[bytes, Path] = {}
    newest_first = sorted(location().glob(_PATTERN), reverse=True)
    for path in newest_first:
        with contextlib.suppress(OSError), path.open("rb") as file:
            if (head := file.read(envelope.HEAD_SIZE)).startswith(envelope.MAGIC):
                by_code.setdefault(envelope.code_name(head), path)
    others = [path for path in by_code.values() if path != newest_first[0]]
    return [f"For another recovery code, the newest is {path}" for path in others[:3]]


def note_spare(taken: bytes) -> None:
    """Neither key knows of the other, so the computer keeps which backup a spare has taken in."""
    with contextlib.suppress(OSError):
        (location() / _SPARE_NOTE).write_text(hashlib.sha256(taken).hexdigest())


def spare_is_behind() -> bool:
    """Whether the folder has a later backup than the one that a spare took."""
    with contextlib.suppress(OSError, QeyError, ValueError):
        note, latest = location() / _SPARE_NOTE, newest()
        taken = _backup_with(note.read_text(), note.stat().st_mtime_ns)
        return taken != latest if taken else latest.stat().st_mtime > note.stat().st_mtime
    return False


@functools.lru_cache(1)
def _backup_with(digest: str, noted: int) -> Path | None:
    files = sorted(location().glob(_PATTERN), reverse=True)
    return next((it for it in files if hashlib.sha256(it.read_bytes()).hexdigest() == digest), None)
