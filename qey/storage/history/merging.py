"""Merges histories. The result does not depend on their order, on repetition or on any clock."""

from collections.abc import Mapping
from typing import NamedTuple

from qey.storage.history.items import Item
from qey.storage.secrets.ring import Ring


class History(NamedTuple):
    """Holds all that twins share. The PIN, the protection and the recovery code are not in it.

    The ring and the items are sets. Their order, oldest first, only serves to list things.
    """

    ring: Ring
    items: Mapping[bytes, Item]  # by a key from ``keys``
    counter_ceiling: int = 0
    has_counting_ids: bool = False
    has_version_1_ids: bool = False
    knows_deletions: bool = True  # false if its card may have lost the record of some

    def __repr__(self) -> str:
        return "<a history>"


def merge(one: History, other: History) -> History:
    """Unite two histories whose rings are open."""
    items = dict(one.items)
    for key, item in other.items.items():
        items[key] = items[key].joined(item) if key in items else item
    return History(
        one.ring.joined(other.ring),
        items,
        max(one.counter_ceiling, other.counter_ceiling),
        one.has_counting_ids or other.has_counting_ids,
        one.has_version_1_ids or other.has_version_1_ids,
        one.knows_deletions or other.knows_deletions,
    )
