"""Makes a key the twin of another, from that one's backups, and keeps it in step."""

import contextlib
import itertools
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from qey.host.backup import opened, saving, wording
from qey.host.backup.finding import Finder
from qey.host.backup.restoring import ALTERED, Choices, Restore
from qey.host.client import refusals
from qey.host.client.failures import Failure, NoKey, Remark, Remedy, remark_of
from qey.host.client.person import Person
from qey.host.client.pin import ERR
from qey.host.client.session import Session
from qey.host.folders import places
from qey.host.folders.shelf import File, Shelf, covered_by, families, last_of_each_key, likely_last
from qey.host.folders.standing import Standing
from qey.shared import envelope
from qey.shared.changes import Cautions, Change, Changes, Effect
from qey.shared.limits import MOST_COVERED
from qey.shared.recovery_code import RecoveryCode
from qey.shared.summary import Summary
from qey.shared.vendor import table
from qey.shared.vendor.messages import (
    Bytes,
    CarryOutUpdate,
    Nothing,
    Plan,
    PlanUpdate,
    PlanWithCode,
)
from qey.shared.vendor.status import Status
from qey.shared.wire import Refused
from qey.shared.words import dated, visible

_REFUSALS: refusals.Meanings = {
    **ALTERED,
    Refused.NO_TWIN: "This key has secrets of its own, and is no twin of the one that made the "
    "backup; nothing was changed. Only an empty key can become a spare.",
    Refused.WEAKER: Remark(
        "This key's protection is weaker than its twin's.", Remedy.ALLOW_WEAKER_SPARE
    ),
    Refused.NO_DEVICE_KEY: Remark(
        "Its twin has a device key, and this key has none.", Remedy.ALLOW_NO_DEVICE_KEY
    ),
    Refused.OTHER_RECOVERY_CODE: Remark(
        "This key does not have that backup's recovery code, and takes none from a computer. If "
        "the two keys are twins, give the newer code to the one that lacks it, by its card or its "
        "screen, which loses nothing. Then make a new backup, and try again.",
        Remedy.GIVE_EXISTING_CODE,
    ),
    Refused.UNPROVEN: "The backup has no secret that this key's PIN has always sealed, so a copy "
    "of a card could have forged it; nothing was changed, and both keys go on working. If it is "
    f"your own main key's, {wording.MAKE_IT_AGAIN}",
    Refused.NOT_PAIRED: "This key cannot open that backup without the recovery code.",
    ERR.KEY_STORE_FULL: "This key has no room for all that the backup holds, and took none.",
    ERR.INVALID_PARAMETER: "A later Qey made that backup; upgrade this key.",
    ERR.INVALID_SEQ: "The key was locked or changed meanwhile; nothing was updated, so try again.",
}
_LACKING = "this computer has no backup of this key as it is now"
# As when its card was damaged, or it was unplugged before it had noted a backup.
_ONLY_ITS_OWN = "This key made that backup itself. To update a twin of it, plug that one in."


class Twinned(NamedTuple):
    name: str  # of the key that was plugged in
    source: Summary | None  # None if no backup here had anything for it
    changes: Changes | None  # None if it has only now become a spare
    cautions: Cautions = Cautions()
    others: Sequence[str | Remark] = ()  # what is to be said of its twins
    lost: Sequence[Change] = ()  # what a new spare lacks of the main key's, as on another twin

    def __str__(self) -> str:
        key = f"'{visible(self.name)}'"
        if self.source is None:
            return f"{key} has taken in every backup on this computer already."
        if self.changes is None:
            held = opened.with_secrets(self.source.held)
            return f"This key is a spare now, named {key}, with {held}."
        source = f"'{visible(self.source.key_name)}' of {dated(self.source.created)}"
        changed = self.changes.number(Effect.CHANGED) + self.changes.number(Effect.WEAKENED)
        return (
            f"{key} has taken in the backup of {source}: {self.changes.added.total:,} added, "
            f"{changed:,} changed and {self.changes.number(Effect.DELETED):,} deleted."
        )

    def remarks(self) -> list[str | Remark]:
        named = self.changes.named if self.changes else self.lost
        return [*wording.of_changes(named), *wording.for_a_twin(self.cautions), *self.others]


