"""Finds on this computer all the backups of the key that the owner means, and joins them.

The recovery code says which key that is. A file's name or date counts only where it has no summary:
for a passphrase backup, and for one of an earlier release.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from qey.errors import QeyError, Slip
from qey.host.backup.opened import Opened
from qey.host.client import entries
from qey.host.client.failures import Failure, Remedy
from qey.host.client.person import Person
from qey.host.folders import places
from qey.host.folders.shelf import (
    File,
    Listed,
    Shelf,
    covered_by,
    families,
    last_of_each_key,
    likely_last,
)
from qey.shared.recovery_code import RecoveryCode
from qey.shared.summary import Summary
from qey.shared.vendor.messages import MOST_FILES
from qey.shared.words import dated, listed, visible
from qey.storage.backups import archive
from qey.storage.backups.backup import Backup, join, may_join

T = TypeVar("T")


class _Open(NamedTuple):
    file: File
    backup: Backup


class Finder:
    """Chooses from the shelf. It says what it leaves out, and asks only between different keys."""

    def __init__(self, person: Person, shelf: Shelf | None = None) -> None:
        self.shelf = shelf or Shelf()
        self._person = person
        self._told = 0

    def tell_troubles(self) -> None:
        for trouble in self.shelf.troubles[self._told :]:
            self._person.tell(f"Warning: {trouble}")
        self._told = len(self.shelf.troubles)

    def require_any(self) -> None:
        if not any(each.code_name for each in self.shelf.files):
            self.tell_troubles()
            kind = "backup for a recovery code" if self.shelf.files else "backup"
            raise Failure(f"There is no {kind} in {self.where}.", Remedy.CHOOSE_BACKUP)

    @property
    def where(self) -> str:
        folders = places.location(), self.shelf.places.second, *self.shelf.also
        return " or ".join(str(each) for each in folders if each)

    def rescue(self) -> File | None:
        """Find a rescue's passphrase backup, if its dated name is the last in the folders.

        It cannot be joined with the others, so an owner who has both kinds is asked.
        """
        dated_files = (each for each in self.shelf.files if each.path.name.startswith("qey-"))
        last = max(dated_files, key=lambda each: each.path.name, default=None)
        if last is None or last.code_name:
            return None
        options = [f"{last.path}, with its passphrase", "All those that a recovery code opens"]
        has_others = any(each.code_name for each in self.shelf.files)
        if has_others and self._person.choose("Which backups are meant?", options):
            return None
        return self.shelf.load(last)

    # With the code on this computer

    def ask_code(self) -> RecoveryCode:
        self.require_any()
        names = {each.code_name for each in self.shelf.files}

        def ask() -> RecoveryCode:
            recovery_code = entries.ask_recovery_code(self._person)
            if recovery_code.recipient().name not in names:
                raise Slip(f"No backup in {self.where} was made for that recovery code.")
            return recovery_code

        return entries.patiently(self._person, ask)

    def open_all(self, recovery_code: RecoveryCode) -> Opened:
        """Open and join all that this computer has for the key with this recovery code."""
        name = recovery_code.recipient().name
        files = [each for each in self.shelf.files if each.code_name == name]
        newer = [it for family in families(files) for it in self._heads(family, recovery_code)]
        older = self.shelf.older(name)
        known = {each.backup.summary.twins for each in newer}
        in_doubt = self._opened(likely_last(older), recovery_code)
        if any(each.backup.summary.twins not in known for each in in_doubt):
            of_any_key = self._opened(older, recovery_code)
            newer += sorted(
                (it for it in of_any_key if it.backup.summary.twins not in known),
                key=lambda it: it.backup.serials or (),
                reverse=True,
            )
        self.tell_troubles()
        if not newer:
            raise Failure(f"No backup in {self.where} for that recovery code is whole.")
        keys = _distinct([_joined(each, recovery_code) for each in _by_key(newer)])
        options = [(_option(each.backup.summary, each.files), each) for each in keys]
        chosen = self._the_one([*options, *_unproven_twins(keys)])
        if chosen.backup.summary.twins in known:
            chosen = self._with_older(chosen, in_doubt)
        self._tell_of_other_codes(chosen.backup.summary.twins, name)
        for each in (it for it in self.shelf.files if it.code_name is None):
            self._person.tell(f"{each.path} needs a passphrase, so it was left out.")
        return chosen

    def _heads(self, family: list[Listed], recovery_code: RecoveryCode) -> list[_Open]:
        """Open the heads of one key and its twins. Only a file that opens hides those it covers."""
        unproven: list[_Open] = []
        while True:
            wanted = self._worth_joining(family)
            opened = self._opened(wanted, recovery_code)
            good = [each for each in opened if may_join(opened[0].backup, each.backup)]
            if len(good) == len(wanted):
                return good + unproven
            left_out = {each.id for each in wanted} - {each.backup.ids[0] for each in good}
            unproven += [each for each in opened if each.backup.ids[0] in left_out]
            family = [each for each in family if each.id not in left_out]

    def _worth_joining(self, family: Sequence[Listed]) -> list[Listed]:
        """List the last backup of each key, which says how that is protected, and the heads.

        A restore takes its name and its slots from the first.
        """
        lasts = last_of_each_key([each for each in family if self.shelf.is_whole(each)])
        in_use = [each for each in lasts if each.id.hex() not in self.shelf.places.dismissed]
        return [*{each.id: each for each in (*in_use, *self.shelf.heads(family))}.values()]

    def _opened(self, files: Iterable[Listed], recovery_code: RecoveryCode) -> list[_Open]:
        opened = []
        for file in filter(None, map(self.shelf.load, files)):
            try:
                opened.append(_Open(file, archive.open_backup(file.data, recovery_code, file.path)))
            except QeyError as error:
                if (trouble := f"{error} It was left out.") not in self.shelf.troubles:
                    self.shelf.troubles.append(trouble)
        return opened

    def _with_older(self, chosen: Opened, older: list[_Open]) -> Opened:
        """Offer the backups of an earlier release that hold more. A card could have forged one."""
        for file, backup in older:
            is_twins = backup.history.ring.began_as(chosen.backup.history.ring)
            if is_twins and (more := backup.beyond(chosen.backup)):
                said = f"{file.path}, of an earlier release, also holds {listed(more)}."
                if self._person.offer(f"{said} If you made it yourself, take that too?"):
                    files = [*chosen.files, file]
                    chosen = Opened(join([chosen.backup, backup]), chosen.code, files)
                else:
                    self._person.tell(f"{said} It was left out; to use it, name it with the rest.")
        return chosen

    def _tell_of_other_codes(self, twins: bytes, code_name: bytes) -> None:
        family = self.shelf.of_twins(twins)
        known = covered_by((each.id for each in family if each.code_name == code_name), family)
        digests = {each.about.digest for each in family if each.id in known}
        for each in self.shelf.heads(it for it in family if it.id not in known):
            if each.about.digest not in digests:
                self._person.tell(
                    f"Warning: {each.path} is of this key too and may hold more, but it needs "
                    "another recovery code."
                )

    # For a key that takes the code on its own screen

    def unopened(self) -> list[File]:
        """Choose one key's files by their summaries alone."""
        self.require_any()
        groups = []
        for family in families(self.shelf.files):
            for name in dict.fromkeys(each.code_name for each in self.shelf.heads(family)):
                groups.append(self._worth_joining([it for it in family if it.code_name == name]))
        codes = dict.fromkeys(each.code_name for each in self.shelf.older())
        groups = groups or [likely_last(self.shelf.older(name)) for name in codes]
        loaded = [files for each in groups if (files := self.load(each))]
        self.tell_troubles()
        if not loaded:
            raise Failure(f"No backup in {self.where} is whole.")
        return self._the_one([(_option(files[0].summary, files), files) for files in loaded])

    def load(self, files: Sequence[Listed]) -> list[File]:
        if len(files) > MOST_FILES:
            raise Failure(
                f"A key takes up to {MOST_FILES} backups at once, and {self.where} has "
                f"{len(files):,} of which none holds all that another does.",
                Remedy.CHOOSE_BACKUP,
            )
        return list(filter(None, map(self.shelf.load, files)))

    def _the_one(self, keys: Sequence[tuple[str, T]]) -> T:
        """Have the owner choose, if there are backups of several keys."""
        if len(keys) == 1:
            return keys[0][1]
        options = [option for option, _ in keys]
        chosen = self._person.choose("There are backups of several keys. Which is meant?", options)
        if chosen is None:
            lines = "".join(f"\n  {each}" for each in options)
            raise Failure(f"There are backups of several keys; name the files of one:{lines}")
        return keys[chosen][1]


