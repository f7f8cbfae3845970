"""Defines a recovery backup once it is open, encodes its body, and joins several into one."""

import functools
import hmac
from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import NamedTuple

import cbor2

from qey.crypto.symmetric import derive
from qey.shared.changes import Change
from qey.shared.limits import FIRST_KEY_NAME
from qey.shared.summary import LATEST_TIME, Summary
from qey.shared.words import counted
from qey.storage.backups import reading
from qey.storage.backups.snapshot import Contents, Guarded, Serials
from qey.storage.history import changes, keys, layout, policy
from qey.storage.history.items import Item
from qey.storage.history.layout import Layout
from qey.storage.history.merging import History, merge
from qey.storage.secrets.ring import Ring, Secret

_LEAST_STEP = 1024  # by which the body's size grows


class Member(IntEnum):
    ring = 1
    items = 2
    counter_ceiling = 3
    has_counting_ids = 4
    has_version_1_ids = 5
    knows_deletions = 6
    aside = 7
    had_device_key = 8
    pin_length = 9
    announces_lock = 10


class Backup(NamedTuple):
    """Holds a history, and what a restore needs to know of the key that it was taken from."""

    history: History
    summary: Summary
    aside: frozenset[bytes]  # the items that were not in use, where two have one slot
    had_device_key: bool
    pin_length: int
    announces_lock: bool
    ids: tuple[bytes, ...] = ()  # of the files that it was read from
    serials: Serials | None = None  # only of an earlier release's
    first: "Backup | None" = None  # only of a join: the backup of the key that it stands for

    @classmethod
    def of(
        cls, contents: Contents, created: int, writer: bytes = b"", *, partial: bool = False
    ) -> "Backup":
        """Make a backup of all that the open secrets of a card's ring reveal."""
        record, (history, shown, *_) = contents.record, reading.read(contents)
        summary = Summary(
            twins=history.ring.twins,
            writer=writer,
            key_name=record.name or writer[:2].hex() or FIRST_KEY_NAME,
            created=min(created, LATEST_TIME),
            mode=record.mode,
            partial=partial,
            digest=_digest(history),
            held=layout.tally(shown),
        )
        aside = frozenset(shown.keys() - layout.in_use(shown))
        about = contents.had_device_key, record.pin_length, record.announces_lock
        return cls(history, summary, aside, *about)

    @property
    def guarded(self) -> Guarded:
        least = policy.value_of(self.history.items, policy.MIN_PIN_LENGTH)
        return Guarded(self.summary.mode, self.had_device_key, self.pin_length, least)

    def layout(self) -> Layout:
        return layout.lay_out(self.history.items, self.history.items.keys() - self.aside)

    def beyond(self, other: "Backup") -> list[str]:
        """Name the secrets, things and deletions in this backup that the other has never had."""
        known, secrets = other.history.items, {each.value for each in other.history.ring}
        more = {key: placed for key, placed in self.layout().items() if key not in known}
        has_more_secrets = any(each.value not in secrets for each in self.history.ring)
        gone = sum(
            not known[key].joined(item).versions
            for key, item in self.history.items.items()
            if key.startswith(keys.ROW) and key in known and known[key].versions
        )
        deletions = [counted(gone, "deletion", "deletions")] if gone else []
        return ["a secret"] * has_more_secrets + layout.tally(more).parts() + deletions

    def losses(self) -> list[Change]:
        """Name what the twins' backups in a join delete or weaken of the first one's."""
        if self.first is None:
            return []
        before = self.first.history.items, self.first.layout()
        found = changes.between(*before, self.history.items, self.layout())
        return [each for each in found.named if each.takes_away]

    def keeping(self, items: Collection[bytes]) -> "Backup":
        """Keep these things in a join as its first backup has them. A twin follows later."""
        if not (self.first and items):
            return self
        own = self.first.history
        kept = {key: own.items[key].kept() for key in items if key in own.items}
        return self._with(merge(self.history, own._replace(items=kept)))

    def _with(self, history: History) -> "Backup":
        """Hold a larger history. The keys that are in their slots stay there."""
        in_slots = self.first or self
        shown = layout.lay_out(history.items, in_slots.history.items.keys() - in_slots.aside)
        return self._replace(
            history=history,
            summary=self.summary._replace(digest=_digest(history), held=layout.tally(shown)),
            aside=frozenset(shown.keys() - layout.in_use(shown)),
        )

    def encode(self) -> bytes:
        """Encode the body, and pad it by up to a sixteenth, which hides the lengths of names."""
        history = self.history
        body = cbor2.dumps(
            {
                Member.ring: _plain_ring(history.ring),
                Member.items: {key: item.to_plain() for key, item in history.items.items()},
                Member.counter_ceiling: history.counter_ceiling,
                Member.has_counting_ids: history.has_counting_ids,
                Member.has_version_1_ids: history.has_version_1_ids,
                Member.knows_deletions: history.knows_deletions,
                Member.aside: sorted(self.aside),
                Member.had_device_key: self.had_device_key,
                Member.pin_length: self.pin_length,
                Member.announces_lock: self.announces_lock,
            }
        )
        step = max(_LEAST_STEP, 1 << len(body).bit_length() >> 5)
        return len(body).to_bytes(4) + body + bytes(-len(body) % step)

    @classmethod
    def decode(cls, padded: bytes, summary: Summary) -> "Backup":
        body = cbor2.loads(padded[4 : 4 + int.from_bytes(padded[:4])])
        ring = Ring(
            Secret(needs_pin=for_pin, exposed=exposed, value=value, level=level)
            for value, for_pin, exposed, level in body[Member.ring]
        )
        history = History(
            ring=ring,
            items={key: Item.from_plain(item) for key, item in body[Member.items].items()},
            counter_ceiling=body[Member.counter_ceiling],
            has_counting_ids=body[Member.has_counting_ids],
            has_version_1_ids=body[Member.has_version_1_ids],
            knows_deletions=body[Member.knows_deletions],
        )
        return cls(
            history=history,
            summary=summary,
            aside=frozenset(body[Member.aside]),
            had_device_key=body[Member.had_device_key],
            pin_length=body[Member.pin_length],
            announces_lock=body[Member.announces_lock],
        )

    def __repr__(self) -> str:
        return "<a backup>"


