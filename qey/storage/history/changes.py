"""Names what a merge changes on a key, by comparing what it shows before and after."""

from collections.abc import Hashable, Iterator, Mapping

from qey.shared.changes import Change, Changes, Effect
from qey.shared.kinds import IN_SLOTS, Purpose, Tally
from qey.shared.openpgp import PIN_STATUS, Touch
from qey.shared.otp import PASSWORD, Stored
from qey.shared.words import counted
from qey.storage.history import keys, policy
from qey.storage.history.items import Item
from qey.storage.history.layout import Layout, Placed, touch_of

Items = Mapping[bytes, Item]


def between(own: Items, before: Layout, merged: Items, after: Layout) -> Changes:
    """Compare a key's own items and layout with the merged ones."""
    old, new = _shown(before), _shown(after)
    added = [placed for identity, (_, placed) in new.items() if identity not in old]
    named = [
        change
        for identity, (key, placed) in old.items()
        for change in _of_thing(key, placed, new[identity][1] if identity in new else None)
    ]
    named += [_change(Effect.SET_ASIDE, b"", each) for each in added if _waits_for_a_slot(each)]
    named += [_change(Effect.CHANGED, b"", each, "set") for each in added if _is_password(each)]
    named += [*_of_policy(own, merged), *_of_blobs(own, merged)]
    tally = Tally.of_purposes(each.thing.purpose for each in added)
    return Changes(tally, sorted(named, key=lambda each: (each.effect, each.site, each.name)))


def _shown(layout: Layout) -> dict[Hashable, tuple[bytes, Placed]]:
    """Index the rows by what the owner takes for one thing."""

    def identity(key: bytes, placed: Placed) -> Hashable:
        if placed.thing.purpose is Purpose.OTP:
            return Stored.decode(placed.thing.data).origin
        return placed.thing.handle if placed.thing.purpose is Purpose.SETTING else key

    return {identity(key, each): (key, each) for key, each in layout.items() if each.is_shown}


def _of_thing(key: bytes, old: Placed, new: Placed | None) -> Iterator[Change]:
    purpose = old.thing.purpose
    if purpose is Purpose.SETTING:
        if new is None or new.thing.data != old.thing.data:
            guards = _is_password(old) or (old.thing.handle, old.thing.data) == (PIN_STATUS, b"\0")
            effect = Effect.WEAKENED if guards else Effect.CHANGED
            yield _change(effect, key, old, "changed" if new else "removed")
        return
    if new is None:
        yield _change(Effect.DELETED, key, old)
        return
    if (new.thing.name, new.thing.display_name) != (old.thing.name, old.thing.display_name):
        renamed = new.thing.name if new.thing.name != old.thing.name else new.thing.display_name
        yield _change(Effect.CHANGED, key, old, f"now {renamed}")
    if purpose in IN_SLOTS and old.aside and not new.aside:
        yield _change(Effect.CHANGED, key, old, "now in use")
    if purpose is Purpose.OTP and _asks_touch(old) != _asks_touch(new):
        yield _of_touch(key, old, Touch(_asks_touch(old)), Touch(_asks_touch(new)))
    if purpose is Purpose.OPENPGP and touch_of(old.thing) != touch_of(new.thing):
        yield _of_touch(key, old, touch_of(old.thing), touch_of(new.thing))


def _of_touch(key: bytes, placed: Placed, old: Touch, new: Touch) -> Change:
    effect = Effect.CHANGED if Touch.safest([old, new]) == new else Effect.WEAKENED
    return _change(effect, key, placed, new.words)


def _of_policy(own: Items, merged: Items) -> Iterator[Change]:
    for setting in policy.SETTINGS:
        old, new = policy.value_of(own, setting), policy.value_of(merged, setting)
        if new != old and (old or new):
            weaker = setting.protects and setting.safer([old, new]) != new
            detail = {bool: "on" if new else "off", int: f"now {new}"}.get(type(new), "changed")
            effect = Effect.WEAKENED if weaker else Effect.CHANGED
            yield Change(effect, keys.of_policy(setting.name), "(setting)", setting.noun, detail)


def _of_blobs(own: Items, merged: Items) -> Iterator[Change]:
    """Count the large blobs that go. Sites replace them all the time, and none has a name."""
    held = (key for key, item in own.items() if key.startswith(keys.BLOB) and item.versions)
    if gone := sum(not merged[key].versions for key in held):
        entries = counted(gone, "entry", "entries")
        yield Change(Effect.CHANGED, b"", "(large blobs)", entries, "replaced or removed by sites")


def _change(effect: Effect, key: bytes, placed: Placed, detail: str = "") -> Change:
    return Change(effect, key, *placed.thing.names(), detail)


def _asks_touch(account: Placed) -> bool:
    return Stored.decode(account.thing.data).touch


def _is_password(placed: Placed) -> bool:
    return (placed.thing.purpose, placed.thing.handle) == (Purpose.SETTING, PASSWORD)


def _waits_for_a_slot(placed: Placed) -> bool:
    return placed.aside and placed.thing.purpose in IN_SLOTS
