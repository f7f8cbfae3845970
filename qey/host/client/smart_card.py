"""Sets the smart card's switch, challenge secrets and lasting touches, over the FIDO interface."""

import re

from qey.errors import QeyError, Slip
from qey.host.client import libccid, refusals
from qey.host.client.failures import Failure, Remark, remark_of
from qey.host.client.pin import ERR
from qey.host.client.session import Session
from qey.shared.openpgp import Slot
from qey.shared.otp import CHALLENGE_SECRET_SIZE
from qey.shared.vendor import table
from qey.shared.vendor.messages import (
    DeleteChallenge,
    LetTouchLast,
    Nothing,
    OpenPgpSlot,
    PutChallenge,
    SwitchSmartCard,
)

_CHANGED_MEANWHILE: refusals.Meanings = {
    ERR.CREDENTIAL_EXCLUDED: "That slot has got a secret meanwhile; nothing was changed.",
    ERR.NO_CREDENTIALS: "That slot has no secret.",
}


class SmartCard:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.state = session.working_qey()

    def switch(self, on: bool) -> None:
        """Turn the smart card on or off, from the next plug-in."""
        if on != self.state.smart_card:
            touch = f"Touch the key to turn the smart card {'on' if on else 'off'}."
            self._session.call(table.SWITCH_SMART_CARD, SwitchSmartCard(on), touch)

    def put_challenge(
        self, slot: int, secret: bytes | None = None, *, fixed_length: bool = False
    ) -> None:
        """Give a slot this secret. With none the key makes one, which leaves only in a backup."""
        row = table.ADD_CHALLENGE
        if slot in (self.state.challenge_slots or ()):
            row = table.REPLACE_CHALLENGE
            self._session.person.confirm(
                f"Slot {slot} has a secret, and a database that needs it no longer opens without "
                "it. Replace it?"
            )
        else:
            self._session.prepare_backup(self.state)
        touch = f"Touch the key to give slot {slot} its secret."
        with refusals.meaning(_CHANGED_MEANWHILE):
            self._session.call(row, PutChallenge(slot, secret, fixed_length), touch)

    def delete_challenge(self, slot: int) -> None:
        if slot not in (self.state.challenge_slots or ()):
            raise Failure(f"Slot {slot} has no secret.")
        self._session.person.confirm(
            f"A database that needs slot {slot} no longer opens. Delete its secret?"
        )
        touch = "Touch the key to delete the secret."
        with refusals.meaning(_CHANGED_MEANWHILE):
            self._session.call(table.DELETE_CHALLENGE, DeleteChallenge(slot), touch)

    def openpgp(self) -> list[OpenPgpSlot]:
        """List the three OpenPGP slots, which needs no PIN."""
        return self._session.call(table.LIST_OPENPGP, Nothing()).slots

    def let_touch_last(self, seconds: int, slot: Slot | None) -> None:
        """Let a touch last, for one OpenPGP key or else for all three."""
        touch = "Touch the key to change that."
        self._session.call(table.LET_TOUCH_LAST, LetTouchLast(seconds, slot), touch)


def next_steps(session: Session) -> list[Remark]:
    """List what the owner must still do, until the smart card is as they have set it."""
    state, usb_id = session.qey_status(), libccid.UsbId.of(session.ctap)
    steps = []
    if state.smart_card != state.has_smart_card:
        steps.append(Remark("Unplug the key and plug it in again."))
    try:
        missing = libccid.missing_step(usb_id) if state.smart_card and usb_id else None
    except (QeyError, OSError) as error:
        missing = remark_of(error)
    return [*steps, missing] if missing else steps


def challenge_secret(typed: str) -> bytes:
    digits = re.sub(r"[\s:]", "", typed)
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * CHALLENGE_SECRET_SIZE}}}", digits):
        raise Slip(f"The secret must be {2 * CHALLENGE_SECRET_SIZE} hexadecimal digits.")
    return bytes.fromhex(digits)
