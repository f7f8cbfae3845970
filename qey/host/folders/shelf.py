"""Lists the backups that this computer has, and finds those that no other covers."""

import contextlib
import hashlib
import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.folders import places
from qey.host.folders.places import Places
from qey.shared import envelope
from qey.shared.limits import BACKUP_ID_SIZE, FIRST_KEY_NAME
from qey.shared.summary import Summary

_OLD_TAG = re.compile(r"-\d{6}(?:_\d+)?-([0-9a-f]{6})$")  # by which 2.0 named a file's writer


class Listed(NamedTuple):
    """Holds what a file says of itself at its start and its end. None of that has been checked."""

    path: Path
    code_name: bytes | None  # None for a passphrase backup
    summary: Summary | None  # None for that too, and for a backup of another release
    id: bytes = b""  # known only with a summary

    @property
    def about(self) -> Summary:
        """Give the summary of a file that is known to have one."""
        assert self.summary is not None
        return self.summary

    @property
    def old_writer(self) -> str:
        return tag[1] if (tag := _OLD_TAG.search(self.path.stem)) else ""


class File(NamedTuple):
    """Holds a backup's bytes, and where they are from."""

    path: Path
    data: bytes

    @classmethod
    def read(cls, path: Path) -> "File":
        with path.open("rb") as file:
            return cls.of(path, file.read(envelope.MAX_BACKUP_SIZE + 1))

    @classmethod
    def of(cls, path: Path, data: bytes) -> "File":
        too_large = len(data) > envelope.MAX_BACKUP_SIZE
        if too_large or not data.startswith((envelope.PASSPHRASE_MAGIC, envelope.MAGIC)):
            raise QeyError(f"{path} is not a Qey backup.")
        return cls(path, data)

    @property
    def needs_code(self) -> bool:
        return self.data.startswith(envelope.MAGIC)

    @property
    def summary(self) -> Summary | None:
        header = envelope.read_header(self.data)
        return header and header.summary

    @property
    def id(self) -> bytes:
        return envelope.file_id(self.data)

    def __repr__(self) -> str:
        return f"<the backup {self.path}>"


class Shelf:
    """Holds the backups of all the places. ``troubles`` says which of them could not be read."""

    def __init__(self, also: Sequence[Path] = ()) -> None:
        """List the places, and ``also`` these folders, for this once."""
        self.also = also
        self.troubles: list[str] = []
        self.absence = ""  # the trouble that the second place is not there
        self.unknown_places = ""  # the trouble that the note of the places cannot be read
        try:
            self.places = Places.read()
        except QeyError as error:
            self.places = Places()
            self.unknown_places = str(error)
            self.troubles.append(self.unknown_places)
        folders, second = [places.location(), *also], self.places.second
        if second and os.path.isdir(second):
            folders.append(second)
        elif second:
            self.absence = f"The second place for backups, {second}, is not there."
            self.troubles.append(self.absence)
        found = (path for folder in folders for path in sorted(_backups_in(folder)))
        self.files = list(
            filter(None, map(self._listed, dict.fromkeys([*found, *self.places.named])))
        )
        self._whole: dict[Path, bool] = {}

    def _listed(self, path: Path) -> Listed | None:
        try:
            with path.open("rb") as file:
                head = file.read(envelope.HEAD_SIZE)
                if (header := envelope.read_header(head)) and header.summary:
                    file.seek(-envelope.CHECKSUM_SIZE, os.SEEK_END)
                    return Listed(path, header.code_name, header.summary, file.read(BACKUP_ID_SIZE))
        except FileNotFoundError:  # a file that was once named
            return None
        except OSError as error:
            self.troubles.append(f"{path} cannot be read: {error.strerror}.")
            return None
        if header or head.startswith(envelope.PASSPHRASE_MAGIC):
            return Listed(path, header and header.code_name, None)
        self.troubles.append(f"{path} is damaged, or no Qey backup.")
        return None

    def of_twins(self, twins: bytes) -> list[Listed]:
        """List the backups of one key, its spares and their restores."""
        return [each for each in self.files if each.summary and each.summary.twins == twins]

    def older(self, code_name: bytes | None = None) -> list[Listed]:
        """List the recovery backups that have no summary: all, or those for one code."""
        older = (each for each in self.files if each.code_name and not each.summary)
        return [each for each in older if code_name in (None, each.code_name)]

    def is_whole(self, listed: Listed) -> bool:
        """Check a file that has a summary against its checksum."""
        if listed.path not in self._whole:
            file = self.load(listed)
            self._whole[listed.path] = bool(file and envelope.has_good_checksum(file.data))
            if file and not self._whole[listed.path]:
                self.troubles.append(f"{listed.path} is damaged, and was left out.")
        return self._whole[listed.path]

    def load(self, listed: Listed) -> File | None:
        try:
            return File.read(listed.path)
        except (OSError, QeyError):
            self.troubles.append(f"{listed.path} cannot be read, and was left out.")
            return None

    def find(self, ids: Collection[bytes], file_name: str) -> Listed | None:
        """Find a whole file that has one of these ids. One with no summary is found by name."""
        for each in (it for id in ids for it in self.files if it.id == id):
            if self.is_whole(each):
                return each
        for each in self.files if ids else ():
            may_be_it = not each.summary and file_name in ("", each.path.name)
            if may_be_it and (file := self.load(each)) and file.id in ids:
                return each
        return None

    def heads(self, files: Iterable[Listed]) -> list[Listed]:
        """Find the whole files that no other whole one covers. Together they hold all the rest."""
        whole = {each.id: each for each in reversed([*files]) if self.is_whole(each)}
        covered = {id for each in whole.values() if each.summary for id in each.summary.covers}
        return in_order([each for id, each in whole.items() if id not in covered])