class Spare:
    """Makes an empty key a spare, by a restore, or updates one. An update needs no code.

    Either ends with a backup of the key, by which this computer knows how it stands.
    """

    def __init__(
        self, named: Sequence[File], choices: Choices, person: Person, shelf: Shelf | None = None
    ) -> None:
        self._finder = Finder(person, shelf)
        self._restore = Restore(named, choices, person, self._finder.shelf)
        self._restore.require_fit_for_a_key()
        self._named = named
        self._choices = choices
        self._person = person
        self._has_more = False  # than one request takes
        self._code: RecoveryCode | None = None

    def bring_up_to_date(self, session: Session) -> Twinned:
        state = session.working_qey()
        if state.empty:
            restored = self._restore.to_key(session, spare_name=self._free_name)
            assert restored.summary is not None
            done = Twinned("", restored.summary, None, restored.cautions, lost=restored.lost)
        elif self._choices.protect and state.mode and self._choices.protect != state.mode.name:
            only = "Only an empty key gets its protection this way."
            raise Failure(only, Remedy.PROTECT, (self._choices.protect,))
        else:
            with refusals.meaning(_REFUSALS):
                done = self._update(session, state)
        before = Standing(state)
        if done.source or before.ahead():  # a twin seems ahead if an update's backup was cut off
            if before.partial_source:
                saving.shelve(self._named, self._person)
            saving.after_new_secret(session, _LACKING)
        state = session.qey_status()
        behind = wording.of_twins_behind(Standing(state))
        more = Remark("This computer has more backups than one update takes.", Remedy.UPDATE)
        others = [*done.others, *behind, *[more] * self._has_more]
        return done._replace(name=state.name or "", others=others)

    def _free_name(self, summary: Summary | None) -> str:
        """Name a new spare as none of its twins is named, unless it replaces one."""
        family = self._finder.shelf.of_twins(summary.twins) if summary else []
        summaries = [summary, *(each.summary for each in family)]
        taken = {each.key_name for each in summaries if each}
        names = itertools.chain(["spare"], (f"spare {number}" for number in itertools.count(2)))
        for name in names:
            question = f"This computer knows a twin named '{name}'. Does this key replace it?"
            if name not in taken or self._person.offer(question):
                break
        return name

    def _update(self, session: Session, state: Status) -> Twinned:
        """Plan with the files that bring something, and again without any that the key refuses."""
        refused: dict[bytes, tuple[int, Path]] = {}  # by the file's id
        while files := [*self._named] or self._files(session, state, refused):
            plan = self._plan(session, files, state)
            if not plan.refused:
                for remark in self._refusals(refused):
                    self._person.tell(remark.after("Warning: a backup was left out."))
                done = self._carry_out(session, plan.changes)
                is_own = all(it.summary and it.summary.writer == state.writer for it in files)
                return done._replace(others=[_ONLY_ITS_OWN] * is_own)
            refused |= {files[n].id: (status, files[n].path) for n, status in plan.refused.items()}
            if self._named:
                raise Failure(*remark_of(_REFUSALS[min(plan.refused.values())]))
        for remark in self._refusals(refused):
            raise Failure(*remark)
        if not self._knows_a_twin(state):
            shelf, tag = self._finder.shelf, state.writer[:3].hex()
            if shelf.of_twins(state.twins) or any(it.old_writer == tag for it in shelf.older()):
                raise Failure("This is the key that made the backups here; plug in its spare.")
            raise Failure(*remark_of(_REFUSALS[Refused.NO_TWIN]))
        return Twinned("", None, None)

    def _refusals(self, refused: dict[bytes, tuple[int, Path]]) -> list[Remark]:
        """Give each reason once. An older file of some other key is no trouble."""
        paths = dict(reversed(refused.values()))
        paths.pop(Refused.NO_TWIN, None)
        return [remark_of(_REFUSALS[status]).after(f"{path}:") for status, path in paths.items()]

    def _knows_a_twin(self, state: Status) -> bool:
        """Tell whether another key has made a backup here, or this one has taken in an older."""
        return self._has_newer_of_a_twin(state) or bool(
            state.brought_up_to and self._finder.shelf.older(state.code_name)
        )

    def _has_newer_of_a_twin(self, state: Status) -> bool:
        family = self._finder.shelf.of_twins(state.twins)
        return any(each.about.writer != state.writer for each in family)

    def _files(self, session: Session, state: Status, refused: Collection[bytes]) -> list[File]:
        """Choose the backups of the key's twins that it has not taken in yet."""
        finder, shelf = self._finder, self._finder.shelf
        family = shelf.of_twins(state.twins)
        known = covered_by(session.call(table.GET_COVERED, Nothing()).ids, family) | {*refused}
        heads = shelf.heads(each for each in family if each.id not in known)
        files = finder.load(heads[:MOST_COVERED])
        if not self._has_newer_of_a_twin(state):  # which may still run an earlier release
            older = shelf.older(state.code_name) or shelf.older() * (not family)
            of_others = [each for each in older if each.old_writer != state.writer[:3].hex()]
            files += [it for it in finder.load(likely_last(of_others)) if it.id not in known]
        finder.tell_troubles()
        sizes = itertools.accumulate(len(each.data) for each in files)
        fitting = files[: sum(size <= envelope.MAX_BACKUP_SIZE for size in sizes)]
        self._has_more = len(fitting) < len(files) or len(heads) > MOST_COVERED
        return fitting

    def _plan(self, session: Session, files: list[File], state: Status) -> Plan:
        """Have the key plan an update, with the recovery code if a file needs that."""
        code_name, has_screen = state.code_name, state.has_screen
        if others := [n for n, it in enumerate(files) if envelope.code_name(it.data) != code_name]:
            return Plan(Changes(), dict.fromkeys(others, Refused.OTHER_RECOVERY_CODE))
        request = PlanUpdate([each.data for each in files], self._choices.consent)
        heads = (Bytes(each.data[: envelope.HEAD_SIZE]) for each in files)
        unpaired = [
            n for n, head in enumerate(heads) if not session.call(table.IS_PAIRED, head).yes
        ]
        if not unpaired:
            return session.call(table.PLAN_UPDATE, request)
        if self._code is None:
            if len(unpaired) < len(files) and not self._person.can_answer_again:
                return Plan(Changes(), dict.fromkeys(unpaired, Refused.NOT_PAIRED))
            self._person.tell(
                "This key is not paired with that backup, as after a stronger protection. The "
                "recovery code pairs them again."
            )
            enter = "Enter the recovery code on the key."
            if has_screen and (plan := session.on_the_screen(table.PLAN_ON_KEY, request, enter)):
                return plan
            self._code = opened.ask_code(files[0].data, self._person)
            if self._code.recipient().name != code_name:
                raise Failure(f"{files[0].path} was made for another recovery code.")
        return session.call(table.PLAN_WITH_CODE, PlanWithCode(request, self._code))

    def _carry_out(self, session: Session, planned: Changes) -> Twinned:
        losses = [each for each in planned.named if each.takes_away]
        kept = wording.ask_what_to_keep(self._person, losses)
        done = session.call(table.CARRY_OUT_UPDATE, lambda: CarryOutUpdate(kept, int(time.time())))
        return Twinned("", done.summary, done.changes, done.cautions)


def forget(name: str, plugged_in: Callable[[], Status]) -> None:
    """Stop reporting on a twin of this name, as when it is lost. No backup is deleted.

    If unrelated keys have that name, the one that is meant is a twin of the key ``plugged_in``.
    """
    groups = families(Shelf().files)
    found = [each for family in groups for each in last_of_each_key(family)]
    found += [each for family in groups for each in family if each.about.partial]
    if not (lasts := [each for each in found if each.about.key_name == name]):
        raise Failure(f"No backup on this computer is of a key named '{visible(name)}'.")
    if len({each.about.twins for each in lasts}) > 1:
        twins = b""
        with contextlib.suppress(NoKey):
            twins = plugged_in().twins
        if not (lasts := [each for each in lasts if each.about.twins == twins]):
            raise Failure(
                f"Several unrelated keys are named '{visible(name)}'; plug in a twin of the one "
                "that you mean."
            )
    for each in lasts:
        places.dismiss(each.id)
