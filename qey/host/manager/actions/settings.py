"""The key as a whole: its set-up, its PIN, its protection, its smart card, and its reset."""

from pathlib import Path

from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.backup import saving
from qey.host.card import drive
from qey.host.card.setup import give_new_code
from qey.host.client import status
from qey.host.client.access import PERMISSION, PinSession
from qey.host.client.erasing import Erasing, after_any_replug
from qey.host.client.management import Management
from qey.host.client.protecting import Protecting
from qey.host.client.smart_card import SmartCard
from qey.host.commands.smartcard import next_steps
from qey.host.doctor.usb import findings
from qey.host.manager.request import Request
from qey.host.web import Json
from qey.shared.kinds import NO_SITE

_KEEP_A_COPY = "Keep a copy of your backups somewhere else too, in case this computer is lost."


def set_up(request: Request) -> Json:
    def work(ctap: Ctap2) -> Json:
        existing = request.get("existing_code", bool)
        mode = Protecting(ctap, request.person).set_up(request.mode(), existing_code=existing)
        saving.after_new_secret(ctap, request.person)
        return request.done("The key is set up.", [mode.summary, _KEEP_A_COPY])

    return after_any_replug(request.udp_port, request.person, work)


def code_by_card(request: Request) -> Json:
    request.person.confirm(
        "A key in use gets a new recovery code only by its card. All that it holds "
        "stays. Unplug the key, and put its card in this computer's reader. Is it there?"
    )
    found = drive.mounted()
    place = (
        found[0] if len(found) == 1 else Path(request.person.ask_text("drive named QEY, as in E:"))
    )
    give_new_code(place, request.person)
    older = "Any backup that you made before still opens only with the old code."
    return request.done("Eject the card, put it back, plug the key in, and make a backup.", [older])


def set_pin(request: Request) -> Json:
    with request.key() as ctap:
        Management(ctap, request.person).set_pin()
    return request.done("The PIN is set.")


def change_pin(request: Request) -> Json:
    with request.key() as ctap:
        Management(ctap, request.person).change_pin()
    return request.done("The PIN is changed.")


def unlock(request: Request) -> Json:
    with request.key() as ctap:
        PinSession.of(ctap, request.person).token(PERMISSION.GET_ASSERTION, NO_SITE)
    return {}


def lock(request: Request) -> Json:
    with request.key() as ctap:
        Management(ctap, request.person).lock()
    return {}


def always_uv(request: Request) -> Json:
    with request.key() as ctap:
        Management(ctap, request.person).set_always_uv(request.get("on", bool))
    return {}


def protect(request: Request) -> Json:
    """The question names what a weaker mode gives up, so a yes to it allows that."""
    if (mode := request.mode()) is None:
        raise QeyError("Choose a protection.")
    with request.key() as ctap:
        moved = Protecting(ctap, request.person).protect(mode, allow_weaker=True)
        if moved and status.of_qey(ctap).backed_up is False:
            saving.after_new_secret(ctap, request.person)
        remarks = moved.remarks(mode, ctap) if moved else []
    return request.done(f"The key's protection is {mode.name}.", remarks)


def smart_card(request: Request) -> Json:
    on = request.get("on", bool)
    with request.key() as ctap:
        SmartCard(ctap, request.person).switch(on)
        return request.done(f"The smart card is {'on' if on else 'off'}.", next_steps(ctap))


def challenge(request: Request) -> Json:
    with request.key() as ctap:
        card = SmartCard(ctap, request.person)
        request.agree_to_no_backup(card.state, "A database that needs it is lost with this key.")
        card.put_challenge(2)
        saving.after_new_secret(ctap, request.person)
        return request.done("Slot 2 has its secret, and the smart card is on.", next_steps(ctap))


def check(request: Request) -> Json:
    with request.key() as ctap:
        faults = [each for each in findings(ctap, request.udp_port) if not each.ok]
    message = "The check has found this." if faults else "The key and its card are in order."
    return request.done(message, [each.text for each in faults])


def reset(request: Request) -> Json:
    Erasing(request.udp_port, request.person).reset()
    return request.done("The key is erased.")


ACTIONS = [set_up, code_by_card, set_pin, change_pin, unlock, lock, always_uv, protect]
ACTIONS += [smart_card, challenge, check, reset]
