"""Gives a key the name by which its owner tells it from its twins."""

from qey.host.client.failures import Failure
from qey.host.client.session import Session
from qey.shared.limits import MAX_KEY_NAME_SIZE, is_fit_key_name, normalized
from qey.shared.vendor import table
from qey.shared.vendor.messages import RenameKey


def rename_key(session: Session, typed: str) -> None:
    name = normalized(typed.strip())
    if not is_fit_key_name(name):
        raise Failure(f"A key's name must have 1 to {MAX_KEY_NAME_SIZE} bytes of printable text.")
    if session.working_qey().name != name:
        session.call(table.RENAME_KEY, RenameKey(name))
