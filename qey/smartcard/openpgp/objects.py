"""Reads and writes the data objects, for GET DATA and PUT DATA (§ 4.4)."""

from collections.abc import Callable

from qey.crypto import openpgp
from qey.device.openpgp import OpenPgp
from qey.shared.limits import MAX_PIN_SIZE
from qey.shared.openpgp import PublicKey, Slot, Touch
from qey.shared.smart_card import HISTORICAL_BYTES, MAX_DATA_SIZE
from qey.smartcard import tlv
from qey.smartcard.apdu import Refusal, Sw
from qey.smartcard.context import Context

AID = bytes.fromhex("d27600012401")
_VERSION = b"\x03\x04"
_MAX_TEXT_SIZE = 255
_BUTTON = 0x20
_CACHED_TOUCH = 15  # seconds, as clients mean the value 03

# By tag: the name that each is stored under, and its greatest size.
_PERSONAL = {
    0x5B: ("name", 39),
    0x5F2D: ("languages", 8),
    0x5F35: ("salutation", 1),
    0x5E: ("login", _MAX_TEXT_SIZE),
    0x5F50: ("URL", _MAX_TEXT_SIZE),
}
# Each has three tags in a row, one for each key.
_ATTRIBUTES, _FINGERPRINT, _CA_FINGERPRINT, _CREATED, _TOUCH = 0xC1, 0xC7, 0xCA, 0xCE, 0xD6
_PW_STATUS = 0xC4
_NO_ATTESTATION_KEY = bytes([0x81, 0])  # ykman fails unless it is told of this fourth key
_CONSTRUCTED = {
    0x65: (0x5B, 0x5F2D, 0x5F35),
    0x6E: (0x4F, 0x5F52, 0x7F66, 0x7F74, 0x73),
    0x73: (0xC0, 0xC1, 0xC2, 0xC3, 0xC4, 0xC5, 0xC6, 0xCD, 0xDE, 0xD6, 0xD7, 0xD8),
    0x7A: (0x93,),
}
_FIXED = {
    0x5F52: HISTORICAL_BYTES,
    0x7F66: tlv.encode(0x02, MAX_DATA_SIZE.to_bytes(2)) * 2,
    0x7F74: tlv.encode(0x81, bytes([_BUTTON])),
    # Keys can be imported, and PW1's status and the attributes can be changed.
    0xC0: bytes([0x34, 0, 0, 0, 0, 0]) + _MAX_TEXT_SIZE.to_bytes(2) + bytes(2),
    0xD9: bytes([0, _BUTTON]),  # the touch for the attestation key
    0x7F21: b"",  # there is no room for a certificate
}


