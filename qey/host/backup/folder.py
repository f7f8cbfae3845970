"""Keeps the folder where backups go when the owner names no file."""

import contextlib
import datetime
import functools
import hashlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from qey.errors import QeyError
from qey.host.client.failures import Failure, Remedy
from qey.shared import envelope

VARIABLE = "QEY_BACKUPS"

_SUFFIX = ".backup"
_PATTERN, _SPARE_NOTE = f"qey-[0-9]*{_SUFFIX}", "spare.txt"
_TAG = re.compile(r"-\d{6}(?:_\d+)?-([0-9a-f]{6})$")


def location() -> Path:
    chosen = os.environ.get(VARIABLE)
    return (
        Path(chosen).absolute() if chosen else platformdirs.user_data_path("qey", appauthor=False)
    )


def new_file(writer: bytes = b"") -> Path:
    """Choose a dated name that no file has. It ends with a tag of the key that made the backup."""
    folder, stem = location(), f"qey-{datetime.datetime.now(datetime.UTC):%Y-%m-%d-%H%M%S}"
    # On Windows the folder inherits the profile's privacy. Qey runs as an administrator there, so
    # 0o700 would shut out the owner's other programs (python/cpython 157876).
    mode = 0o777 if sys.platform == "win32" else 0o700
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise QeyError(
            f"The folder for backups, {folder}, cannot be made: {error.strerror}."
        ) from None
    endings = itertools.chain([""], (f"_{number:03}" for number in itertools.count(2)))
    free = next(each for each in endings if not any(folder.glob(f"{stem}{each}[-.]*")))
    return folder / f"{stem}{free}{'-' * bool(writer)}{_tag(writer)}{_SUFFIX}"


def newest() -> Path:
    """Find the newest backup by its name, which a copy to another computer keeps."""
    if (found := _latest()) is None:
        raise Failure(f"There is no backup in {location()}.", Remedy.CHOOSE_BACKUP)
    return found


def has_backups() -> bool:
    return _latest() is not None


def alternatives() -> list[str]:
    """Name the newest backups of the owner's other keys, since one of those may be meant."""
    by_code: dict[bytes, Path] = {}
    for path, code in _newest_first():
        by_code.setdefault(code, path)
    others = [path for path in by_code.values() if path != _latest()]
    said = [f"For another recovery code, the newest is {path}" for path in others[:3]]
    twins = of_other_keys()[:3]
    return said + [f"Of another key with this code, the newest is {path}" for path in twins]


def _latest() -> Path | None:
    return max(location().glob(_PATTERN), default=None)


def _newest_first() -> Iterator[tuple[Path, bytes]]:
    """List the backups that a recovery code opens, each with the name of that code."""
    for path in sorted(location().glob(_PATTERN), reverse=True):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if (head := file.read(envelope.HEAD_SIZE)).startswith(envelope.MAGIC):
                yield path, envelope.code_name(head)


def of_other_keys() -> list[Path]:
    """Find the last backup of each other key that has had the newest's code."""
    found, latest = dict(_newest_first()), _latest()
    by_writer: dict[str, Path] = {}
    for path, code in found.items():
        if latest and code == found.get(latest) and _writer(path):
            by_writer.setdefault(_writer(path), path)
    return [path for path in by_writer.values() if path != latest]


def _tag(writer: bytes) -> str:
    return writer[:3].hex()


def _writer(file: Path) -> str:
    return tag[1] if (tag := _TAG.search(file.stem)) else ""


def note_spare(file: Path, data: bytes, spare: bytes, *, first_time: bool) -> None:
    """Remember which backup a spare has taken in, since neither key knows of the other.

    When the main key takes in the spare's backup, the spare is as it was.
    """
    note = location() / _SPARE_NOTE
    with contextlib.suppress(OSError, ValueError):
        if not first_time and note.read_text().split()[1:] == [_writer(file)]:
            return
    with contextlib.suppress(OSError):
        note.write_text(f"{_digest(data)} {_tag(spare)}")


def spare_is_behind() -> bool:
    """Say whether another key has made a later backup than the one that a spare took."""
    with contextlib.suppress(OSError, ValueError):
        note = location() / _SPARE_NOTE
        digest, spare = note.read_text().split()
        latest = max(each for each in location().glob(_PATTERN) if _writer(each) != spare)
        taken = _backup_with(digest, note.stat().st_mtime_ns)
        return taken != latest if taken else latest.stat().st_mtime > note.stat().st_mtime
    return False


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@functools.lru_cache(1)
def _backup_with(digest: str, noted: int) -> Path | None:
    files = sorted(location().glob(_PATTERN), reverse=True)
    return next((it for it in files if _digest(it.read_bytes()) == digest), None)
