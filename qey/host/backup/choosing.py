"""Chooses between the keys that twins have made for one slot."""

from qey.host.backup import saving
from qey.host.client.session import Session
from qey.shared.vendor import table
from qey.shared.vendor.messages import Bytes, KeyAside, Nothing

NONE_ASIDE = "No key is kept aside."


def kept_aside(session: Session) -> list[KeyAside]:
    return session.call(table.LIST_ASIDE, Nothing()).keys


def use(session: Session, key: KeyAside) -> str:
    """Put a key in its slot, back that up, and say what has happened."""
    session.call(table.CHOOSE_KEY, Bytes(key.id))
    saving.after_new_secret(session, "no backup has that choice yet")
    return f"The {key.slot} is now {key.id.hex()}. The other is kept aside."


def fingerprint(key: KeyAside) -> str:
    return key.fingerprint.hex().upper() if key.fingerprint else ""
