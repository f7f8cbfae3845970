"""Encodes a backup, and encrypts it for a recovery code or for a passphrase."""

import struct
from typing import NamedTuple

import cbor2

from qey.crypto.symmetric import KdfParameters, Seal
from qey.errors import QeyError
from qey.shared import envelope
from qey.shared.limits import normalized
from qey.shared.recovery_code import BackupRecipient, RecoveryCode
from qey.storage.backups.snapshot import Contents
from qey.storage.errors import require_known_format
from qey.storage.medium import vital
from qey.storage.medium.row import Row
from qey.storage.medium.vital import VitalRecord

MAGIC, VERSION = b"QEYBACKUP", 2

_HEADER = struct.Struct(">9sH16sIBB")  # magic, version, then Argon2id's salt, KiB, passes, lanes
_MAX_KIBIBYTES = 256 * 1024  # a damaged header must not exhaust the Pi's memory
_MAX_PASSES = _MAX_LANES = 16


class Backup(NamedTuple):
    contents: Contents
    created: int  # in Unix time
    writer: bytes = b""  # the name of the key that made it

    def encode(self) -> bytes:
        portable = self.contents.record._replace(guard_state=b"", own_recovery=None, ended_codes=())
        record = {"record": portable._asdict(), "record_version": vital.VERSION}
        origin = {"created": self.created, "writer": self.writer}
        return cbor2.dumps({**self.contents._asdict(), **record, **origin})

    @classmethod
    def decode(cls, plaintext: bytes, name: object) -> "Backup":
        fields = cbor2.loads(plaintext)
        version = fields.get("record_version", 1)
        require_known_format(version, vital.VERSION, name)
        record = VitalRecord.from_fields(fields["record"], version, name)
        rows = [Row(*columns) for columns in fields["rows"]]
        beside = fields.get("edits", {}), fields.get("labels", {})
        contents = Contents(record, rows, fields["large_blob"], fields["had_device_key"], *beside)
        return cls(contents, fields["created"], fields.get("writer", b""))


def seal_backup(backup: Backup, recipient: BackupRecipient) -> bytes:
    """Encrypt a backup for its recovery code, and for a paired spare.

    A key with no PIN has no sealed secret to pair by, so only the recovery code opens its backup.
    """
    ring = backup.contents.record.ring
    secret = ring[ring.newest(needs_pin=True)].value if ring.seals_new_passkeys else None
    return envelope.seal(
        backup.encode(), recipient, secret and envelope.pairing_key(secret, recipient)
    )


def open_backup(data: bytes | bytearray, recovery_code: RecoveryCode, name: object) -> Backup:
    return Backup.decode(envelope.unseal(data, recovery_code, name), name)


def pack(backup: Backup, passphrase: str) -> bytes:
    kdf = KdfParameters.new()
    header = _HEADER.pack(MAGIC, VERSION, *kdf)
    return header + _seal(kdf, passphrase).close(backup.encode(), header)


def unpack(data: bytes, passphrase: str, name: object) -> Backup:
    if len(data) < _HEADER.size:
        raise QeyError(f"{name} is damaged.")
    _, version, *cost = _HEADER.unpack_from(data)
    require_known_format(version, VERSION, name)
    kdf = KdfParameters(*cost)
    if not (
        1 <= kdf.lanes <= _MAX_LANES
        and 1 <= kdf.passes <= _MAX_PASSES
        and 8 * kdf.lanes <= kdf.kibibytes <= _MAX_KIBIBYTES
    ):
        raise QeyError(f"{name} is damaged.")
    plaintext = _seal(kdf, passphrase).open(data[_HEADER.size :], data[: _HEADER.size])
    if plaintext is None:
        raise QeyError(f"The passphrase is wrong, or {name} is damaged.")
    return Backup.decode(plaintext, name)


def _seal(kdf: KdfParameters, passphrase: str) -> Seal:
    return kdf.seal(normalized(passphrase).encode(errors="surrogateescape"))
