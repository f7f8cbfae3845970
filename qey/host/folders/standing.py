"""Judges whether a key is backed up. That holds only if this computer has the file, whole.

The key says what its last backup lacks and which file that was, and the computer looks for it.
Every command, and the manager, takes its words about backups from here.
"""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from qey.host.folders.shelf import Listed, Shelf, covered_by, knows_of, last_of_each_key
from qey.shared.vendor.status import Status
from qey.shared.words import dated, listed, visible


class Standing:
    """Compares a key's state with the backups on this computer."""

    def __init__(self, state: Status, shelf: Shelf | None = None) -> None:
        self._state = state
        self.shelf = shelf or Shelf()
        self.file = state.noted and self.shelf.find(state.noted.ids, state.noted.file_name)

    @property
    def backed_up(self) -> bool | None:
        """Say whether a file here holds all that the key does, or None if the key cannot tell."""
        if (unsaved := self._state.unsaved) is None:
            return None
        return not unsaved.parts() and (self._state.empty or self.file is not None)

    @property
    def is_elsewhere(self) -> bool:
        """Say whether the key has made a backup that this computer does not have."""
        return self._state.noted is not None and self.file is None

    @property
    def is_partial(self) -> bool:
        """Say whether the last backup lacks what the key's damaged card has lost."""
        return bool(self.file and self.file.summary and self.file.summary.partial)

    @property
    def what_it_holds(self) -> str:
        """Say how much of the key is in a backup that lacks nothing."""
        is_damaged = self.is_partial or any(self._state.damage)
        return "all that its damaged card still has" if is_damaged else "all of it"

    @property
    def partial_source(self) -> Listed | None:
        """Find a partial backup that the key was filled from, if it has taken in no whole one.

        The key's own backups are whole from then on, and lack all that that one did.
        """
        others = (each for each in self._family if each.about.writer != self._state.writer)
        sources = [each for each in others if each.id in self._taken_in]
        given_up = self.shelf.places.dismissed
        if all(each.about.partial and each.id.hex() not in given_up for each in sources):
            return next(iter(sources), None)
        return None

    def uncopied(self, place: Path | None) -> list[Listed]:
        """List the backups of this key and its twins that one place, if it is there, lacks."""
        if place is None or not os.path.isdir(place):
            return []
        last = self.file and self.file.id
        there = [each for each in self._family if each.path.parent == place]
        whole = (each.id for each in there if each.id != last or self.shelf.is_whole(each))
        copied = covered_by(whole, self._family)
        return self.shelf.heads(each for each in self._family if each.id not in copied)

    @property
    def last_backup(self) -> str:
        """Describe the last backup, in words that follow "Last backup:"."""
        state, unsaved = self._state, self._state.unsaved
        if unsaved is None:
            return "not stated"
        if unsaved.superseded:
            return "none that is known to open with the present code or PIN"
        if unsaved.secrets:
            return "none that the key knows of"
        if state.empty and not unsaved.parts():
            return "nothing to save yet"
        said = [self.whereabouts] if self.is_elsewhere else []
        said += [f"lacks {listed(unsaved.parts())}"] if unsaved.parts() else []
        if self.is_partial or any(state.damage):
            damaged = "partial, since " * self.is_partial + "the card is damaged"
            said = [*(said or ["has all that can be read"]), damaged]
        return "; ".join(said) or "up to date"

    @property
    def whereabouts(self) -> str:
        """Say when and under which name a backup was made that is not here."""
        noted = self._state.noted
        assert noted is not None
        if not noted.ids:
            return "made by an earlier release, and not known to be on this computer"
        name = f" as {visible(noted.file_name)}" if noted.file_name else ""
        return f"made {dated(noted.created)}{name}, and not on this computer"

    # The key's twins, as far as their backups here tell

    @functools.cached_property
    def _family(self) -> list[Listed]:
        return self.shelf.of_twins(self._state.twins)

    @functools.cached_property
    def _last_of_each(self) -> list[Listed]:
        return last_of_each_key(self._family)

    @functools.cached_property
    def _taken_in(self) -> set[bytes]:
        return covered_by(self._state.noted.ids if self._state.noted else (), self._family)

    @functools.cached_property
    def twins(self) -> list[Listed]:
        """List the last backup of each twin that the owner has not given up."""
        state, given_up, own = self._state, self.shelf.places.dismissed, self._taken_in
        return [
            each
            for each in self._last_of_each
            if each.about.writer != state.writer
            and not (self._replaces(each) and each.id in own)
            and each.id.hex() not in given_up
        ]

    def _replaces(self, last: Listed) -> bool:
        """Tell whether this key was restored in place of the one that made a backup.

        That one has the same name, and has never taken in a backup of this key.
        """
        is_namesake = last.about.key_name == self._state.name
        return is_namesake and not knows_of(last, self._state.writer, self._family)

    def behind(self) -> list[Listed]:
        """List the twins that have not taken in what this key's last backup holds."""
        others = (each for each in self.twins if not self._replaces(each))
        return [each for each in others if self.file and lacks(each, self.file, self._family)]

    def with_another_code(self) -> list[Listed]:
        """List the twins whose last backup does not open with this key's recovery code."""
        own = self._state.code_name
        others = (each for each in self.twins if not self._replaces(each))
        return [each for each in others if own and each.code_name != own]

    @property
    def restores_with_more(self) -> bool:
        """Say whether a restore would join a backup that this key lacks, even a dismissed one."""
        own, code_name = self.file, self._state.code_name
        heads = self.shelf.heads(each for each in self._family if each.code_name == code_name)
        return any(own and lacks(own, each, self._family) for each in heads)

    def ahead(self) -> list[Listed]:
        """List the twins whose last backup this key is not known to have taken in."""
        return [each for each in self.twins if self.file and lacks(self.file, each, self._family)]

    @property
    def seals(self) -> bool | None:
        """Say whether what the key makes is sealed as its protection says, on its twins too."""
        return self._state.seals and self.weaker_twin is None

    @property
    def weaker_twin(self) -> str | None:
        """Say in a clause how a twin gives away what this key seals, if one does."""
        for summary in (each.about for each in self.weaker_twins):
            name = visible(summary.key_name)
            return f"its twin '{name}' has the weaker protection {summary.mode.name}"
        given_up = (each for each in self._last_of_each if self._is_weaker(each))
        unknown_to_key = (each.about.mode for each in given_up if self._may_have_the_secret(each))
        if mode := self._state.weaker_twin or next(unknown_to_key, None):
            return f"a twin has had its secrets under the weaker protection {mode.name}"
        return None

    @property
    def weaker_twins(self) -> list[Listed]:
        """List the last backups of the twins in use that have a weaker protection."""
        return [each for each in self.twins if self._is_weaker(each)]

    def _is_weaker(self, backup: Listed) -> bool:
        return bool(self._state.mode and self._state.mode.outranks(backup.about.mode))

    def _may_have_the_secret(self, twin: Listed) -> bool:
        """Tell whether a twin that this key has never heard from may have its present secret.

        The key has a fresh one if its protection has been weaker since the twin last took it in.
        """
        writer, family = self._state.writer, self._family
        if twin.id in self._taken_in:
            return False
        weaker = [it.id for it in family if it.about.writer == writer and self._is_weaker(it)]
        since = covered_by([twin.id], family) - covered_by(weaker, family)
        return not weaker or any(it.id in since and not self._is_weaker(it) for it in family)


def lacks(one: Listed, other: Listed, family: Sequence[Listed]) -> bool:
    """Tell whether the key that made one backup had yet to take in what another holds."""
    if not (one.summary and other.summary):
        return False
    known = covered_by([one.id], family)
    digests = {each.about.digest for each in family if each.id in known}
    return other.id not in known and other.summary.digest not in digests
