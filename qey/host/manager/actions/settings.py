"""Manages the key as a whole: its set-up, PIN, protection, smart card and reset."""

from pathlib import Path

from qey.errors import QeyError
from qey.host.backup import pin_reset, saving
from qey.host.card import drive
from qey.host.card.setup import give_code
from qey.host.client import naming
from qey.host.client.erasing import Erasing
from qey.host.client.failures import remark_of
from qey.host.client.management import Management
from qey.host.client.protecting import Protecting
from qey.host.client.replugging import after_any_replug
from qey.host.client.session import Session
from qey.host.client.smart_card import SmartCard, next_steps
from qey.host.doctor.usb import examine
from qey.host.folders.shelf import File, Shelf
from qey.host.manager.request import Request
from qey.host.web import Json

_KEEP_A_COPY = "Keep a copy of your backups somewhere else too, in case this computer is lost."
_KEEP_THE_CARD = (
    "If you sell the key or give it away, keep or destroy its card, because old secrets may stay "
    "on it. The next owner flashes a new one."
)


def set_up(request: Request) -> Json:
    second = request.second_place() if request.get("folder", str).strip() else None

    def work(session: Session) -> Json:
        existing = request.get("existing_code", bool)
        mode = Protecting(session).set_up(request.mode(), existing_code=existing)
        try:
            if second:
                saving.copy_to(second)
        except (QeyError, OSError) as error:
            request.person.tell(remark_of(error).after("Warning: the second place has a fault."))
        saving.after_new_secret(session)
        second_now = Shelf().places.second
        copies = f"Backups go to {second_now} too." if second_now else _KEEP_A_COPY
        return request.done("The key is set up.", [mode.summary, copies])

    return after_any_replug(request.session(), work)


def code_by_card(request: Request) -> Json:
    return _give_code(request, existing=False)


def existing_code_by_card(request: Request) -> Json:
    return _give_code(request, existing=True)


def _give_code(request: Request, *, existing: bool) -> Json:
    request.person.confirm(
        "A key in use gets a new recovery code only by its card. All that it holds "
        "stays. Unplug the key, and put its card in this computer's reader. Is it there?"
    )
    found = drive.mounted()
    place = (
        found[0] if len(found) == 1 else Path(request.person.ask_text("drive named QEY, as in E:"))
    )
    give_code(place, request.person, existing=existing)
    older = "Any backup that you made before still opens only with the old code."
    return request.done("Eject the card, put it back, plug the key in, and make a backup.", [older])


def set_pin(request: Request) -> Json:
    with request.session() as session:
        Management(session).set_pin()
    return request.done("The PIN is set.")


def change_pin(request: Request) -> Json:
    with request.session() as session:
        Management(session).change_pin()
    return request.done("The PIN is changed.")


def reset_pin(request: Request) -> Json:
    named = File.of(*request.file()) if "file" in request.given else None
    with request.session() as session:
        pin_reset.PinReset(session, shelf=request.shelf()).run(named)
    return request.done(pin_reset.DONE)


def unlock(request: Request) -> Json:
    with request.session() as session:
        session.unlock()
    return {}


def lock(request: Request) -> Json:
    with request.session() as session:
        Management(session).lock()
    return {}


def always_uv(request: Request) -> Json:
    with request.session() as session:
        Management(session).set_always_uv(request.get("on", bool))
    return {}


def protect(request: Request) -> Json:
    """Change the protection. The question names what a weaker one gives up, so a yes allows it."""
    if (mode := request.mode()) is None:
        raise QeyError("Choose a protection.")
    with request.session() as session:
        moved = Protecting(session).protect(mode, allow_weaker=True)
        remarks = moved.remarks(mode, session.ctap) if moved else []
        if moved and saving.is_due(session):
            saving.after_new_secret(session)  # last, since the owner may cancel it
    return request.done(f"The key's protection is {mode.name}.", remarks)


def protect_twin(request: Request) -> Json:
    """Give the protection of the key that the page showed to its twin, which is plugged in now."""
    with request.session() as session:
        state, mode = session.working_qey(), request.mode()
    if state.twins.hex() != request.get("twins", str):
        raise QeyError("The key that is plugged in is no twin of that one; nothing was done to it.")
    if not (mode and state.mode and mode.outranks(state.mode)):
        raise QeyError("The key that is plugged in is not the weaker one; plug in its twin.")
    return protect(request)


def name_key(request: Request) -> Json:
    with request.session() as session:
        naming.rename_key(session, request.get("name", str))
        return {"name": session.qey_status().name}


def smart_card(request: Request) -> Json:
    on = request.get("on", bool)
    with request.session() as session:
        SmartCard(session).switch(on)
        return request.done(f"The smart card is {'on' if on else 'off'}.", next_steps(session))


def check(request: Request) -> Json:
    faults = [each for each in examine(request.session()) if each.title or not each.ok]
    message = "The check has found this." if faults else "The key and its card are in order."
    return request.done(message, [each.remark for each in faults])


def reset(request: Request) -> Json:
    Erasing(request.session(), saving.after_new_secret).reset()
    return request.done("The key is erased.", [_KEEP_THE_CARD])


ACTIONS = [set_up, code_by_card, set_pin, change_pin, unlock, lock, always_uv, protect]
ACTIONS += [existing_code_by_card, smart_card, check, reset, reset_pin, protect_twin, name_key]
