"""Manages what the key holds: passkeys, accounts for codes, and SSH, age and OpenPGP keys."""

import base64

from qey.errors import QeyError
from qey.host.age import identity
from qey.host.backup import saving
from qey.host.client.first_secret import set_up_first
from qey.host.client.keyring import Keyring, Passkey, checked_name
from qey.host.client.keys import Held, Keys
from qey.host.client.keys import checked_name as keys_name
from qey.host.client.otp import Otp
from qey.host.client.session import Session
from qey.host.client.smart_card import SmartCard
from qey.host.commands import openpgp
from qey.host.manager.request import Request
from qey.host.otp import adding, entries, exports, formatting
from qey.host.otp.found import Found
from qey.host.ssh.identities import public_key_line
from qey.host.web import Json
from qey.shared.kinds import AGE, SSH, Purpose
from qey.shared.otp import Account
from qey.shared.words import visible

_KINDS = {each.word: each for each in (SSH, AGE)}
_LOSSES = {
    "ssh": "You can no longer log in or sign with it.",
    "age": "Every file that is encrypted only to it is lost with it.",
}
_NO_SIGN_IN = "You can no longer sign in with it, so make sure that the account has another way in."


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _keyring(session: Session, *, changing: bool = False) -> Keyring:
    session.working_qey()
    return Keyring(session, changing=changing)


def passkeys(request: Request) -> Json:
    with request.session() as session:
        keyring = _keyring(session)
        with request.person.transfer("Read", total := keyring.count()) as progress:
            held = keyring.passkeys(progress)
    listed = [
        {"id": _encoded(each.id), "user_id": _encoded(each.user_id), "site": visible(each.rp_id)}
        | {"name": each.name, "display_name": each.display_name, "sealed": each.sealed}
        | {"algorithm": each.algorithm_name, "post_quantum": each.post_quantum}
        for each in held
        if each.kind is Purpose.SIGN_IN
    ]
    short = f"Only {len(held):,} of {total:,} passkeys could be read; the card may be failing."
    return {"passkeys": listed} | ({"message": short} if len(held) < total else {})


def _passkey(request: Request, *names: str) -> Passkey:
    name, display_name = names or ("", "")
    return Passkey(request.binary("id"), "", request.binary("user_id"), name, display_name, 0)


def rename_passkey(request: Request) -> Json:
    names = {each: checked_name(request.get(each, str)) for each in ("name", "display_name")}
    with request.session() as session:
        _keyring(session, changing=True).update(_passkey(request, *names.values()))
    return dict(names)


def delete_passkey(request: Request) -> Json:
    """Delete a passkey, or an SSH or age key."""
    loss = _LOSSES.get(request.get("kind", str), _NO_SIGN_IN)
    with request.session() as session:
        pass  # the answer is for the key that is there now
    request.person.confirm(f"{loss} Delete it for good?")
    with session:
        _keyring(session, changing=True).delete(_passkey(request))
    return {}


def accounts(request: Request) -> Json:
    with request.session() as session:
        held = [each.account for each in Otp(session).accounts()]
    return {"accounts": [{"id": each.id, "name": each.name} for each in held]}


def code(request: Request) -> Json:
    with request.session() as session:
        return Otp(session).code(request.get("id", str), exactly=True)._asdict()


def add_accounts(request: Request) -> Json:
    text, name = request.get("text", str).strip(), request.get("name", str).strip()
    if files := request.files():
        found = exports.parse(files)
    elif "://" in text:
        found = exports.parse([("That text", text.encode(errors="replace"))])
    elif text and name:
        found = Found()
        found.extend([entries.entry("", name, "totp", entries.base_32(text), {})])
    else:
        raise QeyError("Give a link or a picture, or else a secret and a name for it.")
    adding.require_any_account(found)
    with set_up_first(request.session(), saving.after_new_secret) as session:
        otp = Otp(session)
        request.agree_to_no_backup(otp.state, adding.AT_STAKE)
        imported = adding.add_all(otp, found, touch=True)
        if imported.added:
            saving.after_new_secret(session)
    advice = [imported.advice(len(files))] if files else []
    return request.done(str(imported), imported.remarks + advice)


def rename_account(request: Request) -> Json:
    with request.session() as session:
        otp = Otp(session)
        renamed = otp.rename(account := _account(otp, request), request.get("name", str))
    warning = formatting.warning_of_rename(account, renamed)
    return request.done("The account is renamed.", [warning]) if warning else {}


def delete_account(request: Request) -> Json:
    with request.session() as session:
        otp = Otp(session)
        request.person.tell("Its site goes on asking for codes, until you turn them off there.")
        otp.delete(_account(otp, request))
    return {}


def _account(otp: Otp, request: Request) -> Account:
    for each in otp.accounts():
        if each.account.id == request.get("id", str):
            return each.account
    raise QeyError("That account is no longer on the key.")


def keys(request: Request) -> Json:
    with request.session() as session:
        slots = [each for each in SmartCard(session).openpgp() if each.key]
    held = {
        word: [_public(kind, each) for each in Keys(kind, request.udp_port, request.person).held()]
        for word, kind in _KINDS.items()
    }
    return held | {"openpgp": list(map(openpgp.as_json, slots))}


def _public(kind: Purpose, key: Held) -> Json:
    """Describe a key: ``text`` is for others, and ``file``, for age, is no secret either."""
    text = public_key_line(key) if kind is SSH else identity.recipient(key.public_key)
    file = text if kind is SSH else identity.identity_file(key)
    return {"id": _encoded(key.id), "name": key.name, "text": text, "file": f"{file}\n"}


def new_key(request: Request) -> Json:
    if (kind := _KINDS.get(request.get("kind", str))) is None:
        raise QeyError("The manager makes SSH and age keys.")

    name, needs_pin = keys_name(request.get("name", str)), request.get("pin", bool)
    making = Keys(kind, request.udp_port, request.person)

    def ask_first(session: Session) -> None:
        if kind is AGE:
            request.agree_to_no_backup(session.qey_status(), identity.AT_STAKE)

    with set_up_first(request.session(), saving.after_new_secret) as session:
        making.new(session, name, verify_required=needs_pin, before=ask_first)
        saving.after_new_secret(session)
    return request.done(f"The {kind.noun} is made.")


ACTIONS = [passkeys, rename_passkey, delete_passkey, keys, new_key]
ACTIONS += [accounts, code, add_accounts, rename_account, delete_account]
