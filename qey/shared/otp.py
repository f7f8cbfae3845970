"""Defines an account for one-time codes (RFC 4226 and RFC 6238), named as YKOATH's clients do."""

import re
from enum import IntEnum
from typing import NamedTuple

import cbor2

from qey.shared.limits import MAX_NAME_SIZE

ALGORITHMS = ("SHA1", "SHA256", "SHA512")
DIGITS = (6, 7, 8)
USUAL_PERIOD = 30
MAX_SECRET_SIZE = 256
MAX_ACCOUNTS = 2000  # so that no program can take the room of the passkeys
MAX_TYPED_LENGTH = 400  # characters of a name, since normalizing accents takes quadratic time

PASSWORD = b"otp/password"  # the handle of the setting, which YKOATH calls a code

CHALLENGE_SLOTS = (1, 2)
CHALLENGE_SECRET_SIZE = 20

_WITH_PERIOD = re.compile(r"([0-9]+)/(.+)", re.DOTALL)
_MAX_COUNTER = 1 << 63


class Account(NamedTuple):
    id: str  # "issuer:user", after "60/" if the period is not the usual one
    secret: bytes  # empty in a listing
    is_hotp: bool = False
    algorithm: str = "SHA1"
    digits: int = 6
    touch: bool = True
    counter: int = 0

    @property
    def name(self) -> str:
        return self._parts()[1]

    @property
    def period(self) -> int:
        return self._parts()[0]

    def _parts(self) -> tuple[int, str]:
        found = None if self.is_hotp else _WITH_PERIOD.fullmatch(self.id)
        return (int(found[1]), found[2]) if found else (USUAL_PERIOD, self.id)

    def named(self, name: str, period: int | None = None) -> "Account":
        period = self.period if period is None else period
        plain = self.is_hotp or (period == USUAL_PERIOD and not _WITH_PERIOD.fullmatch(name))
        return self._replace(id=name if plain else f"{period}/{name}")

    def shortened(self, ending: str = "") -> "Account":
        """Return the account with its name cut to fit, and ``ending`` after it."""
        room = MAX_NAME_SIZE - len(ending) - (len(self.id) - len(self.name))
        return self.named(self.name.encode()[:room].decode(errors="ignore") + ending)

    def flaw(self) -> str | None:
        """Say in a clause why no key can hold this account, or return None if one can."""
        checks = {
            f"its name must have 1 to {MAX_NAME_SIZE} bytes": 0
            < len(self.id.encode())
            <= MAX_NAME_SIZE,
            f"its secret must have 1 to {MAX_SECRET_SIZE} bytes": 0
            < len(self.secret)
            <= MAX_SECRET_SIZE,
            "its algorithm must be SHA1, SHA256 or SHA512": self.algorithm in ALGORITHMS,
            "its codes must have 6 to 8 digits": self.digits in DIGITS,
            "its counter is out of range": 0 <= self.counter < _MAX_COUNTER,
        }
        flaw = next((clause for clause, holds in checks.items() if not holds), None)
        return flaw or (None if self.period else "its period must be a second or more")

    def __repr__(self) -> str:
        return "<an account>"


class Stored(NamedTuple):
    """Holds the data of an account's record, which is all of it but its id and its counter."""

    secret: bytes
    is_hotp: bool
    algorithm: str
    digits: int
    touch: bool
    origin: bytes  # names the account as it was first added

    def encode(self) -> bytes:
        kind = self.is_hotp, self.algorithm, self.digits
        return cbor2.dumps([self.secret, *kind, self.touch, self.origin])

    @classmethod
    def decode(cls, data: bytes) -> "Stored":
        secret, is_hotp, algorithm, digits, touch, origin = cbor2.loads(data)
        return cls(secret, is_hotp, algorithm, digits, touch, origin)

    def account(self, id: str, counter: int) -> Account:
        kind = self.is_hotp, self.algorithm, self.digits
        return Account(id, self.secret, *kind, self.touch, counter)

    def __repr__(self) -> str:
        return "<an account's data>"


class Outcome(IntEnum):
    """Says what came of adding an account."""

    ADDED = 0
    RENAMED = 1  # it was added, with a number after a name that was taken
    KNOWN = 2
    NAME_TAKEN = 3
