"""Checking a backup on a key that has a screen, so that the computer never has the code."""

from typing import NamedTuple

from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.backup.restoring import ALTERED
from qey.host.client import status, vendor
from qey.host.client.person import Person
from qey.shared import envelope
from qey.shared.kinds import Tally
from qey.shared.wire import Member, Response, Subcommand


class Checked(NamedTuple):
    held: Tally
    created: int


def check_on_key(ctap: Ctap2, data: bytes, person: Person) -> Checked | None:
    """None if this key cannot do it, or its owner would rather type on the computer."""
    try:
        if not status.of_qey(ctap).require_in_order().has_screen:
            return None
    except QeyError:
        return None
    members = {Member.size: len(data), Member.codeName: envelope.code_name(data)}
    enter = "Enter the recovery code on the key."
    if vendor.on_the_key(ctap, Subcommand.checkOnKey, members, person.tell, enter) is None:
        return None
    with vendor.refusals(ALTERED):
        reply = vendor.upload(ctap, data, person, "The key shows what it has found.")
    return Checked(vendor.held(reply), reply[Response.created])