def described(summary: Summary) -> str:
    partial = ", partial" * summary.partial
    return f"'{visible(summary.key_name)}', {dated(summary.created)}, with {summary.held}{partial}"


def _option(summary: Summary | None, files: Sequence[File]) -> str:
    """Describe a key with all its files, since an owner who names only one may lose the rest."""
    paths = listed([str(each.path) for each in files])
    return f"{described(summary)}: {paths}" if summary else paths


def _unproven_twins(keys: Sequence[Opened]) -> Iterator[tuple[str, Opened]]:
    """Offer to join keys that began as one, and share no proof. Only the owner can vouch."""
    for twins in dict.fromkeys(each.backup.summary.twins for each in keys):
        if len(same := [each for each in keys if each.backup.summary.twins == twins]) > 1:
            files = [file for each in same for file in each.files]
            both = Opened(join([each.backup for each in same]), same[0].code, files)
            yield f"These twins together, if you made each backup: {_option(None, files)}", both


def _by_key(opened: list[_Open]) -> list[list[_Open]]:
    """Sort backups into those that are known to come from one key and its twins."""
    keys: list[list[_Open]] = []
    for each in opened:
        if same := next((it for it in keys if may_join(it[0].backup, each.backup)), None):
            same.append(each)
        else:
            keys.append([each])
    return keys


def _joined(opened: list[_Open], recovery_code: RecoveryCode) -> Opened:
    return Opened(join([it.backup for it in opened]), recovery_code, [it.file for it in opened])


def _distinct(keys: list[Opened]) -> list[Opened]:
    """Drop what another holds all of, as a key's backups do one from before its first PIN."""

    def is_within(one: Opened, other: Opened) -> bool:
        return one is not other and not one.backup.beyond(other.backup)

    return [each for each in keys if not any(is_within(each, other) for other in keys)] or keys[:1]