def join(backups: Sequence[Backup]) -> Backup:
    """Join the backups of twins. The first gives the name, and keeps its keys in their slots.

    The result counts as guarded as the strongest of them, so no protection is lost unasked.
    """
    if len(backups) == 1:
        return backups[0]
    backups = _one_of_each_older_key(backups)
    if all(each.serials for each in backups):  # which the computer cannot order unopened
        backups.sort(key=lambda each: each.summary.key_name != FIRST_KEY_NAME)
    first, summaries = backups[0], [each.summary for each in backups]
    history = functools.reduce(merge, (each.history for each in backups))
    summary = first.summary._replace(
        mode=max((each.mode for each in summaries), key=lambda mode: mode.strength),
        partial=all(each.partial for each in summaries),
        covers=[id for each in summaries for id in each.covers],
    )
    return first._replace(
        summary=summary,
        had_device_key=any(each.had_device_key for each in backups),
        pin_length=max(each.pin_length for each in backups),
        ids=tuple(id for each in backups for id in each.ids),
        first=first.first or first,
    )._with(history)


def _one_of_each_older_key(backups: Sequence[Backup]) -> list[Backup]:
    """Fold the backups of each key of an earlier release into its last, in its first's place."""
    groups: dict[bytes | int, list[Backup]] = defaultdict(list)
    for number, each in enumerate(backups):
        groups[each.summary.writer if each.serials else number].append(each)
    ordered = (
        sorted(it, key=lambda each: each.serials or (), reverse=True) for it in groups.values()
    )
    return [functools.reduce(_with_earlier, each) for each in ordered]


def _with_earlier(later: Backup, earlier: Backup) -> Backup:
    """Add to an earlier release's backup what only a former one of the same key has.

    Those releases kept no history of settings or large blobs, so a plain merge would bring old
    values back. An entry that a later array lacks has been removed, since an array is one write.
    """
    assert later.serials and earlier.serials
    known, left = later.history.items, {}
    has_array = bool(layout.blob_entries(known))
    for key, item in earlier.history.items.items():
        if key in known or key.startswith(keys.POLICY):
            continue
        if key.startswith(keys.BLOB) and later.serials.of_blobs > earlier.serials.of_blobs:
            left[key] = item.deleted()
        elif key.startswith(keys.ROW) or not has_array:
            left[key] = item
    return later._replace(
        history=merge(later.history, earlier.history._replace(items=left)),
        aside=later.aside.union(left),
        ids=(*later.ids, *earlier.ids),
    )


def may_join(first: Backup, other: Backup) -> bool:
    """Tell whether another backup is known to come from the first's key, or from its twin.

    An older recovery code does not show that, since a copy of the card is enough to make a backup
    for it. A key that has never had a PIN has nothing that its card does not show.
    """
    ours, theirs = first.history.ring, other.history.ring
    is_proven = ours.is_proven_by(theirs) or not (ours.proofs() or theirs.proofs())
    return ours.began_as(theirs) and is_proven


def _plain_ring(ring: Ring) -> list[list[object]]:
    return [[each.value, each.needs_pin, each.exposed, each.level] for each in ring]


def _digest(history: History) -> bytes:
    """Hash the secrets and the items, without their counters, which move at each use."""
    items = sorted((key, it._replace(counter=0).to_plain()) for key, it in history.items.items())
    secrets = sorted(each.value or b"" for each in history.ring)
    key = derive(history.ring[0].value or b"", "digest")
    return hmac.digest(key, cbor2.dumps([secrets, items]), "sha256")[:16]
