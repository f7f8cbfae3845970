"""Defines what the OpenPGP card tells anyone of its three keys."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import cbor2


class Slot(IntEnum):
    SIGN = 1
    DECRYPT = 2
    AUTHENTICATE = 3

    @property
    def noun(self) -> str:
        return ("signature key", "decryption key", "authentication key")[self - 1]


# The handles of the card's settings begin so. A slot has a touch setting only while it has no key.
SETTINGS = b"openpgp/"
TOUCH_SETTINGS = {slot: SETTINGS + b"touch %d" % slot for slot in Slot}
PIN_STATUS = SETTINGS + b"PIN status"


class Touch(NamedTuple):
    needed: bool = True
    lasts: int = 0  # seconds
    for_good: bool = False  # only erasing the card's keys ends it

    @classmethod
    def safest(cls, touches: Sequence["Touch"]) -> "Touch":
        needed = [each for each in touches if each.needed]
        lasts = min((each.lasts for each in needed), default=0)
        return cls(bool(needed), lasts, any(each.for_good for each in touches))

    @property
    def words(self) -> str:
        lasting = f"a touch lasts {self.lasts} s" if self.lasts else "a touch each time"
        return lasting + ", for good" * self.for_good if self.needed else "no touch"

    def encode(self) -> bytes:
        return cbor2.dumps([self.needed, self.lasts, self.for_good])

    @classmethod
    def decode(cls, data: bytes) -> "Touch":
        needed, lasts, for_good = cbor2.loads(data)
        return cls(needed, lasts, for_good)


class PublicKey(NamedTuple):
    """Holds all of a key that needs no PIN, which is stored as its record's label."""

    attributes: bytes  # as in § 4.4.3.7
    parts: dict[int, bytes]  # by tag: 81 and 82 for RSA's n and e, or 86 for a point
    imported: bool = False
    fingerprint: bytes = bytes(20)  # the client works out these two
    created: bytes = bytes(4)
    signatures: int = 0
    touch: Touch | None = None  # a key that 2.0 has stored goes by its slot's setting

    def encode(self) -> bytes:
        about = self.imported, self.fingerprint, self.created, self.signatures
        touch = [self.touch.encode()] if self.touch else []
        return cbor2.dumps([self.attributes, self.parts, *about, *touch])

    @classmethod
    def decode(cls, label: bytes) -> "PublicKey":
        attributes, parts, imported, fingerprint, created, signatures, *more = cbor2.loads(label)
        touch = Touch.decode(more[0]) if more else None
        return cls(attributes, parts, imported, fingerprint, created, signatures, touch)
