"""Treats each setting of the vital record as an item, and settles two versions by the safer."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import cbor2

from qey.storage.history import keys
from qey.storage.history.items import KEPT, LAST_NUMBERED, Item, Version
from qey.storage.medium.vital import VitalRecord

# The record is small, so it forgets a setting's past when that grows longer. The safer value then
# holds once more.
_MOST_RETIRED = 128


class Setting(NamedTuple):
    name: str  # in the item's key, and so a part of the format
    field: str
    noun: str
    safer: Callable[[Iterable[Any]], Any]
    protects: bool = True


def _fewest(lists: Iterable[tuple[bytes, ...]]) -> tuple[bytes, ...]:
    """Choose the shortest list of RPs. An empty one was never set, since CTAP cannot clear it."""
    return min(lists, key=lambda each: (not each, len(each), each))


ALWAYS_UV = Setting("always-UV", "always_uv", "always asking for the PIN", max)
MIN_PIN_LENGTH = Setting("PIN length", "min_pin_length", "the least length of a PIN", max)
PIN_LENGTH_RPS = Setting(
    "PIN length RPs", "min_pin_length_rps", "the sites that learn that length", _fewest, False
)
LONG_TOUCH = Setting("long touch", "long_touch_for_reset", "the long touch for a reset", max)
SMART_CARD = Setting("smart card", "smart_card", "the smart card", max, False)
SETTINGS = (ALWAYS_UV, MIN_PIN_LENGTH, PIN_LENGTH_RPS, LONG_TOUCH, SMART_CARD)


def items_of(record: VitalRecord) -> dict[bytes, Item]:
    found = {keys.of_policy(each.name): _item(record, each) for each in SETTINGS}
    return {key: item for key, item in found.items() if item.versions}


def _item(record: VitalRecord, setting: Setting) -> Item:
    """Read a setting. A value that was never edited has an id that any twin derives alike."""
    if stored := record.policy_items.get(keys.of_policy(setting.name)):
        return stored
    if (value := getattr(record, setting.field)) is None:
        return Item()
    encoded = cbor2.dumps(value)
    derived = int.from_bytes(hashlib.sha256(encoded).digest()[:8]) % KEPT | LAST_NUMBERED + 1
    return Item(frozenset([Version(derived, encoded)]))


def edited(record: VitalRecord, setting: Setting, value: object) -> VitalRecord:
    """Change a setting as the owner's edit. An empty key has no twin, and needs no history yet."""
    if value == getattr(record, setting.field):
        return record
    if not record.empty:
        item = _bounded(_item(record, setting)).edited(cbor2.dumps(value))
        record = record._replace(
            policy_items={**record.policy_items, keys.of_policy(setting.name): item}
        )
    return _with(record, setting, value)


def value_of(items: Mapping[bytes, Item], setting: Setting) -> Any:
    """Settle a setting, or return None if it has no version."""
    versions = items.get(keys.of_policy(setting.name), Item()).versions
    values = (cbor2.loads(each.value) for each in versions)
    return setting.safer(tuple(v) if type(v) is list else v for v in values) if versions else None


def applied(record: VitalRecord, items: Mapping[bytes, Item]) -> VitalRecord:
    """Give the record the settings of a history."""
    stored = {}
    for setting in SETTINGS:
        if (value := value_of(items, setting)) is not None:
            key = keys.of_policy(setting.name)
            record, stored[key] = _with(record, setting, value), _bounded(items[key])
    return record._replace(policy_items=stored)


def _with(record: VitalRecord, setting: Setting, value: Any) -> VitalRecord:
    return record._replace(**{setting.field: value})


def _bounded(item: Item) -> Item:
    return item if len(item.retired) <= _MOST_RETIRED else Item(item.versions)
