"""Reads what earlier releases wrote. Only a key or a backup that needs this module imports it.

    Release   Vital record   Credential ids   Passphrase backup   Recovery backup
    1.0       1              1                1                   none
    1.1       2              2                2                   1
    1.2       3              2                2                   1
    2.0       4              3                2                   2
    3.0       5              3                3                   3

An old vital record is rewritten at the first start, and an old PIN verifier is dropped when its PIN
is next given. Ids are kept by sites, and backups by their owners, so both are read for ever.

These differences are a line or two each, and stand beside today's format:

- An id of version 2 has a longer mark and less content: ``contents.ids``.
- Up to 1.2, the rows of SSH and age keys had secret site indexes: ``contents.ids.old_key_sites``.
- Up to 1.2, a PIN guarded the key's one secret directly: ``secrets.pin.Unsealed.open`` and
  ``secrets.guard.CardGuard``.
- 2.0 counted a row's edits, where today it has a note: ``medium.notes.of_edit_count``.
- In 2.0 an OpenPGP key's touch was its slot's setting: ``backups.reading``.
- A recovery backup of version 1 has no file key: ``qey.shared.envelope.unseal``.
"""

from collections.abc import Sequence
from typing import Any

import cbor2

from qey.crypto.symmetric import KdfParameters, Seal, derive
from qey.shared.limits import FIRST_KEY_NAME
from qey.shared.modes import MODES
from qey.shared.recovery_code import BackupRecipient
from qey.storage.backups.snapshot import Contents, Serials
from qey.storage.contents import ids
from qey.storage.errors import require_known_format
from qey.storage.history import keys, policy
from qey.storage.history.items import LAST_NUMBERED, Item, Version
from qey.storage.medium import notes
from qey.storage.medium.members import Extent, KeptRecipient, LastBackup
from qey.storage.medium.row import Row
from qey.storage.medium.vital import VitalRecord
from qey.storage.secrets.guard import Guard
from qey.storage.secrets.pin import Unsealed
from qey.storage.secrets.ring import Ring, Secret, level_of

_LAST_OLD_RECORD = 4
# The members of the record that today's has too, under the names that were stored up to 2.0.
_SAME_MEMBERS = (
    *("epoch", "protect", "counter_ceiling", "database_version", "sealed_secret", "sealed_ring"),
    *("guard_state", "pin_verifier", "key_sites", "has_version_1_ids", "pin_length", "pin_retries"),
    *("pin_floor", "token_nonce", "announces_lock", "always_uv", "min_pin_length"),
    *("min_pin_length_rps", "force_pin_change", "long_touch_for_reset", "ended_codes"),
    *("has_counting_ids", "smart_card"),
)


