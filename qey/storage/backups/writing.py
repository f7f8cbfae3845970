"""Turns a history into the rows, the notes and the large-blob array that a card is to get."""

from collections.abc import Mapping, Sequence

from qey.crypto.symmetric import pad
from qey.storage.backups.reading import Reading
from qey.storage.contents import labels
from qey.storage.contents.vault import Ciphers, RowCipher
from qey.storage.errors import StoreFull
from qey.storage.history import blobs, keys
from qey.storage.history.items import Item, Version
from qey.storage.history.layout import Layout, Placed, blob_entries
from qey.storage.history.merging import History
from qey.storage.medium.database import MOST_ROWS, Entry, Intake
from qey.storage.medium.notes import IN_PLACE, UNEDITED
from qey.storage.medium.vital import PowerUpKey

_PADDED_TO = 256  # so that a note does not give away the length of a name


class Writer:
    """Plans the writes that bring a card from what was read on it to a history. It makes none."""

    def __init__(
        self, power_up_key: PowerUpKey, epoch: int, next_position: int, own: Reading | None = None
    ) -> None:
        self._power_up_key = power_up_key
        self._epoch = epoch
        self._next_position = next_position
        self._items: Mapping[bytes, Item] = own.history.items if own else {}
        self._layout: Layout = own.layout if own else {}
        self._positions = own.positions if own else {}
        self._outdated = own.outdated if own else set()

    def intake(
        self, history: History, layout: Layout, covers: Sequence[bytes], *, new_blobs_first: bool
    ) -> Intake:
        """Plan all the writes. Raises StoreFull."""
        if len(layout) > MOST_ROWS:
            raise StoreFull(f"No key can hold more than {MOST_ROWS:,} things.")
        ciphers, entries, notes = Ciphers(history.ring), [], {}
        for key, item in history.items.items():
            placed = layout.get(key)
            is_rewritten = placed != self._layout.get(key) or key in self._outdated
            if key.startswith(keys.POLICY) or not (is_rewritten or item != self._items.get(key)):
                continue
            if placed is None:
                notes[key] = _note(item, key)
                continue
            entry, cipher = self._entry(key, placed, ciphers)
            entries += [entry] * is_rewritten
            notes[key] = _note(item, key, placed.thing.encode(), cipher)
        # A row that is damaged was not read, and goes too if its item has been deleted.
        gone = {*self._positions, *(key for key in notes if key.startswith(keys.ROW))} - {*layout}
        return Intake(
            entries,
            [key.removeprefix(keys.ROW) for key in gone],
            notes if self._items else {key: it for key, it in notes.items() if it != UNEDITED},
            self._large_blob(history, new_first=new_blobs_first),
            covers,
        )

    def _entry(self, key: bytes, placed: Placed, ciphers: Ciphers) -> tuple[Entry, RowCipher]:
        thing = placed.thing
        found = ciphers.unwrap(thing.id, thing.rp_id_hash)
        assert found is not None  # a history has the secret of each of its things
        if (position := self._positions.get(key)) is None:
            position, self._next_position = self._next_position, self._next_position + 1
        cipher, (fields, label) = ciphers[found.secret], thing.to_row(placed.counter)
        row = cipher.seal(
            fields, found.credential.cred_protect, position, self._epoch, placed.aside
        )
        if label is not None:
            label = labels.pack(self._power_up_key, row.credential, labels.of(thing.handle, label))
        return Entry(row, label=label), cipher

    def _large_blob(self, history: History, *, new_first: bool) -> bytes | None:
        """Seal the new array, if it has other entries. A client reads the first that it can."""
        own, entries = set(blob_entries(self._items)), blob_entries(history.items)
        if own == set(entries):
            return None
        ordered = sorted(entries, key=lambda entry: (entry in own) == new_first)
        return self._power_up_key.seal_large_blob(blobs.array_of(ordered))


def _note(item: Item, key: bytes, in_place: bytes = b"", cipher: RowCipher | None = None) -> Item:
    """Leave out of an item what its row or its array holds, and seal its other values."""

    def stored(value: bytes) -> bytes:
        if cipher is None or value == in_place:
            return IN_PLACE
        size = (len(value) + 1) // _PADDED_TO * _PADDED_TO + _PADDED_TO
        return cipher.versions.close(pad(value, size), key)

    return Item(frozenset(Version(id, stored(value)) for id, value in item.versions), item.retired)
