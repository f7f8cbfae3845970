"""Describes what an update changes on a key, so that its owner can be asked first."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from qey.shared.kinds import Tally


class Effect(IntEnum):
    DELETED = 0
    WEAKENED = 1
    CHANGED = 2  # it has another name or setting, which is no less safe
    SET_ASIDE = 3  # it is added, and another key has its slot


class Keeps(IntEnum):
    """Says what a restore keeps for good, so that no deletion made so far on a twin takes it."""

    NOTHING = 0
    KEYS = 1  # SSH, age and OpenPGP keys and challenge secrets, which nothing can replace
    ALL = 2  # passkeys and accounts too


class Change(NamedTuple):
    effect: Effect
    item: bytes  # by which the owner can keep it as it is
    site: str  # or the kind of thing, in parentheses
    name: str
    detail: str = ""

    @property
    def takes_away(self) -> bool:
        return self.effect in (Effect.DELETED, Effect.WEAKENED)

    def __repr__(self) -> str:
        return "<a change>"  # so that no site or name reaches a log


class Changes(NamedTuple):
    added: Tally = Tally(0)
    named: Sequence[Change] = ()

    def number(self, effect: Effect) -> int:
        return sum(each.effect is effect for each in self.named)


class Cautions(NamedTuple):
    """Says what the owner of a restored or updated key must know. A passkey has two names."""

    counting: Sequence[tuple[str, str]] = ()  # passkeys that send a signature counter
    others_may_count: bool = False
    has_hotp: bool = False
    keys_aside: int = 0  # because another key has their slot
    can_be_updated: bool = True  # not if the key shares no secret that a PIN seals

    def __repr__(self) -> str:
        return "<cautions>"
