"""Checks backups without restoring them, and compares them with the key that is plugged in."""

from collections.abc import Sequence

from qey.host.backup.restoring import UNJOINED
from qey.host.client import refusals
from qey.host.client.failures import Failure
from qey.host.client.session import Session
from qey.host.folders.shelf import File, Shelf, covered_by
from qey.host.folders.standing import Standing
from qey.shared import envelope
from qey.shared.summary import Summary
from qey.shared.vendor import table
from qey.shared.vendor.messages import Files
from qey.shared.vendor.status import Status
from qey.shared.words import listed, visible

PARTIAL = "It is PARTIAL: the card was damaged, and not all of it could be read."
ANOTHER_CODE = "The key that is plugged in has another recovery code than that one."
HOLDS_ALL = "It holds all"


def takes_code_on_key(state: Status) -> bool:
    return state.has_screen and not state.fault


def check_on_key(session: Session, files: Sequence[File]) -> Summary | None:
    """Have a key with a screen open backups. Return None if its owner chooses the computer."""
    with refusals.meaning(UNJOINED):
        request, enter = Files([each.data for each in files]), "Enter the recovery code on the key."
        checked = session.on_the_screen(table.CHECK_ON_KEY, request, enter)
    return checked and checked.summary


def require_code_of_a_key(files: Sequence[File], states: Sequence[Status]) -> None:
    """Fail a check whose code is of no key that is plugged in: it has not proved their paper."""
    if is_for_another_code(files, states):
        raise Failure(ANOTHER_CODE)


def is_for_another_code(files: Sequence[File], states: Sequence[Status]) -> bool:
    names = {each.code_name for each in states if each.code_name and not each.empty}
    return bool(names) and envelope.code_name(files[0].data) not in names


def compared(summary: Summary, files: Sequence[File], state: Status) -> str | None:
    """Say whether backups that have opened are this key's, and hold all that it does."""
    if state.empty or state.unsaved is None:
        return None
    key = f"the key that is plugged in, '{visible(state.name or '')}'"
    if summary.twins != state.twins:
        return f"It is NOT a backup of {key}."
    shelf, noted = Shelf(), state.noted
    ids = [*(each.id for each in files), *summary.covers]
    if not (noted and covered_by(ids, shelf.of_twins(state.twins)) & {*noted.ids}):
        standing = Standing(state, shelf)
        last = f" Its last backup was {standing.whereabouts}." if standing.is_elsewhere else ""
        return f"It is of {key}, or of a twin, but may lack some of what that holds.{last}"
    if lacking := state.unsaved.parts():
        return f"It is of {key}, and lacks {listed(lacking)}."
    is_damaged = summary.partial or any(state.damage)
    held = f"{HOLDS_ALL} {'that can still be read ' * is_damaged}of {key}."
    has_a_twins = any(each.summary and each.summary.writer != state.writer for each in files)
    if has_a_twins and Standing(state, shelf).restores_with_more:
        return f"{held} A restore also takes in what a twin has changed or deleted since."
    return held
