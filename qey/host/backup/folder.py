"""Where backups go when the owner names no file."""

import contextlib
import datetime
import functools
import hashlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from qey.errors import QeyError
from qey.shared import envelope

_SUFFIX = ".backup"
_PATTERN, _SPARE_NOTE, _TAKEN_NOTE = f"qey-[0-9]*{_SUFFIX}", "spare.txt", ".taken.json"
_TAG = re.compile(r"-\d{6}(?:_\d+)?-([0-9a-f]{6})$")


def location() -> Path:
    return platformdirs.user_data_path("qey", appauthor=False)


def new_file(writer: bytes = b"") -> Path:
    """A dated name that no file has. It ends with a tag of the key that has made the backup."""
    folder, stem = location(), f"qey-{datetime.datetime.now(datetime.UTC):%Y-%m-%d-%H%M%S}"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise QeyError(
            f"The folder for backups, {folder}, cannot be made: {error.strerror}."
        ) from None
    endings = itertools.chain([""], (f"_{number:03}" for number in itertools.count(2)))
    free = next(each for each in endings if not any(folder.glob(f"{stem}{each}[-.]*")))
    return folder / f"{stem}{free}{'-' * bool(writer)}{writer[:3].hex()}{_SUFFIX}"


def newest() -> Path:
    """By its name, which a copy to another computer keeps."""
    if (found := _latest()) is None:
        raise QeyError(
            f"There is no backup in {location()}; name its file, or make one: qey backup"
        )
    return found


def has_backups() -> bool:
    return _latest() is not None


def to_restore() -> Path:
    """The newest, unless it lacks a twin's, as when the spare has made one while it was behind."""
    latest = newest()
    if apart := _of_twins():
        raise QeyError(
            "Two keys with one recovery code have made backups, and the later lacks the earlier, "
            f"so name the file. If one is the other's spare, restore {apart[0]} and then take in "
            f"{latest} with: qey spare"
        )
    return latest


def alternatives() -> list[str]:
    """For an owner of several keys, since the newest backup may be of another one."""
    by_code: dict[bytes, Path] = {}
    for path, code in _newest_first():
        by_code.setdefault(code, path)
    others = [path for path in by_code.values() if path != _latest()]
    said = [f"For another recovery code, the newest is {path}" for path in others[:3]]
    return said + [f"Of another key with this code, the newest is {path}" for path in _of_twins()]


def _latest() -> Path | None:
    return max(location().glob(_PATTERN), default=None)


def _newest_first() -> Iterator[tuple[Path, bytes]]:
    """Those that a recovery code opens, each with its name."""
    for path in sorted(location().glob(_PATTERN), reverse=True):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if (head := file.read(envelope.HEAD_SIZE)).startswith(envelope.MAGIC):
                yield path, envelope.code_name(head)


def _of_twins() -> list[Path]:
    """Each other key's last for the newest's code, if no key had taken it in by then."""
    found, latest = dict(_newest_first()), _latest()
    if latest is None or latest not in found:
        return []
    by_writer: dict[str, Path] = {}
    for path, code in found.items():
        if code == found[latest] and (tag := _TAG.search(path.stem)):
            by_writer.setdefault(tag[1], path)
    taken = _taken()
    others = (path for path in by_writer.values() if path != latest)
    return [it for it in others if taken.get(_digest(it.read_bytes()), latest.name) >= latest.name]


def note_taken(data: bytes) -> None:
    """A key has taken this in, so the backups that follow the newest so far can hold it."""
    if latest := _latest():
        with contextlib.suppress(OSError):
            (location() / _TAKEN_NOTE).write_text(
                json.dumps({_digest(data): latest.name} | _taken())
            )


def _taken() -> dict[str, str]:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((location() / _TAKEN_NOTE).read_bytes()))
    return {}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def note_spare(taken: bytes) -> None:
    """Neither key knows of the other, so the computer keeps which backup a spare has taken in."""
    note_taken(taken)
    with contextlib.suppress(OSError):
        (location() / _SPARE_NOTE).write_text(_digest(taken))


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
    return next((it for it in files if _digest(it.read_bytes()) == digest), None)