class Objects:
    """Reads and writes the data objects during one command.

    ``next_attributes`` are those of keys that are to replace others. They are not stored, so the
    old key is untouched until the new one is written, and an unplug brings it back into use.
    """

    def __init__(self, context: Context, card: OpenPgp, next_attributes: dict[Slot, bytes]) -> None:
        self._context = context
        self._card = card
        self._next_attributes = next_attributes
        self._public = {slot: card.public(slot) for slot in Slot}

    def attributes(self, slot: Slot) -> bytes:
        if public := self._public[slot]:
            return self._next_attributes.get(slot, public.attributes)
        return self._card.setting(f"attributes {slot.value}") or next(iter(_offered(slot)))

    def usable(self, slot: Slot) -> PublicKey:
        """Find the slot's key, unless the attributes have ceased to be its own: § 4.4.3.7."""
        public = self._public[slot]
        if public is None or public.attributes != self.attributes(slot):
            raise Refusal(Sw.DATA_NOT_FOUND)
        return public

    @property
    def pin_serves_once(self) -> bool:
        return self._card.setting("PIN status") == b"\0"

    def get(self, tag: int) -> bytes:
        """Read a data object. A constructed one comes with its own tag, as on other cards."""
        value = self._value(tag)
        return tlv.encode(tag, value) if tag in (0x65, 0x6E, 0x7A, 0xFA) else value

    def _value(self, tag: int) -> bytes:
        if tag in _FIXED:
            return _FIXED[tag]
        if tag in _CONSTRUCTED:
            return b"".join(tlv.encode(each, self._value(each)) for each in _CONSTRUCTED[tag])
        if tag in _PERSONAL:
            unknown = b"0" if tag == 0x5F35 else b""
            return self._card.personal(_PERSONAL[tag][0]) or unknown
        if slot := _slot(tag, _ATTRIBUTES):
            return openpgp.stated(self.attributes(slot))
        if slot := _slot(tag, _TOUCH):
            touch = self._card.touch(slot)
            return bytes([2 if touch.for_good else touch.needed, _BUTTON])
        keys = [each or PublicKey(b"", {}) for each in self._public.values()]
        made: dict[int, Callable[[], bytes]] = {
            0x4F: self._aid,
            _PW_STATUS: self._pw_status,
            0xC5: lambda: b"".join(each.fingerprint for each in keys),
            0xC6: lambda: b"".join(self._card.setting(f"CA {n}") or bytes(20) for n in (1, 2, 3)),
            0xCD: lambda: b"".join(each.created for each in keys),
            0xDE: lambda: b"".join(map(_key_information, Slot, keys)) + _NO_ATTESTATION_KEY,
            0x93: lambda: keys[0].signatures.to_bytes(3),
            0xFA: _algorithm_information,
        }
        if tag not in made:
            raise Refusal(Sw.DATA_NOT_FOUND)
        return made[tag]()

    def _aid(self) -> bytes:
        """Make the AID. Manufacturers FF00 to FFFE are for cards with random serial numbers."""
        serial = self._context.store.serial
        return AID + _VERSION + bytes([0xFF, serial[4] % 0xFF]) + serial[:4] + bytes(2)

    def _pw_status(self) -> bytes:
        tries = self._context.store.pin.retries
        return bytes([not self.pin_serves_once, MAX_PIN_SIZE, 0, MAX_PIN_SIZE, tries, 0, tries])

    def put(self, tag: int, value: bytes) -> None:
        if tag in _PERSONAL:
            name, size = _PERSONAL[tag]
            self._card.set(name, _sized(value, range(size + 1)), personal=True)
        elif tag == _PW_STATUS:
            self._card.set("PIN status", bytes([_sized(value, (1, 4))[0] != 0]))
        elif slot := _slot(tag, _CA_FINGERPRINT):
            self._card.set(f"CA {slot.value}", _sized(value, (20,)))
        elif slot := _slot(tag, _ATTRIBUTES):
            self._put_attributes(slot, value)
        elif slot := _slot(tag, _TOUCH):
            self._put_touch(slot, _sized(value, (1, 2))[0])
        elif slot := _slot(tag, _FINGERPRINT):
            self._card.describe_key(
                slot, self.usable(slot)._replace(fingerprint=_sized(value, (20,)))
            )
        elif slot := _slot(tag, _CREATED):
            self._card.describe_key(slot, self.usable(slot)._replace(created=_sized(value, (4,))))
        else:
            raise Refusal(Sw.DATA_NOT_FOUND)

    def _put_attributes(self, slot: Slot, value: bytes) -> None:
        try:
            attributes = openpgp.normal(value, _offered(slot))
        except ValueError:
            raise Refusal(Sw.WRONG_DATA) from None
        if self._public[slot]:
            self._next_attributes[slot] = attributes
        else:
            self._next_attributes.pop(slot, None)
            self._card.set(f"attributes {slot.value}", attributes)

    def _put_touch(self, slot: Slot, flag: int) -> None:
        if flag > 3:
            raise Refusal(Sw.WRONG_DATA)
        if self._card.touch(slot).for_good:
            raise Refusal(Sw.CONDITIONS_NOT_SATISFIED)
        touch = Touch(flag > 0, _CACHED_TOUCH * (flag == 3), flag == 2)
        self._context.carry_out(self._card.set_touch([slot], touch), Sw.NOT_TOUCHED)


def _offered(slot: Slot) -> dict[bytes, openpgp.Algorithm]:
    return openpgp.FOR_DECRYPTING if slot is Slot.DECRYPT else openpgp.FOR_SIGNING


def _slot(tag: int, first: int) -> Slot | None:
    return Slot(tag - first + 1) if first <= tag < first + len(Slot) else None


def _sized(value: bytes, sizes: range | tuple[int, ...]) -> bytes:
    if len(value) not in sizes:
        raise Refusal(Sw.WRONG_LENGTH)
    return value


def _key_information(slot: Slot, key: PublicKey) -> bytes:
    return bytes([slot, 0 if not key.parts else 2 if key.imported else 1])


def _algorithm_information() -> bytes:
    offered = ((slot, openpgp.stated(each)) for slot in Slot for each in _offered(slot))
    return b"".join(tlv.encode(_ATTRIBUTES + slot - 1, each) for slot, each in offered)
