"""The smart card's switch, its challenge secrets and its OpenPGP keys, over the FIDO interface."""

import re
from typing import NamedTuple

from qey.errors import QeyError, Slip
from qey.host.client import vendor
from qey.host.client.unlocked import Members, Unlocked
from qey.shared.openpgp import PublicKey, Slot, Touch
from qey.shared.otp import CHALLENGE_SECRET_SIZE
from qey.shared.wire import Member, Response, Subcommand


class OpenPgpSlot(NamedTuple):
    slot: Slot
    key: PublicKey | None
    touch: Touch


class SmartCard(Unlocked):
    def switch(self, on: bool) -> None:
        """It takes effect at the next plug-in."""
        if on != self.state.smart_card:
            turn = f"to turn the smart card {'on' if on else 'off'}"
            self.call(Subcommand.smartCard, {Member.on: on}, turn)

    def put_challenge(
        self, slot: int, secret: bytes | None = None, *, fixed_length: bool = False
    ) -> None:
        """With no secret the key makes one, which never leaves it but in a backup."""
        if slot in (self.state.challenge_slots or ()):
            self._person.confirm(
                f"Slot {slot} has a secret, and a database that needs it no longer opens without "
                "it. Replace it?"
            )

        def members() -> Members:
            order = {Member.secret: secret, Member.fixedLength: fixed_length}
            given = vendor.order(self._ctap, Subcommand.challengePut, order) if secret else {}
            return given | {Member.slot: slot}

        self.call(Subcommand.challengePut, members, f"to give slot {slot} its secret")

    def delete_challenge(self, slot: int) -> None:
        if slot not in (self.state.challenge_slots or ()):
            raise QeyError(f"Slot {slot} has no secret.")
        self._person.confirm(
            f"A database that needs slot {slot} no longer opens. Delete its secret?"
        )
        self.call(Subcommand.challengeDelete, {Member.slot: slot}, "to delete the secret")

    def openpgp(self) -> list[OpenPgpSlot]:
        """This needs no PIN."""
        slots = vendor.call(self._ctap, Subcommand.openPgpList)[Response.slots]
        return [
            OpenPgpSlot(slot, PublicKey(*key) if key else None, Touch(*touch))
            for slot, (key, touch) in zip(Slot, slots, strict=True)
        ]

    def let_touch_last(self, seconds: int, slot: Slot | None) -> None:
        """For one OpenPGP key, or else for all three."""
        self._is_locked = False  # the PIN that this needs anyway unlocks it
        members = {Member.seconds: seconds} | ({Member.slot: slot.value} if slot else {})
        self.call(Subcommand.openPgpTouch, members, "to change that")


def challenge_secret(typed: str) -> bytes:
    digits = re.sub(r"[\s:]", "", typed)
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * CHALLENGE_SECRET_SIZE}}}", digits):
        raise Slip(f"The secret must be {2 * CHALLENGE_SECRET_SIZE} hexadecimal digits.")
    return bytes.fromhex(digits)
