"""Defines the ring, which holds the secrets from which every credential of a key comes.

A secret is either for second factors, which a touch is enough for, or for what needs the PIN. A new
credential takes the best guarded of its kind. The ring only grows: flash keeps old blocks, so a
secret that was once within a thief's reach is never trusted with anything new, and is never dropped
either, since its credentials must go on working.
"""

import hmac
import os
from typing import NamedTuple

from qey.crypto.symmetric import derive
from qey.shared.advice import NO_MORE_SECRETS
from qey.shared.modes import BY_STRENGTH, FILE, Mode
from qey.storage.errors import RingFull

MAX_SECRETS = 16  # beyond which a key makes none; a twin's are taken in all the same
NAME_SIZE = 3

_STRONGEST = 255


def level_of(mode: Mode, *, has_device_key: bool = True) -> int:
    """Rank a protection. A device key counts for less than a step from one mode to the next."""
    return 2 * mode.strength + has_device_key


class Secret(NamedTuple):
    needs_pin: bool
    exposed: bool  # some card has given it away, to one who does not know the present PIN
    value: bytes | None  # None while it is sealed
    kept_probe_key: bytes = b""  # while it is sealed; a store of version 1 has none until unlocked
    level: int = _STRONGEST  # of the weakest protection that has held it, so it only falls

    @classmethod
    def new(cls, *, needs_pin: bool, exposed: bool = False) -> "Secret":
        return cls(needs_pin, exposed, os.urandom(32))

    @property
    def probe_key(self) -> bytes:
        """Return the key that recognizes this secret's ids, and opens none of them."""
        return derive(self.value, "probe") if self.value else self.kept_probe_key

    @property
    def name(self) -> bytes:
        return derive(self.probe_key, "secret name", NAME_SIZE)

    def __repr__(self) -> str:
        return "<a secret>"


class Ring(tuple[Secret, ...]):
    """Lists a key's secrets, oldest first."""

    __slots__ = ()

    @property
    def locked(self) -> bool:
        return any(each.value is None for each in self)

    @property
    def seals_new_passkeys(self) -> bool:
        return bool(self) and not self[self.newest(needs_pin=True)].exposed

    def proofs(self) -> list[bytes]:
        """List the secrets that show a backup to be a twin's, since no card gives them away.

        A secret for second factors proves nothing, even while this key seals it: its twin may have
        a weaker protection. A key of 1.2 or before that seals everything has only one secret.
        """
        for_pin = [each for each in self if each.needs_pin] or list(self)
        return [each.value for each in for_pin if each.value and not each.exposed]

    def is_proven_by(self, other: "Ring") -> bool:
        """Tell whether another ring, which must be open, has one of this one's ``proofs``."""
        shown = [each.value or b"" for each in other]
        return any(hmac.compare_digest(proof, each) for proof in self.proofs() for each in shown)

    def began_as(self, other: "Ring") -> bool:
        """Say whether two rings began as one. That proves nothing: a card may show its first."""
        return hmac.compare_digest(self[0].value or b"", other[0].value or b"?")

    @property
    def twins(self) -> bytes:
        """Name the key together with its spares and restores. A locked key knows that name."""
        return derive(self[0].probe_key, "twins", 8) if self else b""

    def newest(self, *, needs_pin: bool) -> int:
        """Return the place of the secret that a new credential of one kind takes.

        That is the newest of the best guarded, so a weaker twin's never displaces a stronger one.
        A ring with no secret for the PIN has only the other kind, which then serves for both.
        """
        of_kind = [number for number, each in enumerate(self) if each.needs_pin == needs_pin]
        ranks = [(not each.exposed, each.level, number) for number, each in enumerate(self)]
        return max(of_kind or range(len(self)), key=ranks.__getitem__, default=-1)

    def weaker_than(self, mode: Mode) -> Mode | None:
        """Name the weakest mode below this one that has held a secret which new things take."""
        in_use = [self[self.newest(needs_pin=each)] for each in (True, False) if self]
        strengths = (FILE.strength if each.exposed else each.level // 2 for each in in_use)
        weakest = min(strengths, default=mode.strength)
        return BY_STRENGTH[weakest] if weakest < mode.strength else None

    def plus(self, *secrets: Secret) -> "Ring":
        if len(self) + len(secrets) > MAX_SECRETS:
            raise RingFull(NO_MORE_SECRETS)
        return Ring((*self, *secrets))

    def joined(self, other: "Ring") -> "Ring":
        """Add the secrets of a twin. Each is as exposed as it is on the weaker of the two cards."""
        joined = {each.value: each for each in self}
        for theirs in other:
            own = joined.get(theirs.value, theirs)
            exposed, level = own.exposed or theirs.exposed, min(own.level, theirs.level)
            joined[theirs.value] = own._replace(exposed=exposed, level=level)
        return Ring(joined.values())

    def in_mode(self, mode: Mode, *, has_device_key: bool = True) -> "Ring":
        """Note for good that this protection has held the secrets, and which it leaves open."""
        level = level_of(mode, has_device_key=has_device_key)
        return Ring(
            each._replace(
                exposed=each.exposed or _is_open(each, mode), level=min(each.level, level)
            )
            for each in self
        )

    def as_stored(self, mode: Mode) -> "Ring":
        """Leave out the values that this mode seals, which gives the ring as the card shows it."""
        return Ring(
            each
            if _is_open(each, mode)
            else each._replace(value=None, kept_probe_key=each.probe_key)
            for each in self
        )

    def with_values(self, values: list[bytes]) -> "Ring":
        return Ring(
            each._replace(value=value, kept_probe_key=b"")
            for each, value in zip(self, values, strict=True)
        )


def _is_open(secret: Secret, mode: Mode) -> bool:
    return not (secret.needs_pin or mode.seals_all)
