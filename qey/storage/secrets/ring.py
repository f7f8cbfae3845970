"""Defines the ring, which holds the secrets from which every credential of a key comes.

A secret is either for second factors, which a touch is enough for, or for what needs the PIN. A new
credential takes the newest of its kind. The ring only grows: flash keeps old blocks, so a secret
that was once within a thief's reach is never trusted with anything new, and is never dropped
either, since its credentials must go on working.
"""

import os
from typing import NamedTuple

from qey.crypto.symmetric import derive
from qey.shared.advice import NO_MORE_SECRETS
from qey.shared.modes import Mode
from qey.storage.errors import RingFull

MAX_SECRETS = 16  # as many as the vital record has room for
NAME_SIZE = 3


class Secret(NamedTuple):
    needs_pin: bool
    exposed: bool  # some card has given it away, to one who does not know the present PIN
    value: bytes | None  # None while it is sealed
    kept_probe_key: bytes = b""  # while it is sealed; a store of version 1 has none until unlocked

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

    def newest(self, *, needs_pin: bool) -> int:
        """Return the place of the newest secret of one kind.

        A ring with no secret for the PIN has only the other kind, which then serves for both.
        """
        of_kind = [number for number, each in enumerate(self) if each.needs_pin == needs_pin]
        return of_kind[-1] if of_kind else len(self) - 1

    def plus(self, *secrets: Secret) -> "Ring":
        if len(self) + len(secrets) > MAX_SECRETS:
            raise RingFull(NO_MORE_SECRETS)
        return Ring((*self, *secrets))

    def joined(self, other: "Ring") -> "Ring":
        """Add the secrets of a twin. A secret is exposed if either card has exposed it."""
        exposed = {each.value for each in other if each.exposed}
        own = Ring(each._replace(exposed=each.exposed or each.value in exposed) for each in self)
        known = {each.value for each in self}
        return own.plus(*(each for each in other if each.value not in known))

    def in_mode(self, mode: Mode) -> "Ring":
        """Mark as exposed, for good, each secret that this mode stores in the open."""
        return Ring(each._replace(exposed=each.exposed or _is_open(each, mode)) for each in self)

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
