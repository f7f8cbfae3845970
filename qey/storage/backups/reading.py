"""Reads the history out of a card's rows, notes, large blobs and settings."""

from typing import NamedTuple

from qey.crypto.symmetric import unpad
from qey.shared.kinds import Purpose
from qey.shared.openpgp import TOUCH_SETTINGS, PublicKey, Slot, Touch
from qey.storage.backups.snapshot import Contents
from qey.storage.contents import labels
from qey.storage.contents.vault import Ciphers, RowCipher
from qey.storage.history import blobs, keys, policy
from qey.storage.history.items import KEPT, Item, Version
from qey.storage.history.layout import Layout, Placed
from qey.storage.history.merging import History
from qey.storage.history.things import Thing
from qey.storage.medium.notes import IN_PLACE, UNEDITED


class Reading(NamedTuple):
    """Holds a card's history, and how its rows show that now."""

    history: History
    layout: Layout
    positions: dict[bytes, int]  # of every row that opens, by its item's key
    outdated: set[bytes]  # rows that say less than ``layout`` does


def read(contents: Contents) -> Reading:
    """Read all that the open secrets of the record's ring reveal.

    An item whose row is damaged is left out with its note. Its retired ids alone would delete a
    twin's older version, which is then the only one. For the same reason, an OpenPGP key that has
    lost its label retires nothing.
    """
    record = contents.record
    ciphers, layout, positions, cipher_of = Ciphers(record.ring), {}, {}, {}
    for row in contents.rows:
        if unsealed := ciphers.unseal(row):
            found, fields = unsealed
            key, label = keys.of_row(row.credential), contents.labels.get(row.credential)
            thing, counter = Thing.from_row(fields, label and labels.text_of(label))
            layout[key], positions[key] = Placed(thing, counter, row.aside), row.position
            cipher_of[key] = ciphers[found.secret]
    outdated = _move_touches_to_their_keys(layout)

    items = {}
    for key, placed in layout.items():
        note = contents.notes.get(key, UNEDITED)
        if placed.thing.purpose is Purpose.OPENPGP and not placed.thing.label:
            note = note._replace(retired=frozenset())
        item = _with_values(note, key, placed.thing.encode(), cipher_of[key])
        items[key] = item._replace(counter=placed.counter)
    for entry in blobs.entries_of(contents.large_blob):
        key = keys.of_blob(entry)
        items[key] = _with_values(contents.notes.get(key, UNEDITED), key, entry)
    deleted = {key: note for key, note in contents.notes.items() if not note.versions}
    history = History(
        record.ring.in_mode(record.mode, has_device_key=contents.had_device_key),
        deleted | items | policy.items_of(record),
        record.counter_ceiling,
        record.has_counting_ids,
        record.has_version_1_ids,
        record.knows_deletions,
    )
    return Reading(history, layout, positions, outdated)


def _with_values(note: Item, key: bytes, in_place: bytes, cipher: RowCipher | None = None) -> Item:
    """Give a note's versions their values. What is on the card is never taken for deleted."""
    versions = set()
    for id, stored in note.versions:
        opened = cipher.versions.open(stored, key) if cipher and stored != IN_PLACE else None
        versions.add(Version(id, unpad(opened) if opened else in_place))
    return Item(frozenset(versions or [Version(KEPT, in_place)]), note.retired)


def _move_touches_to_their_keys(layout: Layout) -> set[bytes]:
    """Make the touch a part of each OpenPGP key, and return the keys for which that is new.

    A slot's own setting is for its next key. One that weakens the touch is left out of the
    history, so that no twin's key ever gets it.
    """
    slots, touches = {handle: slot for slot, handle in TOUCH_SETTINGS.items()}, {}
    for key, (thing, _, aside) in list(layout.items()):
        if thing.purpose is Purpose.SETTING and thing.handle in slots:
            touch = Touch.decode(thing.data)
            if not aside:
                touches[slots[thing.handle]] = touch
            if touch.lasts or not touch.needed:
                del layout[key]
    moved = set()
    for key, placed in layout.items():
        if placed.thing.purpose is Purpose.OPENPGP and placed.thing.label:
            public, slot = PublicKey.decode(placed.thing.label), Slot(placed.thing.handle[0])
            if public.touch is None:
                label = public._replace(touch=touches.get(slot, Touch())).encode()
                layout[key] = placed._replace(thing=placed.thing._replace(label=label))
                moved.add(key)
    return moved
