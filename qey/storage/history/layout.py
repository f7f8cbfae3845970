"""Settles what a key shows of a history. Whatever is not shown is kept beside it.

With two                 The key shows
versions of one thing    Either name, by a fixed order, and the safer touch
passkeys of one account  Both
accounts or keys         Both, one with a number after its name. An account that was imported
  of one name            on both twins is shown once
keys in one slot         The one that it uses already. The owner can choose the other
values of a setting      The safer, or either. Of two passwords, the one that it has
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from qey.shared.kinds import KEYS, Purpose, Tally
from qey.shared.limits import MAX_NAME_SIZE
from qey.shared.openpgp import TOUCH_SETTINGS, PublicKey, Touch
from qey.shared.otp import PASSWORD, Stored
from qey.shared.words import folded
from qey.storage.history import keys
from qey.storage.history.items import KEPT, Item
from qey.storage.history.things import Thing


class Placed(NamedTuple):
    """Holds a thing as its row shows it."""

    thing: Thing
    counter: int
    aside: bool = False  # another row has its handle; of those aside, only a passkey is in use

    @property
    def is_shown(self) -> bool:
        return not (self.aside and self.thing.purpose in (Purpose.OTP, Purpose.SETTING))


Layout = dict[bytes, Placed]  # by the item's key, oldest first


def lay_out(items: Mapping[bytes, Item], in_use: Collection[bytes] = ()) -> Layout:
    """Give a row to each thing that has a version. Those ``in_use`` keep their slots."""
    rows = ((key, item) for key, item in items.items() if key.startswith(keys.ROW))
    layout = {key: Placed(_settled(item), item.counter) for key, item in rows if item.versions}

    def of_kind(*purposes: Purpose) -> list[bytes]:
        return [key for key, placed in layout.items() if placed.thing.purpose in purposes]

    def handle(key: bytes) -> Hashable:
        return layout[key].thing.rp_id_hash, layout[key].thing.handle

    def precedence(key: bytes) -> Any:
        thing = layout[key].thing
        if thing.purpose is Purpose.SETTING and thing.handle != PASSWORD:
            # The lower value of the PIN's status is the safer, and the higher of a touch's.
            sign = -1 if thing.handle in TOUCH_SETTINGS.values() else 1
            return [sign * byte for byte in thing.data], key
        return thing.label is None, key not in in_use, key

    _place_accounts(layout, of_kind(Purpose.OTP), items)
    for purpose in KEYS:
        _number_names(layout, of_kind(purpose), lambda thing: folded(thing.name), _renamed_key)
    others = (key for key, placed in layout.items() if placed.thing.purpose is not Purpose.OTP)
    for rivals in _groups(others, handle):
        for key in sorted(rivals, key=precedence)[1:]:
            layout[key] = layout[key]._replace(aside=True)
    return layout


def in_use(layout: Layout) -> set[bytes]:
    return {key for key, placed in layout.items() if not placed.aside}


def tally(layout: Layout) -> Tally:
    return Tally.of_purposes(each.thing.purpose for each in layout.values() if each.is_shown)


def blob_entries(items: Mapping[bytes, Item]) -> list[bytes]:
    found = (item for key, item in items.items() if key.startswith(keys.BLOB))
    return [min(item.versions).value for item in found if item.versions]


def touch_of(thing: Thing) -> Touch:
    return (PublicKey.decode(thing.label).touch if thing.label else None) or Touch()


def _settled(item: Item) -> Thing:
    """Choose one version: a whole one before a damaged one, and an edit before what was kept."""
    if len(item.versions) == 1:
        return Thing.decode(next(iter(item.versions)).value)
    ordered = sorted(item.versions, key=lambda each: (each.id >= KEPT, each.value))
    things = sorted((Thing.decode(each.value) for each in ordered), key=_lacks)
    first = things[0]
    if first.purpose is Purpose.OPENPGP and first.label:
        touch = Touch.safest([touch_of(each) for each in things if each.label])
        return first._replace(label=PublicKey.decode(first.label)._replace(touch=touch).encode())
    return first


def _lacks(thing: Thing) -> tuple[bool, bool]:
    """Rank a version by what it lacks: its label, or the fingerprint that gpg writes there."""
    is_openpgp = thing.purpose is Purpose.OPENPGP and thing.label
    return thing.label is None, bool(is_openpgp) and not any(
        PublicKey.decode(thing.label or b"").fingerprint
    )


def _place_accounts(layout: Layout, accounts: list[bytes], items: Mapping[bytes, Item]) -> None:
    """Show each account once and under an id of its own, with its copies aside under that id."""
    stored = {key: Stored.decode(layout[key].thing.data) for key in accounts}

    def precedence(key: bytes) -> Any:
        was_renamed = bool(items[key].retired)
        return not stored[key].touch, not was_renamed, key

    groups = _groups(accounts, lambda key: stored[key].origin)
    copies = {first: rest for first, *rest in (sorted(each, key=precedence) for each in groups)}
    hidden = set(itertools.chain(*copies.values()))
    shown = [key for key in accounts if key not in hidden]
    _number_names(layout, shown, lambda thing: thing.name, _renamed_account)
    for first, rest in copies.items():
        counter = max(layout[key].counter for key in (first, *rest))
        layout[first] = placed = layout[first]._replace(counter=counter)
        for key in rest:
            copy = layout[key].thing._replace(handle=placed.thing.handle, name=placed.thing.name)
            layout[key] = Placed(copy, layout[key].counter, aside=True)


def _number_names(
    layout: Layout,
    named: list[bytes],
    name_of: Callable[[Thing], str],
    renamed: Callable[[Thing, str], Thing],
) -> None:
    """Put a number after all but one of the things that have the same name."""
    taken = {name_of(layout[key].thing) for key in named}
    for rivals in sorted(map(sorted, _groups(named, lambda key: name_of(layout[key].thing)))):
        numbers = itertools.count(2)
        for key in rivals[1:]:
            numbered = (renamed(layout[key].thing, f" ({number})") for number in numbers)
            free = next(each for each in numbered if name_of(each) not in taken)
            layout[key] = layout[key]._replace(thing=free)
            taken.add(name_of(free))


def _renamed_key(thing: Thing, ending: str) -> Thing:
    cut = thing.name.encode()[: MAX_NAME_SIZE - len(ending)].decode(errors="ignore")
    return thing._replace(name=cut + ending)


def _renamed_account(thing: Thing, ending: str) -> Thing:
    renamed = _renamed_key(thing, ending)
    return renamed._replace(handle=renamed.name.encode())


def _groups(members: Iterable[bytes], by: Callable[[bytes], Hashable]) -> Iterator[list[bytes]]:
    """Yield each set of two or more members that agree in something."""
    groups: dict[Hashable, list[bytes]] = defaultdict(list)
    for member in members:
        groups[by(member)].append(member)
    return (each for each in groups.values() if len(each) > 1)
