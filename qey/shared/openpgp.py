"""Defines what the OpenPGP card tells anyone of its three keys."""

from enum import IntEnum
from typing import NamedTuple


class Slot(IntEnum):
    SIGN = 1
    DECRYPT = 2
    AUTHENTICATE = 3

    @property
    def noun(self) -> str:
        return ("signature key", "decryption key", "authentication key")[self - 1]


class Touch(NamedTuple):
    needed: bool = True
    lasts: int = 0  # seconds
    for_good: bool = False  # only erasing the card's keys ends it


class PublicKey(NamedTuple):
    attributes: bytes  # as in § 4.4.3.7
    parts: dict[int, bytes]  # by tag: 81 and 82 for RSA's n and e, or 86 for a point
    imported: bool = False
    fingerprint: bytes = bytes(20)  # the client works out these two
    created: bytes = bytes(4)
    signatures: int = 0
