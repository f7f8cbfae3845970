"""Gathers what Home shows: how the key is, and what to do next.

Looking needs no PIN and no touch.
"""

from collections.abc import Iterator
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.backup import refreshing
from qey.host.client import status
from qey.host.client.failures import KeyLost, Remark
from qey.host.client.features import has_pin
from qey.host.client.person import Person
from qey.host.client.refusals import after_blocked_pin
from qey.host.client.session import Session
from qey.host.client.smart_card import next_steps
from qey.host.folders import places
from qey.host.folders.shelf import Shelf
from qey.host.folders.standing import Standing
from qey.host.manager.wording import for_the_page
from qey.host.web import Json
from qey.shared.modes import MODES
from qey.shared.vendor.status import Status
from qey.shared.words import counted, listed, visible


class Advice(NamedTuple):
    level: str  # "danger", "due" or "note"
    title: str
    text: str | Remark
    action: str | None = None  # of the page


class _Busy(QeyError):
    pass


class _Onlooker(Person):
    """Does not wait for a key that serves another program."""

    def on_busy(self) -> None:
        raise _Busy


def look(udp_port: int | None) -> Json:
    try:
        with Session(udp_port, _Onlooker(), only_qey=True) as session:
            return _described(session)
    except _Busy:
        return {"state": "busy"}
    except KeyLost:
        return _no_key("The key has stopped answering; plug it in again.")
    except QeyError as error:
        return _no_key(for_the_page(error))


def _no_key(why: str) -> Json:
    return {"state": "absent", "why": why, "backups": _backups()}


def _described(session: Session) -> Json:
    ctap, state = session.ctap, refreshing.fresh_status(session)
    advice = [each._replace(text=for_the_page(each.text)) for each in _advice(session, state)]
    shown = ["version", "empty", "locked", "has_recovery", "name"]
    shown += ["smart_card", "challenge_slots"]
    return {name: getattr(state, name) for name in shown} | {
        "state": "fault" if state.fault else "ready",
        "identity": (session.identity or b"").hex(),
        "advice": [each._asdict() for each in advice],
        "last_backup": Standing(state).last_backup,
        "has_pin": has_pin(ctap),
        "always_uv": ctap.info.options.get("alwaysUv", False),
        "mode": state.mode and state.mode.name,
        "protection": state.mode and state.mode.headline,
        "modes": {mode.name: mode.summary for mode in MODES.values()},
        "backups": _backups(),
    }


def _backups() -> Json:
    newest = max((each.path.name for each in Shelf().files), default=None)
    return {"folder": str(places.location()), "newest": newest}


def _advice(session: Session, state: Status) -> Iterator[Advice]:
    """List what the owner should do, the most pressing first."""
    if state.fault:
        yield Advice("danger", "This key is out of order", visible(state.fault), "check")
        return
    if state.empty:
        return
    pin, tries = status.pin_state(session.ctap)
    if pin == "blocked":
        yield Advice("danger", "The PIN is blocked", after_blocked_pin(session.ctap), "reset_pin")
        return
    yield from _on_the_pin(pin, tries or 0, state)
    yield from _on_backups(state)
    if state.locked:
        yield Advice("note", "The key is locked", "What is sealed opens with the PIN.", "unlock")
    for step in next_steps(session):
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
    elif (standing := Standing(state)).is_elsewhere:
        yield Advice("due", "A backup is due", f"The last was {standing.whereabouts}.", "backup")
    elif standing.behind():
        how = "You have made a backup since its last update. Plug it in, in place of this key."
        yield Advice("due", "Your spare is behind", how, "spare")