def trouble_id(trouble: str) -> bytes:
    """Give the id by which the owner dismisses a trouble. Its words name the file."""
    return hashlib.sha256(trouble.encode(errors="backslashreplace")).digest()[:BACKUP_ID_SIZE]


def as_named(paths: Sequence[Path]) -> tuple[list[File], Shelf]:
    """Read the files that the owner has named, or else add the folders that they have."""
    folders = [each for each in paths if each.is_dir()]
    if folders and len(folders) < len(paths):
        raise QeyError("Name either files, or folders to find them in.")
    return [File.read(each) for each in paths if not folders], Shelf(folders)


def _backups_in(folder: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        yield from (each for each in folder.iterdir() if each.suffix.lower() == places.SUFFIX)


def families(files: Iterable[Listed]) -> list[list[Listed]]:
    """Sort the files that have a summary by the key, with its twins, that they are of."""
    found: dict[bytes, list[Listed]] = defaultdict(list)
    for each in files:
        if each.summary:
            found[each.summary.twins].append(each)
    return [*found.values()]


def in_order(files: Iterable[Listed]) -> list[Listed]:
    """Sort files by their dates, the latest first and partial ones last. That loses nothing."""
    return sorted(files, key=lambda each: (each.about.partial, -each.about.created))


def covered_by(ids: Iterable[bytes], files: Sequence[Listed]) -> set[bytes]:
    """Collect these ids, those that their files cover, and so on."""
    covers = {each.id: each.summary.covers for each in files if each.summary}
    found, waiting = set(), list(ids)
    while waiting:
        if (id := waiting.pop()) not in found:
            found.add(id)
            waiting += covers.get(id, ())
    return found


def knows_of(file: Listed, writer: bytes, files: Sequence[Listed]) -> bool:
    """Tell whether the key that made a backup had taken in any that ``writer`` has made."""
    known = covered_by([file.id], files)
    return any(each.about.writer == writer for each in files if each.id in known)


def last_of_each_key(files: Sequence[Listed]) -> list[Listed]:
    """List the last backup of each key, among those of one key and its twins, the main key first.

    A key is left out once another of its name has taken in all of it, as its restore has. Two
    that have each taken in the other's backups are both in use.
    """
    by_writer: dict[bytes, list[Listed]] = defaultdict(list)
    for each in files:
        by_writer[each.about.writer].append(each)

    def uncovered(group: list[Listed]) -> list[Listed]:
        earlier = covered_by((id for each in group for id in each.about.covers), files)
        return [each for each in group if each.id not in earlier] or group

    by_name: dict[str, list[Listed]] = defaultdict(list)
    for each in (in_order(uncovered(group))[0] for group in by_writer.values()):
        by_name[each.about.key_name].append(each)  # so a renamed key has only its new name

    def in_use(namesakes: list[Listed]) -> list[Listed]:
        newest = uncovered(namesakes)
        writers = [each.about.writer for each in newest]
        older = (each for each in namesakes if each not in newest)
        twins = [each for each in older if any(knows_of(each, it, files) for it in writers)]
        return in_order(newest) + in_order(twins)

    lasts = [each for group in by_name.values() for each in in_use(group)]

    def rank(last: Listed) -> tuple[bool, bool, int]:
        """Go by the names that Qey gives. Failing those, the main key makes the most backups."""
        name = last.about.key_name
        made = sum(len(by_writer[each.about.writer]) for each in by_name[name])
        return name != FIRST_KEY_NAME, name.startswith("spare"), -made

    return sorted(lasts, key=rank)


def likely_last(older: Sequence[Listed]) -> list[Listed]:
    """Choose among older backups, which say nothing of themselves until they are opened.

    Of each key those are the last two by name, since one may be partial, and the last of those
    from a clock that was ahead. Any that was written later or is larger is chosen too.
    """
    tomorrow = time.strftime("qey-%Y-%m-%d-%H%M%S", time.gmtime(time.time() + 24 * 3600))
    by_writer: dict[str, list[tuple[Listed, os.stat_result]]] = defaultdict(list)
    for each in sorted(older, key=lambda it: it.path.name, reverse=True):
        with contextlib.suppress(OSError):
            by_writer[each.old_writer].append((each, each.path.stat()))
    chosen = []
    for group in by_writer.values():
        latest = max(group, key=lambda each: each[1].st_mtime_ns)
        largest = max(group, key=lambda each: each[1].st_size)
        past = [each for each, _ in group if each.path.name < tomorrow]
        chosen += [*past[:2], group[0][0], latest[0], largest[0]]
    return [*dict.fromkeys(chosen)]
