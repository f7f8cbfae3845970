"""Makes a backup of a running key, and writes it to each of the places."""

import contextlib
import itertools
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fido2.ctap import CtapError

from qey.errors import QeyError
from qey.host.client import refusals, status, vendor
from qey.host.client.failures import Failure, Remedy, remark_of
from qey.host.client.person import Person
from qey.host.client.pin import ERR
from qey.host.client.session import Session, require_in_order
from qey.host.files import new_file
from qey.host.folders import places
from qey.host.folders.places import Places
from qey.host.folders.rights import Right
from qey.host.folders.shelf import File, Listed, Shelf
from qey.host.folders.standing import Standing
from qey.shared import envelope
from qey.shared.health import Damage
from qey.shared.kinds import Tally
from qey.shared.limits import MAX_FILE_NAME_SIZE
from qey.shared.vendor import table
from qey.shared.vendor.messages import BackUp, BackupFile, BackupSaved, Refresh
from qey.shared.vendor.status import Status
from qey.shared.words import visible


class Saved(NamedTuple):
    file: Path
    held: Tally
    damage: Damage
    copy: Path | None = None  # in the second place


def from_key(session: Session, file: Path | None = None) -> Saved:
    """Save a backup, by default in the usual folder. The key counts it once it is on the disk.

    One in the usual folder earns this computer the right to refresh it. One in a named file does
    not, since that is how an owner backs up on a computer that is not theirs.
    """
    return _with_pin_and_touch(session, session.qey_status(), file)


def _with_pin_and_touch(session: Session, state: Status, file: Path | None = None) -> Saved:
    if state.mode is None:
        raise Failure(f"The key cannot read its secrets: {visible(state.fault or '')}")
    if not state.has_recovery:
        raise Failure(*status.without_recovery_code(state))
    if state.empty:
        raise Failure("The key is empty, so there is nothing to back up.")
    if session.has_declined_pin:
        raise Failure("A backup takes the PIN.", Remedy.BACK_UP)
    right = None
    if file is None and session.identity:  # a secret whose right has ended is never used again
        right = Right.held(session.identity, state) or Right.new(session.identity)
    refresher = right.hash if right else None
    try:
        backup = session.call(table.BACK_UP, lambda: BackUp(int(time.time()), refresher))
    except CtapError as error:
        if error.code == ERR.OTHER:  # as when the TPM is what is out of order
            require_in_order(session.qey_status())
        raise
    saved = keep(session, backup, file)
    catch_up(state)
    if right:
        with contextlib.suppress(OSError):  # without it, the owner is told when a backup is due
            right._replace(failed_at=0).save()
    return saved


def by_right(session: Session, right: Right) -> Saved:
    """Save a backup of an unlocked key with neither the PIN nor a touch. Raises CtapError."""
    request = Refresh(int(time.time()), right.secret)
    # Not by ``session.call``, which would ask for the PIN if the key has just been locked.
    backup = vendor.exchange(session.ctap, table.REFRESH_BACKUP, request, person=session.person)
    return keep(session, backup)


def keep(session: Session, backup: BackupFile, file: Path | None = None) -> Saved:
    """Write a backup that the key has just given, and tell the key that it is saved."""
    summary = File(Path(), backup.file).summary
    if summary is None or not envelope.has_good_checksum(backup.file):
        raise Failure("The backup was damaged on its way from the key; try again.")
    file, copy = write(backup.file, file, summary.key_name, session.person)
    try:
        name = file.name.encode(errors="replace")[:MAX_FILE_NAME_SIZE]
        session.call(table.BACKUP_SAVED, BackupSaved(name))
    except (CtapError, OSError):
        session.person.tell("Warning: the backup is good, but the key has not noted it.")
    return Saved(file, summary.held, backup.damage, copy)


def write(
    data: bytes, file: Path | None, key_name: str, person: Person
) -> tuple[Path, Path | None]:
    """Write a backup to its file and to the second place, whose absence stops nothing."""
    name = places.new_name(key_name, envelope.file_id(data))
    _write(path := file or places.made_folder() / name, data)
    if file:
        places.remember(file)
    try:
        second = Places.read().second
        if second is None or path.absolute().parent == second:
            return path, None
        if not second.is_dir():
            raise Failure(f"The second place for backups, {second}, is not there.")
        _write(second / name, data)
    except (QeyError, OSError) as error:
        person.tell(remark_of(error).after("Warning: this backup has no second copy."))
        return path, None
    return path, second / name


def shelve(files: Sequence[File], person: Person) -> None:
    """Keep backups that a key has taken in, so that ``Standing`` knows if all were partial."""
    here = {each.id for each in Shelf().files}
    for file in files:
        if file.summary and file.id not in here:
            with contextlib.suppress(QeyError):  # the backup that follows says why
                write(file.data, None, file.summary.key_name, person)


def copy_to(folder: Path) -> None:
    """Make a folder the second place, and give it the backups that together hold all here."""
    places.set_second(folder)
    shelf = Shelf()
    there = {each.id for each in shelf.files if each.path.parent == shelf.places.second}
    heads = shelf.heads(each for each in shelf.files if each.summary)
    _copy(shelf, [each for each in heads if each.id not in there], folder.absolute())


def catch_up(state: Status) -> None:
    """Give each of the two places the backups of a key that only the other has.

    If that fails, ``Standing`` goes on saying that it lacks them.
    """
    with contextlib.suppress(QeyError, OSError):
        if second := Places.read().second:
            standing = Standing(state)
            for place in places.location(), second:
                with contextlib.suppress(QeyError):
                    _copy(standing.shelf, standing.uncopied(place), place)


def _copy(shelf: Shelf, files: list[Listed], place: Path) -> None:
    for each in files:
        stems = (each.path.stem + "-copy" * number for number in itertools.count())
        targets = (place / (stem + places.SUFFIX) for stem in stems)
        if file := shelf.load(each):
            _write(next(it for it in targets if not os.path.lexists(it)), file.data)


def _write(file: Path, data: bytes) -> None:
    try:
        new_file.write(file, data)
    except OSError as error:  # which would pass for a lost key
        raise Failure(f"{file} cannot be written: {error.strerror}.") from None


def is_due(session: Session) -> bool:
    """Tell whether this computer lacks a backup with all that the key holds."""
    return Standing(session.status()).backed_up is False


def after_new_secret(session: Session, lacking: str = "no backup holds that yet") -> Path | None:
    """Back up in the session that has just made a secret, whose PIN and touch serve for this too.

    A computer that has the right to refresh needs neither. That job has done its work, so a
    failure here is only told.
    """
    try:
        with refusals.explained_by(session.ctap):
            state = session.qey_status()
            right = None if state.locked or state.fault else Right.held(session.identity, state)
            saved = by_right(session, right) if right else _with_pin_and_touch(session, state)
    except QeyError as error:
        remark = remark_of(error).after(f"Warning: {lacking}.")
        session.person.tell(remark._replace(remedy=remark.remedy or Remedy.BACK_UP))
        return None
    session.person.tell(f"A new backup is in {saved.file}")
    return saved.file
