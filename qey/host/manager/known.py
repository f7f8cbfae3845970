"""Lists the backups on this computer and the keys that made them, for the Backup view."""

import contextlib

from qey.host.folders import places
from qey.host.folders.shelf import Listed, Shelf, families, last_of_each_key
from qey.host.folders.standing import Standing
from qey.host.manager import lists
from qey.host.web import Json
from qey.shared.vendor.status import Status
from qey.shared.words import dated, visible

MOST_KEYS, MOST_BACKUPS = 20, 10  # only these are read in full


def whereabouts(shelf: Shelf) -> Json:
    """Say where backups go. The stamp changes with any of the files."""
    written = []
    for each in shelf.files:
        with contextlib.suppress(OSError):
            written.append(each.path.stat().st_mtime_ns)
    return {
        "folder": visible(str(places.location())),
        "second": shelf.places.second and visible(str(shelf.places.second)),
        "second_is_absent": bool(shelf.absence),
        "any": any(each.code_name for each in shelf.files),
        "stamp": lists.digest(shelf.files, written, shelf.places, shelf.troubles),
    }


def listing(state: Status) -> Json:
    """List the keys, that of ``state`` and its twins first, and the latest backups."""
    shelf = (standing := Standing(state)).shelf
    groups = sorted(families(shelf.files), key=lambda it: it[0].about.twins != state.twins)
    lasts = [each for family in groups for each in last_of_each_key(family)]
    copies: dict[object, list[Listed]] = {}
    for each in shelf.files:
        copies.setdefault(each.id or each.path.name, []).append(each)
    latest = sorted(copies.values(), key=lambda same: _age(same[0]), reverse=True)
    twins, behind = ({each.id for each in it} for it in (standing.twins, standing.behind()))

    def key(last: Listed) -> Json:
        is_this = not state.empty and last.about.writer == state.writer
        marks = {
            "this key": is_this,
            "its twin": last.id in twins,
            "another key": bool(state.mode) and not state.empty and last.about.twins != state.twins,
            "behind": last.id in behind,
            "dismissed": not is_this and last.id.hex() in shelf.places.dismissed,
        }
        row = _backup(copies[last.id], shelf)
        return row | {"marks": [it for it, holds in marks.items() if holds] + row["marks"]}

    return {
        "keys": [key(each) for each in lasts[:MOST_KEYS]],
        "more_keys": len(lasts[MOST_KEYS:]),
        "backups": [_backup(each, shelf) for each in latest[:MOST_BACKUPS]],
        "more_backups": len(latest[MOST_BACKUPS:]),
    }


def _age(file: Listed) -> tuple[int, str]:
    return file.summary.created if file.summary else 0, file.path.name


def _backup(copies: list[Listed], shelf: Shelf) -> Json:
    """Describe one backup, which may be in both places."""
    file = visible(copies[0].path.name)
    if (summary := copies[0].summary) is None:
        kind = "Of another release" if copies[0].code_name else "A rescue, with a passphrase"
        return {"id": file, "name": kind, "file": file, "marks": []}
    whole = [each for each in copies if shelf.is_whole(each)]
    marks = {"partial": summary.partial, "damaged": not whole, "two copies": len(whole) > 1}
    return {
        "id": copies[0].id.hex(),
        "name": summary.key_name,
        "made": dated(summary.created),
        "held": str(summary.held),
        "file": file,
        "marks": [mark for mark, holds in marks.items() if holds],
    }
