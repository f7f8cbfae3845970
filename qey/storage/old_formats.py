"""Reads what earlier releases wrote. Only a key or a backup that needs this module imports it.

    Release   Vital record   Credential ids   Passphrase backup   Recovery backup
    1.0       1              1                1                   none
    1.1       2              2                2                   1
    1.2       3              2                2                   1
    2.0       4              3                2                   2

An old vital record is rewritten at the first start, and an old PIN verifier is dropped when its PIN
is next given. Ids are kept by sites, and backups by their owners, so both are read for ever.

These differences are a line or two each, and stand beside today's format:

- An id of version 2 has a longer mark and less content: ``contents.ids``.
- Up to 1.2, the rows of SSH and age keys had secret site indexes: ``contents.ids.old_key_sites``.
- Up to 1.2, a PIN guarded the key's one secret directly: ``secrets.pin.Unsealed.open`` and
  ``secrets.guard.CardGuard``.
- A backup of 1.0 does not name the version of its record: ``backups.archive.Backup.decode``.
- A recovery backup of version 1 has no file key: ``qey.shared.envelope.unseal``.
"""

from collections.abc import Sequence
from typing import Any

from qey.crypto.symmetric import Seal, derive
from qey.shared.modes import MODES
from qey.storage.contents import ids
from qey.storage.medium.vital import VitalRecord
from qey.storage.secrets.guard import Guard
from qey.storage.secrets.pin import Unsealed
from qey.storage.secrets.ring import Secret

# By these, 2.0.0 passed recovery codes between twins.
_DROPPED_FIELDS = ("dated_code", "former_codes")


def upgrade_vital_fields(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """Convert the fields of an older vital record to today's. An absent field has its default."""
    fields = {name: value for name, value in stored.items() if name not in _DROPPED_FIELDS}
    if version >= 4:
        return fields
    # A key had one secret in place of the ring, and every credential sent the counter.
    seals_all = MODES[fields["protect"]].seals_all
    secret, probe_key = fields.pop("secret"), fields.pop("probe_key", None) or b""
    in_use = bool(secret or fields["sealed_secret"])
    fields["ring"] = [Secret(False, not seals_all, secret, probe_key)] if in_use else []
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
