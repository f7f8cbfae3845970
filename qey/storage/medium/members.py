"""Encodes the vital record as a CBOR map. Each member has a number, which no rename can change."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from qey.crypto.symmetric import KdfParameters
from qey.storage.history.items import Item
from qey.storage.secrets.ring import Ring, Secret


class Extent(NamedTuple):
    """Describes how much of a store a backup holds."""

    last_position: int
    large_blob_digest: bytes
    secrets: int
    state: bytes  # see ``snapshot.state_digest``


class LastBackup(NamedTuple):
    """Holds what a key has noted of its last backup. It cannot know where that is now."""

    extent: Extent
    opened_by: bytes  # the name of its recovery code, or ``BY_PASSPHRASE``
    ids: tuple[bytes, ...] = ()  # of that file and those before it that hold the same
    file_name: str = ""
    created: int = 0


class KeptRecipient(NamedTuple):
    """Holds what backups are encrypted to, as the card has it."""

    public_key: bytes
    name: bytes
    shared_key: bytes  # longer than 32 bytes if it is sealed under a secret of the ring


class _Member(NamedTuple):
    field: str
    write: Callable[[Any], Any] = lambda value: value
    read: Callable[[Any], Any] = lambda value: tuple(value) if type(value) is list else value


def _write_ring(ring: Ring) -> list[Any]:
    return [[it.needs_pin, it.exposed, it.value, it.kept_probe_key, it.level] for it in ring]


def _read_ring(stored: list[Any]) -> Ring:
    return Ring(
        Secret(needs_pin=for_pin, exposed=exposed, value=value, kept_probe_key=probe, level=level)
        for for_pin, exposed, value, probe, level in stored
    )


def _write_stretch(kdf: KdfParameters) -> list[Any]:
    return [kdf.salt, kdf.kibibytes, kdf.passes, kdf.lanes]


def _read_stretch(stored: list[Any]) -> KdfParameters:
    salt, kibibytes, passes, lanes = stored
    return KdfParameters(salt=salt, kibibytes=kibibytes, passes=passes, lanes=lanes)


def _write_recipient(kept: KeptRecipient) -> list[Any]:
    return [kept.public_key, kept.name, kept.shared_key]


def _read_recipient(stored: list[Any]) -> KeptRecipient:
    public_key, name, shared_key = stored
    return KeptRecipient(public_key=public_key, name=name, shared_key=shared_key)


def _write_last_backup(last: LastBackup) -> list[Any]:
    held = last.extent
    extent = held.last_position, held.large_blob_digest, held.secrets, held.state
    return [*extent, last.opened_by, last.ids, last.file_name, last.created]


def _read_last_backup(stored: list[Any]) -> LastBackup:
    position, blob, secrets, state, opened_by, ids, file_name, created = stored
    extent = Extent(last_position=position, large_blob_digest=blob, secrets=secrets, state=state)
    return LastBackup(
        extent=extent, opened_by=opened_by, ids=tuple(ids), file_name=file_name, created=created
    )


def _write_items(items: Mapping[bytes, Item]) -> dict[bytes, Any]:
    return {key: item.to_plain() for key, item in items.items()}


def _read_items(stored: dict[bytes, Any]) -> dict[bytes, Item]:
    return {key: Item.from_plain(item) for key, item in stored.items()}


MEMBERS = {
    1: _Member("epoch"),
    2: _Member("protect"),
    3: _Member("counter_ceiling"),
    4: _Member("database_version"),
    5: _Member("ring", _write_ring, _read_ring),
    6: _Member("sealed_secret"),
    7: _Member("stretch", _write_stretch, _read_stretch),
    8: _Member("sealed_ring"),
    9: _Member("guard_state"),
    10: _Member("pin_verifier"),
    11: _Member("key_sites"),
    12: _Member("has_version_1_ids"),
    13: _Member("pin_length"),
    14: _Member("pin_retries"),
    15: _Member("pin_floor"),
    16: _Member("token_nonce"),
    17: _Member("announces_lock"),
    18: _Member("always_uv"),
    19: _Member("min_pin_length"),
    20: _Member("min_pin_length_rps"),
    21: _Member("force_pin_change"),
    22: _Member("long_touch_for_reset"),
    23: _Member("smart_card"),
    24: _Member("policy_items", _write_items, _read_items),
    25: _Member("has_counting_ids"),
    26: _Member("knows_deletions"),
    27: _Member("name"),
    28: _Member("own_recovery", _write_recipient, _read_recipient),
    29: _Member("file_recovery", _write_recipient, _read_recipient),
    30: _Member("ended_codes"),
    31: _Member("last_backup", _write_last_backup, _read_last_backup),
    32: _Member("refreshers"),
    33: _Member("brought_up_to"),
    34: _Member("allowed_weakening"),
}


def to_plain(record: object) -> dict[int, Any]:
    values = ((number, each, getattr(record, each.field)) for number, each in MEMBERS.items())
    return {n: None if value is None else each.write(value) for n, each, value in values}


def fields_in(stored: Mapping[int, Any]) -> dict[str, Any]:
    """Read the members by their fields' names. Raises KeyError for one of a later release."""
    members = ((MEMBERS[number], value) for number, value in stored.items())
    return {each.field: None if value is None else each.read(value) for each, value in members}
