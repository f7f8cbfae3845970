"""Keeps the two secrets for challenge-response, as KeePassXC asks for it."""

import os

from qey.crypto import hmacs
from qey.device.owner import Action, Approval
from qey.device.proposal import Proposal
from qey.shared.kinds import Purpose
from qey.shared.otp import CHALLENGE_SECRET_SIZE, CHALLENGE_SLOTS
from qey.storage.contents.records import SealedRecord
from qey.storage.errors import Locked
from qey.storage.store import Store


class Challenges:
    """Stores and deletes the slots' secrets, and answers challenges with them.

    Each secret is a second factor: it takes a touch, and the default mode does not seal it.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._records = store.records(Purpose.CHALLENGE)

    def slots(self) -> list[int]:
        """List the slots in use. A locked key knows them by their labels."""
        if not self._records.count():
            return []
        labelled = self._records.labels()
        return [slot for slot in CHALLENGE_SLOTS if bytes([slot]) in labelled or self.is_open(slot)]

    def is_open(self, slot: int) -> bool:
        return self._records.get(bytes([slot])) is not None

    def respond(self, slot: int, padded: bytes) -> Proposal[bytes]:
        """Answer a challenge. A client pads it to 64 bytes, with a byte that is not its last."""
        if (record := self._records.get(bytes([slot]))) is None:
            raise Locked
        fixed_length, secret = record.data[0], record.data[1:]
        challenge = padded if fixed_length else padded.rstrip(padded[-1:])
        approval = Approval(Action.ANSWER_CHALLENGE, notes=(f"Slot {slot}.",))
        return Proposal(approval, lambda: hmacs.digest("SHA1", secret, challenge))

    def put(self, slot: int, secret: bytes | None, fixed_length: bool) -> Proposal[None]:
        """Give a slot this secret, or one that the key makes, and turn the smart card on."""
        self._require_unlocked()
        data = bytes([fixed_length]) + (secret or os.urandom(CHALLENGE_SECRET_SIZE))

        def store() -> None:
            self._store.policy.set_smart_card(True)  # first, so that a failure costs no secret
            record = SealedRecord(bytes([slot]), f"slot {slot}", data, label=b"")
            self._records.put(record, second_factor=True)

        action = Action.REPLACE_CHALLENGE if self.is_open(slot) else Action.MAKE_CHALLENGE
        return Proposal(Approval(action, notes=(f"Slot {slot}.",)), store)

    def delete(self, slot: int) -> Proposal[None]:
        self._require_unlocked()
        approval = Approval(Action.DELETE, notes=(f"The challenge secret of slot {slot}.",))
        return Proposal(approval, lambda: self._records.delete(bytes([slot])))

    def _require_unlocked(self) -> None:
        if self._store.needs_pin:
            raise Locked
