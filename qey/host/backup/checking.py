"""Checks a backup on a key that has a screen, so that the computer never has the code."""

from qey.host.backup.restoring import ALTERED
from qey.host.client import refusals
from qey.host.client.session import Session
from qey.shared.vendor import table
from qey.shared.vendor.messages import Bytes, Checked


def check_on_key(session: Session, data: bytes) -> Checked | None:
    """Have the key open a backup. Return None if it cannot, or its owner chooses the computer."""
    state = session.status()
    if state.fault or not state.has_screen:
        return None
    with refusals.meaning(ALTERED):
        enter = "Enter the recovery code on the key."
        return session.on_the_screen(table.CHECK_ON_KEY, Bytes(data), enter)
