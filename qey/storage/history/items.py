"""Defines an item, which is one thing's versions and the ids of those that are retired."""

import os
from typing import Any, NamedTuple

# An id up to LAST_NUMBERED counts a row's edits, as 2.0 did, so to retire one retires all before
# it. Twins that were upgraded apart thus agree on their ids. A later edit takes a random id.
FIRST = 0
LAST_NUMBERED = (1 << 32) - 1
# An id from here on belongs to a value that the owner has kept, and so is older than any edit.
KEPT = 1 << 63


class Version(NamedTuple):
    id: int
    value: bytes

    def __repr__(self) -> str:
        return "<a version>"


class Item(NamedTuple):
    """Holds what is known of one thing. With no version left, it has been deleted."""

    versions: frozenset[Version] = frozenset()
    retired: frozenset[int] = frozenset()
    counter: int = 0  # of an account's codes or a key's signatures; it only rises

    @classmethod
    def first(cls, value: bytes, counter: int = 0) -> "Item":
        return cls(frozenset([Version(FIRST, value)]), counter=counter)

    def joined(self, other: "Item") -> "Item":
        """Unite two states of the item, and drop the values of the versions that are retired."""
        if self == other:
            return self
        retired = retiring(self.retired, other.retired)
        numbered = max((each for each in retired if each <= LAST_NUMBERED), default=-1)
        versions = self.versions | other.versions
        live = frozenset(each for each in versions if each.id > numbered and each.id not in retired)
        return Item(live, retired, max(self.counter, other.counter))

    def deleted(self) -> "Item":
        ids = frozenset(each.id for each in self.versions)
        return Item(frozenset(), retiring(self.retired, ids), self.counter)

    def edited(self, value: bytes) -> "Item":
        return self.deleted()._replace(versions=frozenset([Version(new_id(), value)]))

    def kept(self) -> "Item":
        """Give each value a new id, so that it outlasts what any twin has done to it so far."""
        versions = frozenset(Version(KEPT | new_id(), each.value) for each in self.versions)
        return self.deleted()._replace(versions=versions)

    def to_plain(self) -> Any:
        """Reduce the item to CBOR's values: its versions, its retired ids and its counter.

        One that has only its first version, as most have, is just that value.
        """
        versions = [[each.id, each.value] for each in sorted(self.versions)]
        if len(versions) == 1 and versions[0][0] == FIRST and not (self.retired or self.counter):
            return versions[0][1]
        return [versions, sorted(self.retired), self.counter]

    @classmethod
    def from_plain(cls, plain: Any) -> "Item":
        if isinstance(plain, bytes):
            return cls.first(plain)
        versions, retired, counter = plain
        return cls(frozenset(Version(id, it) for id, it in versions), frozenset(retired), counter)


def new_id() -> int:
    return int.from_bytes(os.urandom(8)) >> 1 | LAST_NUMBERED + 1


def retiring(retired: frozenset[int], more: frozenset[int]) -> frozenset[int]:
    """Unite two sets of retired ids. Of the numbered ones, the highest stands for them all."""
    ids = retired | more
    numbered = sorted(each for each in ids if each <= LAST_NUMBERED)
    return ids.difference(numbered[:-1])
