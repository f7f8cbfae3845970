"""What Home shows: how the key is, and what to do next. Looking needs no PIN and no touch."""

from collections.abc import Iterator
from typing import NamedTuple

from fido2.ctap2 import Ctap2

from qey.errors import QeyError, cause
from qey.host.backup import folder
from qey.host.client import status
from qey.host.client.access import has_pin
from qey.host.client.session import KeyLost, after_blocked_pin, only_qey
from qey.host.client.status import Status
from qey.host.commands.smartcard import next_steps
from qey.host.manager.wording import for_the_page
from qey.host.web import Json
from qey.shared.modes import MODES
from qey.shared.words import counted, listed, visible


class Advice(NamedTuple):
    level: str  # "danger", "due" or "note"
    title: str
    text: str
    action: str | None = None  # of the page


class _Busy(QeyError):
    pass


def _give_way() -> None:
    raise _Busy


def look(udp_port: int | None) -> Json:
    try:
        with only_qey(udp_port, _give_way) as ctap:
            return _described(ctap)
    except _Busy:
        return {"state": "busy"}
    except KeyLost:
        return _no_key("The key has stopped answering; plug it in again.")
    except QeyError as error:
        return _no_key(cause(error))


def _no_key(why: str) -> Json:
    return {"state": "absent", "why": why, "backups": _backups()}


def _described(ctap: Ctap2) -> Json:
    state = status.of_qey(ctap)
    advice = [each._replace(text=for_the_page(each.text)) for each in _advice(ctap, state)]
    shown = ["version", "empty", "locked", "has_recovery", "last_backup"]
    shown += ["smart_card", "challenge_slots"]
    return {name: getattr(state, name) for name in shown} | {
        "state": "fault" if state.fault else "ready",
        "advice": [each._asdict() for each in advice],
        "has_pin": has_pin(ctap),
        "always_uv": ctap.info.options.get("alwaysUv", False),
        "mode": state.mode and state.mode.name,
        "protection": state.mode and state.mode.headline,
        "modes": {mode.name: mode.summary for mode in MODES.values()},
        "backups": _backups(),
    }


def _backups() -> Json:
    try:
        newest = folder.newest().name
    except QeyError:
        newest = None
    return {"folder": str(folder.location()), "newest": newest}


def _advice(ctap: Ctap2, state: Status) -> Iterator[Advice]:
    """The most pressing first."""
    if state.fault:
        yield Advice("danger", "This key is out of order", visible(state.fault), "check")
        return
    if state.empty:
        return
    pin, tries = status.pin_state(ctap)
    if pin == "blocked":
        yield Advice("danger", "The PIN is blocked", after_blocked_pin(ctap))
        return
    yield from _on_the_pin(pin, tries or 0, state)
    yield from _on_backups(state)
    if state.locked:
        yield Advice("note", "The key is locked", "What is sealed opens with the PIN.", "unlock")
    for step in next_steps(ctap):
        yield Advice("note", "The smart card needs one more step", step)


def _on_the_pin(pin: str, tries: int, state: Status) -> Iterator[Advice]:
    left = f"{counted(tries, 'try is', 'tries are')} left."
    if pin == "not_set":
        risk = "Whoever finds this key, or copies its card, can sign in as you."
        yield Advice("danger", "The key has no PIN", risk, "set_pin")
    elif pin == "unknown":
        yield Advice("danger", "The TPM does not answer", "The PIN cannot be checked.", "check")
    elif pin == "needs_replug":
        replug = f"Unplug the key and plug it in to try again; {left}"
        yield Advice("danger", "The PIN was wrong three times", replug)
    elif pin == "must_change" or state.needs_new_pin:
        why = (
            "Its passkeys are not sealed until then." if state.needs_new_pin else "It asks for one."
        )
        yield Advice("due", "The key needs a new PIN", why, "change_pin")
    elif tries <= 3:
        yield Advice(
            "due", "The PIN is nearly blocked", f"{left} The right PIN restores all.", "unlock"
        )


def _on_backups(state: Status) -> Iterator[Advice]:
    if not state.has_recovery:
        risk = "Without one it has no backup, and a dead card takes your accounts with it."
        how = " Choose “New recovery code” in the key's menu." * state.has_screen
        action = None if state.has_screen else "code_by_card"
        yield Advice("danger", "The key has no recovery code", risk + how, action)
    elif state.unsaved is None:
        yield Advice(
            "danger", "The key cannot read all that it holds", "Its card may be failing.", "check"
        )
    elif lacking := state.unsaved.parts():
        yield Advice("due", "A backup is due", f"No backup holds {listed(lacking)}.", "backup")
    elif folder.spare_is_behind():
        how = "You have made a backup since its last update. Plug it in, in place of this key."
        yield Advice("due", "Your spare is behind", how, "spare")
