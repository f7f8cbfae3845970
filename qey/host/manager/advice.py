"""Turns the findings of ``qey doctor`` into Home's list of what to do, each with its button."""

from collections.abc import Iterator
from typing import NamedTuple

from qey.host.client.failures import Remedy
from qey.host.client.session import Session
from qey.host.doctor import usb
from qey.host.doctor.finding import Finding
from qey.host.folders.standing import Standing
from qey.host.manager.wording import for_the_page
from qey.host.web import Json
from qey.shared.limits import FIRST_KEY_NAME
from qey.shared.vendor.status import Status
from qey.shared.words import listed

_LEVELS = ("danger", "due", "note")
_TITLES = {  # of a fault that has none of its own, by its part
    "backup": "The key cannot be backed up",
    "key": "This key is out of order",
    "smart card": "The smart card needs one more step",
    "store": "The key's card has a fault",
    "tpm": "The TPM has a fault",
}
_BUTTONS = {  # the action of the page that does what a remedy says
    Remedy.BACK_UP: "backup",
    Remedy.CHANGE_PIN: "change_pin",
    Remedy.PROTECT_TWIN: "protect_twin",
    Remedy.RESET_PIN: "reset_pin",
    Remedy.SET_PIN: "set_pin",
    Remedy.UNLOCK: "unlock",
    Remedy.UPDATE: "update",
}
_OF_FILES = {  # the same for the warnings about this computer's files
    Remedy.CHOOSE_SECOND_PLACE: "second_place",
    Remedy.MEND_FILE: None,
    Remedy.NAME_SECOND_PLACE: "second_place",
}


class Advice(NamedTuple):
    level: str  # one of _LEVELS; only a note leaves the key safe
    title: str
    text: str
    action: str | None = "check"  # what no button mends, the owner mends and checks again
    unsealed: str | None = None  # in place of an action: the kind whose unsealed ones to show
    dismiss: str | None = None  # the id of its backup or its warning, if it can be dismissed


def gather(session: Session) -> list[Json]:
    """List what the owner should do, the most pressing first. This reads the whole store."""
    advice = sorted(_advice(session), key=_urgency)
    return [each._asdict() for each in advice]


def _urgency(advice: Advice) -> tuple[int, bool]:
    """Put what is not sealed last of its level, since that takes days and a backup does not."""
    return _LEVELS.index(advice.level), advice.unsealed is not None


def _advice(session: Session) -> Iterator[Advice]:
    state = session.qey_status()
    if state.empty and not state.fault:
        return
    problems = [each for each in usb.findings(session) if each.is_problem]
    if any(each.part in ("key", "pin", "tpm") and not each.ok for each in problems):
        problems = [each for each in problems if each.part != "backup"]  # which follows from that
    yield from (_from_finding(each, state) for each in problems)
    if state.fault:
        return
    if state.locked and all(each.ok and each.said.remedy is not Remedy.UNLOCK for each in problems):
        yield Advice("note", "The key is locked", "What is sealed opens with the PIN.", "unlock")
    if state.smart_card != state.has_smart_card:
        yield Advice("note", _TITLES["smart card"], "Unplug the key and plug it in again.", None)


def _from_finding(finding: Finding, state: Status) -> Advice:
    said = finding.said
    title = finding.title or _TITLES.get(finding.part, "The key has a fault")
    level = "due" if finding.ok and said.remedy is not Remedy.SET_PIN else "danger"
    if finding.part == "smart card":
        level = "note"
    if said.remedy is Remedy.SEE_UNSEALED:
        return Advice(level, title, said.text, unsealed=str(said.details[0]))
    if finding.part == "seal" and said.remedy is None:
        return Advice(level, title, said.text, unsealed="slots")
    if title == usb.BACKUP_DUE:
        return Advice(level, title, _why_a_backup_is_due(state), "backup")
    if said.remedy is Remedy.UPDATE_TWIN:
        text = f"{said.text} Plug it in, in place of this key."
        action = "update_main" if said.details[0] == FIRST_KEY_NAME else "spare"
        return Advice(level, title, text, action, dismiss=str(said.details[1]))
    if said.remedy is Remedy.UPDATE_FROM_EARLIER:
        return Advice(level, title, for_the_page(said), "update", dismiss=str(said.details[1]))
    if said.remedy is Remedy.SHARE_CODE:
        action, dismiss = "existing_code_by_card", str(said.details[1])
        return Advice(level, title, for_the_page(said), action, dismiss=dismiss)
    if said.remedy in _OF_FILES:
        text, ids = for_the_page(said).removeprefix("Warning: "), map(str, said.details)
        return Advice(level, title, text, _OF_FILES[said.remedy], dismiss=next(ids, None))
    if said.remedy is Remedy.CHOOSE_KEY:
        return Advice("note", "Two keys are meant for one slot", said.text, "choose_key")
    if said.remedy is Remedy.SET_UP:
        risk = "Without one it has no backup, and a dead card takes your accounts with it."
        return Advice(level, "The key has no recovery code", risk, "code_by_card")
    if said.remedy in _BUTTONS:
        return Advice(level, title, said.text.removeprefix(f"{title}. "), _BUTTONS[said.remedy])
    return Advice(level, title, for_the_page(said))


def _why_a_backup_is_due(state: Status) -> str:
    if state.unsaved and (lacking := state.unsaved.parts()):
        return f"No backup holds {listed(lacking)}."
    return f"The last backup: {Standing(state).last_backup}."
