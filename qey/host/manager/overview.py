"""Looks at the key that is plugged in, for a page that keeps up with it.

Looking needs no PIN and no touch.
"""

import contextlib
from collections.abc import Iterator

from qey.errors import QeyError
from qey.host.backup import refreshing
from qey.host.client import status
from qey.host.client.failures import AnotherKey, KeyLost, NoKey, NoPin
from qey.host.client.features import has_pin
from qey.host.client.person import Person
from qey.host.client.session import Session
from qey.host.client.smart_card import SmartCard
from qey.host.commands import openpgp
from qey.host.folders.shelf import Shelf
from qey.host.folders.standing import Standing
from qey.host.manager import advice, known, lists
from qey.host.manager.wording import for_the_page
from qey.host.web import Json
from qey.shared.modes import MODES
from qey.shared.vendor.status import Status
from qey.shared.words import dated, visible

_LISTS = {"accounts": lists.accounts, "keys": lists.keys}
_MOST_BUSY_ANSWERS = 10  # which is a second's worth


class _Busy(QeyError):
    pass


class _Onlooker(Person):
    """Gives no PIN, even on the key's screen, and does not wait long for a key that is busy."""

    def on_busy(self) -> None:
        self._busy_answers += 1
        if self._busy_answers > _MOST_BUSY_ANSWERS:
            raise _Busy

    @contextlib.contextmanager
    def entering_pin(self) -> Iterator[None]:
        raise NoPin
        yield


def busy(why: str) -> Json:
    return {"state": "busy", "why": why}


def look(udp_port: int | None, part: str = "", stamp: str = "") -> Json:
    """Describe the key, and add the ``part`` that the page shows, unless it has that ``stamp``.

    A part is "advice", "backups", "accounts" or "keys". Its items are None if it takes the PIN.
    """
    session = Session(udp_port, _Onlooker(), only_qey=True)
    try:
        with session:
            key = _described(session)
            if part == "advice" and stamp != key["advice_stamp"]:
                return key | {"part": advice.gather(session)}
            if part == "backups" and stamp != key["advice_stamp"]:
                return key | {"part": known.listing(session.qey_status())}
        if (
            part in _LISTS
            and stamp != key["stamp"]
            and not (key["locked"] or key["state"] == "fault")
        ):
            return key | {"part": _listed(session, part)}
        return key
    except _Busy:
        return busy("Another program is using it, and may want a touch or the PIN.")
    except KeyLost:
        return _no_key("The key has stopped answering; plug it in again.", part, stamp)
    except QeyError as error:
        return _no_key(for_the_page(error), part, stamp)


def _listed(session: Session, part: str) -> list[Json] | None:
    """Read a list if the key gives it freely. Otherwise the owner asks for it, and hears why."""
    try:
        return _LISTS[part](session)
    except (_Busy, AnotherKey, KeyLost, NoKey):
        raise
    except QeyError:
        return None


def _no_key(why: str, part: str, stamp: str) -> Json:
    backups = known.whereabouts(Shelf())
    key = {"state": "absent", "why": why, "backups": backups, "advice_stamp": backups["stamp"]}
    is_wanted = part == "backups" and stamp != backups["stamp"]
    return key | ({"part": known.listing(Status())} if is_wanted else {})


def _described(session: Session) -> Json:
    ctap, state = session.ctap, refreshing.fresh_status(session)
    shown = ["version", "empty", "locked", "has_recovery", "has_screen", "name"]
    shown += ["smart_card", "challenge_slots", "keys_aside"]
    slots = SmartCard(session).openpgp() if state.openpgp_keys and not state.fault else []
    standing, pin = Standing(state), state.mode and status.pin_state(ctap)
    last_backup, backups = standing.last_backup, known.whereabouts(standing.shelf)
    return {name: getattr(state, name) for name in shown} | {
        "state": "fault" if state.fault else "ready",
        "identity": (session.identity or b"").hex(),
        "stamp": lists.stamp(session, state),
        "advice_stamp": lists.digest(session.identity, state, pin, backups, last_backup),
        "last_backup": last_backup,
        "brought_up_to": state.brought_up_to and _source(*state.brought_up_to),
        "twins": state.twins.hex(),
        "has_pin": has_pin(ctap),
        "always_uv": ctap.info.options.get("alwaysUv", False),
        "mode": state.mode and state.mode.name,
        "protection": state.mode and state.mode.headline,
        "modes": {mode.name: mode.summary for mode in MODES.values()},
        "openpgp": [openpgp.as_json(each) for each in slots if each.key],
        "backups": backups,
    }


def _source(name: str, created: int) -> str:
    return f"the backup of '{visible(name)}' of {dated(created)}"
