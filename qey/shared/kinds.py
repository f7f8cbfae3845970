"""Defines the kinds of thing that a key holds, and the requests for SSH and age keys.

docs/protocol.md describes those requests.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum, IntEnum
from typing import NamedTuple

from qey.shared.words import counted, listed


class Purpose(Enum):
    """Names the one thing that a credential or a record may be used for."""

    SIGN_IN = (0, "passkey", "passkey")
    # No domain has a colon, so no web page can claim these RP ids. The algorithms are in COSE's
    # range for private use.
    SSH = (1, "ssh", "SSH key", "qey:ssh", "qey-ssh", -65601, "ML-DSA-44+Ed25519")
    AGE = (2, "age", "age key", "qey:age", "qey-age", -65602, "ML-KEM-768+X25519")
    # These are records of other applications, which FIDO neither lists nor uses.
    OTP = (3, "otp", "one-time code account", "qey:otp")
    CHALLENGE = (4, "challenge", "challenge secret", "qey:challenge")
    OPENPGP = (5, "openpgp", "OpenPGP key", "qey:openpgp")
    SETTING = (6, "setting", "setting", "qey:setting")

    def __init__(
        self,
        number: int,  # in credential ids
        word: str,  # in commands and JSON
        noun: str,
        rp_id: str = "",  # for signing in, the site chooses this and the algorithm
        extension: str = "",
        algorithm: int = 0,
        algorithm_name: str = "",
    ) -> None:
        self.number = number
        self.word = word
        self.noun = noun
        self.rp_id = rp_id
        self.is_record = bool(rp_id) and not extension
        # No RP id has a record's hash, since none has a byte that is not UTF-8.
        self.rp_id_hash = hashlib.sha256(b"\xff" * self.is_record + rp_id.encode()).digest()
        self.extension = extension
        self.algorithm = algorithm
        self.algorithm_name = algorithm_name


SSH, AGE = KEYS = (Purpose.SSH, Purpose.AGE)
IN_SLOTS = (Purpose.OPENPGP, Purpose.CHALLENGE)
RECORDS = tuple(purpose for purpose in Purpose if purpose.is_record)
NO_SITE = "unlock.invalid"  # any token unlocks, and one for this RP id is good for nothing else
BY_NUMBER = {purpose.number: purpose for purpose in Purpose}


class Tally(NamedTuple):
    """Counts what is stored: in total, and by its number for each purpose other than passkeys."""

    total: int
    keys: Mapping[int, int] | None = None  # a store that an older release sealed cannot say

    @classmethod
    def of_purposes(cls, purposes: Iterable[Purpose]) -> "Tally":
        counts = Counter(each.number for each in purposes if each is not Purpose.SETTING)
        return cls(counts.total(), {number: count for number, count in counts.items() if number})

    def of(self, purpose: Purpose) -> int:
        keys = self.keys or {}
        return keys.get(purpose.number, 0) if purpose.number else self.total - sum(keys.values())

    def parts(self) -> list[str]:
        if self.keys is None and self.total:
            return [counted(self.total, "passkey or key", "passkeys or keys")]
        held = filter(self.of, Purpose)
        return [counted(self.of(each), each.noun, f"{each.noun}s") for each in held]

    def __str__(self) -> str:
        return listed(self.parts()) or "0 passkeys"


class Creation(IntEnum):
    """Numbers the members of the extension's input to makeCredential, which may also be true."""

    touchLasts = 0x01


class Input(IntEnum):
    """Numbers the members of the extension's input to getAssertion."""

    data = 0x01
    replyKey = 0x02
    openOnly = 0x03
    message = 0x04


class Output(IntEnum):
    """Numbers the members of the extension's output."""

    publicKey = 0x01
    userName = 0x02
    verifyRequired = 0x03
    touchLasts = 0x04
    sealed = 0x05
    revision = 0x06


def client_data_hash(data: bytes = b"", reply_key: bytes = b"") -> bytes:
    """Compute the clientDataHash of a request for an SSH or age key.

    pinUvAuthParam covers only this hash, and through it what the PIN was given for.
    """
    return hashlib.sha256(data + reply_key).digest()
