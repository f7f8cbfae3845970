"""Keeps a key's backup up to date, on a computer that has earned the right by an earlier one.

The commands, the SSH agent and the manager come here once they have given their answer. A refresh
asks for no PIN and no touch, raises nothing, and tells the owner only of trouble.

A ``patient`` caller has only used the key. Each HOTP code and OpenPGP signature moves a counter,
which makes a backup due, so such a caller saves mere changes once a day, and a new secret at once.
"""

import contextlib
import threading
import time

from fido2.ctap import CtapError

from qey.errors import QeyError
from qey.host.backup import saving
from qey.host.client import refusals
from qey.host.client.failures import Cancelled, KeyLost, Remark, Remedy, remark_of
from qey.host.client.person import Person
from qey.host.client.pin import ERR
from qey.host.client.session import Session
from qey.host.folders.rights import Right
from qey.host.folders.standing import Standing
from qey.shared.vendor.status import Status

CHANGES_WAIT = 24 * 3600  # seconds
PAUSE_AFTER_FAILURE = 600
MOST_FOR_A_SCRIPT = 128_000  # bytes of backup, which USB carries in about two seconds

_MOST_BUSY_ANSWERS = 2
_LOCKED_OR_DISPLACED = (ERR.PUAT_REQUIRED, ERR.INVALID_SEQ)


class _Unattended(Person):
    """Answers nothing, waits for no other program, and keeps what it is told."""

    def __init__(self, gone: threading.Event | None) -> None:
        super().__init__(gone)
        self.told: list[Remark] = []

    def tell(self, said: str | Remark) -> None:
        self.told.append(remark_of(said))

    def on_busy(self) -> None:
        self._busy_answers += 1
        if self._busy_answers > _MOST_BUSY_ANSWERS:
            raise Cancelled


def after_job(
    seen: dict[bytes, Status | None],
    udp_port: int | None,
    *,
    patient: bool = False,
    keeps_script_waiting: bool = False,
    give_way: threading.Event | None = None,
) -> Remark | None:
    """Refresh the backups of the keys that a job has ``seen``. Return any trouble, for one line.

    A patient caller's last reading is believed, so the key is asked nothing unless a backup is due.
    """
    person = _Unattended(give_way)
    person.seen = seen  # so the caller learns the state after the refresh
    for identity, state in [*seen.items()]:
        if state:
            saving.catch_up(state)
        if Right.read(identity) is None:
            continue
        if patient and state and not _due(identity, state, patient=True):
            continue
        if keeps_script_waiting and state and _is_large(state):
            person.tell(Remark("A backup is due, and would take a while.", Remedy.BACK_UP))
            continue
        with contextlib.suppress(QeyError), Session(udp_port, person, identity=identity) as session:
            fresh_status(session, patient=patient)
    return person.told[0] if person.told else None


def fresh_status(session: Session, *, patient: bool = False) -> Status:
    """Read a Qey's state, after refreshing its backup if that is due and this computer may."""
    state = session.qey_status()
    saving.catch_up(state)
    right = None if state.locked else _due(session.identity, state, patient=patient)
    if right is None:
        return state
    try:
        return _refresh(session, right, state) or state
    except (QeyError, OSError) as error:
        trouble = remark_of(error).after("Warning: the backup was not refreshed.")
        session.person.tell(trouble._replace(remedy=trouble.remedy or Remedy.BACK_UP))
        return state


def _due(identity: bytes | None, state: Status, *, patient: bool) -> Right | None:
    """Give this computer's right, if it has one and a refresh would now be worth its file."""
    right = None if state.fault else Right.held(identity, state)
    if right is None or _is_within(PAUSE_AFTER_FAILURE, right.failed_at):
        return None
    standing = Standing(state)
    if standing.backed_up is not False or _lacking(state, standing) == right.left_lacking:
        return None
    if patient and state.noted and state.unsaved and _is_within(CHANGES_WAIT, state.noted.created):
        otherwise = state._replace(unsaved=state.unsaved._replace(changes=False))
        if _lacking(otherwise, standing) in ("", right.left_lacking):
            return None
    return right


def _refresh(session: Session, right: Right, before: Status) -> Status | None:
    """Save a backup, and note how that went, so that no trouble is repeated at every use.

    Return the key's new state, or None if the refresh was interrupted.
    """
    right._replace(failed_at=int(time.time())).save()  # now, since the disk may be full later
    try:
        with refusals.explained():
            try:
                saved = saving.by_right(session, right)
            except CtapError as error:
                if error.code in _LOCKED_OR_DISPLACED:
                    raise Cancelled from None
                raise
            state = session.qey_status()
    except (Cancelled, KeyLost):
        right.save()  # it was only interrupted, so the next use tries again
        return None
    if any(saved.damage):
        partial = "Warning: the new backup is partial, since the key's card is damaged."
        session.person.tell(Remark(partial, Remedy.CHECK_KEY))
    is_stuck = any(saved.damage) or state.noted == before.noted  # another would be no better
    left = _lacking(state, Standing(state)) if is_stuck else ""
    right._replace(failed_at=0, left_lacking=left).save()
    return state


def _lacking(state: Status, standing: Standing) -> str:
    """Describe why a backup is due, and since which one, for comparing. It is empty if none is."""
    parts = [*(state.unsaved.parts() if state.unsaved else ()), *["a file"] * (not standing.file)]
    since = [each.hex() for each in state.noted.ids[:1]] if state.noted else []
    return ", ".join(since + parts) if parts else ""


def _is_within(seconds: int, since: int) -> bool:
    return 0 <= time.time() - since < seconds  # a clock that was wrong must not stop refreshes


def _is_large(state: Status) -> bool:
    """Judge by the key's latest backup here whether the next would take long."""
    files = Standing(state).shelf.of_twins(state.twins)
    with contextlib.suppress(OSError, ValueError):
        latest = max(files, key=lambda each: each.about.created)
        return latest.path.stat().st_size > MOST_FOR_A_SCRIPT
    return False
