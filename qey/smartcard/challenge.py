"""Answers challenges with HMAC-SHA-1, as KeePassXC and ykman ask for it."""

from qey.device.challenges import Challenges
from qey.smartcard.apdu import Apdu, Refusal, Sw
from qey.smartcard.context import Context

_AID = bytes.fromhex("a0000005272001")
_VERSION = bytes([3, 4, 0])  # from 4 on, ykman expects an application that only Yubico's keys have
_REQUEST, _STATUS = 0x01, 0x03
_SLOTS = {0x30: 1, 0x38: 2}
_CHALLENGE_SIZE = 64
# To list a slot, KeePassXC sends one byte, padded so. It lists one that answers "press first" too.
_PROBE_PADDING = bytes([63]) * 63
_RETRIES_LAST = 10.0  # seconds, in which KeePassXC asks twenty times more after a refusal


class ChallengeResponse:
    """Answers a challenge with one of two secrets.

    It gives no serial number, so a database takes a twin or a restored key for the same one.
    """

    def __init__(self) -> None:
        self._declined: tuple[bytes, float] | None = None

    def has_aid(self, aid: bytes) -> bool:
        return aid in (_AID, _AID + b"\x01")

    def select(self, context: Context) -> bytes:
        """Give the version, a count of changes, and two bits a slot: in use, and with a touch."""
        slots = Challenges(context.store).slots()
        flags = sum(0b101 << slot - 1 for slot in slots)
        return _VERSION + bytes([len(slots)]) + flags.to_bytes(2, "little")

    def forget(self) -> bool:
        return False

    def run(self, context: Context, apdu: Apdu) -> bytes:
        if apdu.ins == _STATUS:
            return self.select(context)
        if apdu.ins != _REQUEST or apdu.p1 not in _SLOTS:
            raise Refusal(Sw.INSTRUCTION_NOT_SUPPORTED)
        challenges, slot = Challenges(context.store), _SLOTS[apdu.p1]
        if slot not in challenges.slots():
            raise Refusal(Sw.NOT_FOUND)
        if len(apdu.data) != _CHALLENGE_SIZE:
            raise Refusal(Sw.WRONG_LENGTH)
        if apdu.data.endswith(_PROBE_PADDING) or self._was_declined(context, apdu.data):
            raise Refusal(Sw.CONDITIONS_NOT_SATISFIED)
        try:
            if not challenges.is_open(slot):
                context.unlock()
            return context.carry_out(challenges.respond(slot, apdu.data))
        except Refusal:
            if challenges.is_open(slot) or context.caller.display:
                self._declined = apdu.data, context.device.clock()
            raise Refusal(Sw.CONDITIONS_NOT_SATISFIED) from None

    def _was_declined(self, context: Context, challenge: bytes) -> bool:
        last, when = self._declined or (b"", 0.0)
        return last == challenge and context.device.clock() < when + _RETRIES_LAST
