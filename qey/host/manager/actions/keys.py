"""Manages SSH keys, age keys and the secrets for challenge-response."""

from qey.errors import QeyError
from qey.host.age import identity
from qey.host.backup import saving
from qey.host.client.first_secret import set_up_first
from qey.host.client.keyring import Keyring
from qey.host.client.keys import Keys, checked_name
from qey.host.client.session import Session
from qey.host.client.smart_card import SmartCard, next_steps
from qey.host.manager import lists
from qey.host.manager.actions import passkeys
from qey.host.manager.request import Request
from qey.host.web import Json
from qey.shared.kinds import AGE, KEYS, SSH, Purpose
from qey.shared.otp import CHALLENGE_SLOTS
from qey.shared.words import visible

_LOSSES = {
    SSH: "You can no longer log in or sign with it.",
    AGE: "Every file that is encrypted only to it is lost with it.",
}


def keys(request: Request) -> Json:
    return request.listed(lists.keys)


def new_key(request: Request) -> Json:
    kind, name = _kind(request), checked_name(request.get("name", str))
    making = Keys(kind, request.udp_port, request.person)

    def ask_first(session: Session) -> None:
        if kind is AGE:
            request.agree_to_no_backup(session.qey_status(), identity.AT_STAKE)

    with set_up_first(request.session(), saving.after_new_secret) as session:
        making.new(session, name, verify_required=request.get("pin", bool), before=ask_first)
        saving.after_new_secret(session)
    return request.done(f"The {kind.noun} {visible(name)} is made.")


def rename_key(request: Request) -> Json:
    kind, name = _kind(request), checked_name(request.get("name", str))
    with request.as_listed() as session:
        keyring = Keyring(session, changing=True)
        with request.person.transfer("Read", keyring.count()) as progress:
            held = {each.id: each for each in keyring.passkeys(progress) if each.kind is kind}
        if (key := held.pop(request.binary("id"), None)) is None:
            raise QeyError(f"That {kind.noun} is no longer on the key.")
        if any(each.name == name for each in held.values()):
            raise QeyError(f"Another {kind.noun} has that name; nothing was changed.")
        keyring.update(key._replace(name=name))
    return {"name": name}


def delete_key(request: Request) -> Json:
    loss = _LOSSES[_kind(request)]
    with request.as_listed() as session:
        request.person.confirm(f"{loss} Delete it for good?")
        Keyring(session, changing=True).delete(passkeys.meant(request))
    return {}


def _kind(request: Request) -> Purpose:
    for kind in KEYS:
        if kind.word == request.get("kind", str):
            return kind
    raise QeyError("The manager makes SSH and age keys.")


def challenge(request: Request) -> Json:
    slot = _slot(request)
    with set_up_first(request.session(), saving.after_new_secret, sealed=False) as session:
        card = SmartCard(session)
        request.agree_to_no_backup(card.state, "A database that needs it is lost with this key.")
        card.put_challenge(slot)
        steps = next_steps(session)  # now, since the owner may cancel the backup
        saving.after_new_secret(session)
    return request.done(f"Slot {slot} has its secret, and the smart card is on.", steps)


def delete_challenge(request: Request) -> Json:
    slot = _slot(request)
    with request.as_listed() as session:
        SmartCard(session).delete_challenge(slot)
    return {}


def _slot(request: Request) -> int:
    if (slot := request.get("slot", int)) not in CHALLENGE_SLOTS:
        raise QeyError("The slot must be 1 or 2.")
    return slot


ACTIONS = [keys, new_key, rename_key, delete_key, challenge, delete_challenge]
