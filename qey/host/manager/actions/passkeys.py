"""Lists, renames and deletes passkeys."""

from qey.host.client.keyring import Keyring, Passkey, checked_name
from qey.host.manager import lists
from qey.host.manager.request import Request
from qey.host.web import Json
from qey.shared.kinds import Purpose


def passkeys(request: Request) -> Json:
    with request.session() as session:
        session.working_qey()
        keyring = Keyring(session)
        stamp = lists.stamp(session)
        with request.person.transfer("Read", total := keyring.count()) as progress:
            held = keyring.passkeys(progress)
    items = [lists.passkey(each) for each in held if each.kind is Purpose.SIGN_IN]
    short = f"Only {len(held):,} of {total:,} passkeys could be read; the card may be failing."
    return {"items": items, "stamp": stamp} | ({"message": short} if len(held) < total else {})


def rename_passkey(request: Request) -> Json:
    names = {each: checked_name(request.get(each, str)) for each in ("name", "display_name")}
    with request.as_listed() as session:
        Keyring(session, changing=True).update(meant(request, *names.values()))
    return {"item": names}


def delete_passkey(request: Request) -> Json:
    with request.as_listed() as session:
        request.person.confirm(
            "You can no longer sign in with it, so make sure that the account has another way in. "
            "Delete it for good?"
        )
        Keyring(session, changing=True).delete(meant(request))
    return {}


def meant(request: Request, name: str = "", display_name: str = "") -> Passkey:
    """Give the stored credential whose ids the request has, with these names."""
    return Passkey(request.binary("id"), "", request.binary("user_id"), name, display_name, 0)


ACTIONS = [passkeys, rename_passkey, delete_passkey]
