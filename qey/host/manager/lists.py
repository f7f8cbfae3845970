"""Lists what a key holds, as rows for the page, and stamps the state that they were read in."""

import base64
import hashlib

from qey.host.age import identity
from qey.host.client.keyring import Passkey
from qey.host.client.keys import Held, Keys
from qey.host.client.otp import Otp
from qey.host.client.session import Session
from qey.host.ssh import wire
from qey.host.ssh.identities import public_key_line
from qey.host.web import Json
from qey.shared.kinds import KEYS, SSH, Purpose
from qey.shared.otp import Account
from qey.shared.vendor.status import Status
from qey.shared.words import visible

_SHOWN_DIGITS = 12  # of an id, as in ``qey passkeys list``


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def stamp(session: Session, state: Status | None = None) -> str:
    """Name this key with these contents. A list is true for as long as its stamp is the key's."""
    state = state or session.qey_status()
    return digest(session.identity, state.revision, state.mode, state.seals)


def passkey(held: Passkey) -> Json:
    return {
        "id": _encoded(held.id),
        "short_id": held.id.hex()[:_SHOWN_DIGITS],
        "user_id": _encoded(held.user_id),
        "site": visible(held.rp_id),
        "name": held.name,
        "display_name": held.display_name,
        "sealed": bool(held.sealed),
        "algorithm": held.algorithm_name,
        "post_quantum": held.post_quantum,
    }


def accounts(session: Session) -> list[Json]:
    with session:
        held = Otp(session).accounts()
    return [account(each.account) | {"sealed": bool(each.sealed)} for each in held]


def account(held: Account) -> Json:
    kind = "HOTP" if held.is_hotp else f"TOTP, {held.period} s"
    return {"id": held.id, "name": held.name, "kind": kind}


def keys(session: Session) -> list[Json]:
    """List the SSH and age keys. ``Keys`` finds every Qey by itself, so leave out any other's."""
    with session:
        session.working_qey()
    return [
        key(kind, each) | {"sealed": bool(each.sealed)}
        for kind in KEYS
        for each in Keys(kind, session.udp_port, session.person).held()
        if each.qey == session.identity
    ]


def key(kind: Purpose, held: Held) -> Json:
    """Describe a key: ``text`` is for others, and ``file``, for age, is no secret either."""
    if kind is SSH:
        text = file = public_key_line(held)
        hashed = hashlib.sha256(wire.blob(held.public_key)).digest()
        fingerprint = f"SHA256:{_encoded(hashed).rstrip('=')}"  # as ssh-keygen -l has it
    else:
        text, file = identity.recipient(held.public_key), identity.identity_file(held)
        fingerprint = f"{text[:16]}…{text[-12:]}"
    named = {"id": _encoded(held.id), "kind": kind.word, "name": held.name}
    return named | {"fingerprint": fingerprint, "text": text, "file": f"{file}\n"}


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
