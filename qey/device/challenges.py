"""The two secrets for challenge-response, as KeePassXC asks for it."""

import os

from qey.crypto import hmacs
from qey.device.device import Device
from qey.device.owner import Action, Approval, Approve
from qey.shared.kinds import Purpose
from qey.shared.otp import CHALLENGE_SECRET_SIZE
from qey.storage.contents.records import SealedRecord
from qey.storage.errors import Locked


class Challenges:
    """Each is a second factor: it takes a touch, and the default mode does not seal it."""

    def __init__(self, device: Device, approve: Approve) -> None:
        self._device = device
        self._approve = approve
        self._records = device.store.records(Purpose.CHALLENGE)

    def slots(self) -> list[int]:
        """Those in use. A locked key knows them by their labels; an open one needs none."""
        if not self._records.count():
            return []
        labelled = self._records.labels()
        return [slot for slot in (1, 2) if bytes([slot]) in labelled or self.is_open(slot)]

    def is_open(self, slot: int) -> bool:
        return self._records.get(bytes([slot])) is not None

    def respond(self, slot: int, padded: bytes) -> bytes:
        """A client pads to 64 bytes, with a byte that is not the challenge's last."""
        if (record := self._records.get(bytes([slot]))) is None:
            raise Locked
        self._approve(Approval(Action.ANSWER_CHALLENGE, notes=(f"Slot {slot}.",)))
        fixed_length, secret = record.data[0], record.data[1:]
        return hmacs.digest("SHA1", secret, padded if fixed_length else padded.rstrip(padded[-1:]))

    def put(self, slot: int, secret: bytes | None, *, fixed_length: bool) -> None:
        """With no secret the key makes one. The touch also turns the smart card on."""
        self._require_unlocked()
        action = Action.REPLACE_CHALLENGE if self.is_open(slot) else Action.MAKE_CHALLENGE
        self._approve(Approval(action, notes=(f"Slot {slot}.",)))
        data = bytes([fixed_length]) + (secret or os.urandom(CHALLENGE_SECRET_SIZE))
        record = SealedRecord(bytes([slot]), f"slot {slot}", data, label=b"")
        self._records.put(record, second_factor=True)
        self._device.store.policy.set_smart_card(True)
        self._device.allow_backup()

    def delete(self, slot: int) -> None:
        self._require_unlocked()
        self._approve(Approval(Action.DELETE, notes=(f"The challenge secret of slot {slot}.",)))
        self._records.delete(bytes([slot]))

    def _require_unlocked(self) -> None:
        if self._device.store.needs_pin:
            raise Locked