def vital_fields(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """Convert an older vital record, a map by names, to the fields of today's."""
    old: dict[str, Any] = {name: tuple(v) if type(v) is list else v for name, v in stored.items()}
    if version < _LAST_OLD_RECORD:
        old = _with_ring(old, version)
    fields = {name: old[name] for name in _SAME_MEMBERS if name in old}
    serial, allowed = old.get("twin", (0, ""))
    fields |= {
        "ring": _ranked(Ring(Secret(*each) for each in old["ring"]), old["protect"]),
        "stretch": old["stretch"] and KdfParameters(*old["stretch"]),
        "name": "" if serial or allowed else FIRST_KEY_NAME,
        "allowed_weakening": allowed,
        "policy_items": _always_uv_item(old),
    }
    if own := old.get("own_recovery"):
        recipient = BackupRecipient(*own)
        fields["own_recovery"] = KeptRecipient(own[0], recipient.name, own[1])
    if (position := old.get("backed_up_position")) is not None:
        blob, state = old.get("backed_up_blob", b""), old.get("backed_up_state", b"")
        extent = Extent(position, blob, old.get("backed_up_secrets", 1), state)
        # Version 2 did not note what opens it, so its backup counts for nothing.
        fields["last_backup"] = LastBackup(extent, old.get("backed_up_for", b""))
    return fields


def _always_uv_item(old: dict[str, Any]) -> dict[bytes, Item]:
    """Number always-UV's version by the serial with which 2.0 has dated it, so the later holds.

    A change that no backup has dated counts as early if it is to off. If it is to on, it gets no
    number, and so no twin's value retires it.
    """
    value, (dated, since) = old.get("always_uv", False), old.get("dated_always_uv", (None, 0))
    if dated is not None and dated != value:
        since = old["backup_serial"] + 1
    if value and not dated:
        return {}
    version = Version(min(since, LAST_NUMBERED), cbor2.dumps(value))
    item = Item(frozenset([version]), frozenset([version.id - 1] if since else []))
    return {keys.of_policy(policy.ALWAYS_UV.name): item} if old["ring"] else {}


def _ranked(ring: Ring, protect: str) -> Ring:
    """Give each secret a level. Only those in use are known to be as well guarded as the key."""
    in_use = {each.needs_pin: number for number, each in enumerate(ring)}.values()
    level = level_of(MODES[protect])
    return Ring(each._replace(level=level * (n in in_use)) for n, each in enumerate(ring))


def backup_in(plaintext: bytes, name: object) -> tuple[Contents, int, bytes, Serials]:
    """Read an older backup of either kind, and give its contents, time, writer and serials."""
    fields = cbor2.loads(plaintext)
    version = fields.get("record_version", 1)
    require_known_format(version, _LAST_OLD_RECORD, name)
    record = VitalRecord.from_plain(fields["record"], version, name)
    rows = [Row(*columns) for columns in fields["rows"]]
    counted = ((key, notes.of_edit_count(n)) for key, n in fields.get("edits", {}).items())
    contents = Contents(
        record,
        rows,
        fields["large_blob"],
        fields["had_device_key"],
        {keys.of_row(credential): note for credential, note in counted if note},
        fields.get("labels", {}),
    )
    serial = fields["record"].get("backup_serial") or fields["created"]
    _, of_blobs = fields["record"].get("dated_blob", (None, serial))
    return contents, fields["created"], fields.get("writer", b""), Serials(serial, of_blobs)


def _with_ring(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """Convert a record of 1.2 or before to one of 2.0. An absent member has its default."""
    # A key had one secret in place of the ring, and every credential sent the counter.
    seals_all = MODES[fields["protect"]].seals_all
    secret, probe_key = fields.pop("secret"), fields.pop("probe_key", None) or b""
    in_use = bool(secret or fields["sealed_secret"])
    fields["ring"] = [(False, not seals_all, secret, probe_key)] if in_use else []
    fields["has_counting_ids"] = in_use
    if version == 1:  # in which the mode implied always-UV
        fields["always_uv"] = fields.get("always_uv", False) or seals_all
        fields["database_version"] = 1
        fields["has_version_1_ids"] = in_use
    return fields


def replace_pin_verifier(
    record: VitalRecord, guard: Guard, held: Unsealed, pin_hash: bytes
) -> Unsealed:
    """Seal a new secret under the PIN of a "file" store, which up to 1.2 only verified its PIN.

    An old block of the card may keep the verifier, and so give this PIN away. The new secret
    therefore counts as exposed, and the key is sealed only once it has another PIN.
    """
    secret = Secret.new(needs_pin=True, exposed=True)
    held = Unsealed.of(held.ring.plus(secret), leaked_pin=pin_hash)
    guard.finish(guard.seal(held.sealed_in(record), held.master_key, pin_hash))
    return held


def open_version_1_id(secret: bytes, credential_id: bytes, rp_id_hash: bytes) -> bytes | None:
    """Decrypt the content of an id of version 1, which is in AES-GCM and has no mark."""
    version, sealed = credential_id[:1], credential_id[1:]
    return Seal(derive(secret, "credential id")).open(sealed, version + rp_id_hash)


def first_possible_id(sealed: Secret, credential_ids: Sequence[bytes]) -> bytes | None:
    """Return the first id that a locked key from 1.0 cannot tell from one of its own.

    An id of version 1 has no mark. A key that has given out such ids must own to them all, or it
    would turn away its own; and to all marked ones as well, until it has its probe key.
    """
    possible = [each for each in credential_ids if ids.has_version_1_form(each)]
    if not sealed.probe_key:
        possible += filter(ids.has_mark, credential_ids)
    return next(iter(possible), None)
