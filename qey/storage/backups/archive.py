"""Encrypts a backup for a recovery code, or a card's contents for a passphrase."""

import struct
from enum import IntEnum
from typing import NamedTuple

import cbor2

from qey.crypto.symmetric import KdfParameters, Seal
from qey.errors import QeyError
from qey.shared import envelope
from qey.shared.limits import MOST_COVERED, normalized
from qey.shared.recovery_code import BackupRecipient, RecoveryCode
from qey.storage.backups.backup import Backup
from qey.storage.backups.snapshot import Contents
from qey.storage.errors import require_known_format
from qey.storage.history.items import Item
from qey.storage.medium import members, vital
from qey.storage.medium.row import Row
from qey.storage.medium.vital import VitalRecord

MAGIC, VERSION = envelope.PASSPHRASE_MAGIC, 3

_HEADER = struct.Struct(">9sH16sIBB")  # magic, version, then Argon2id's salt, KiB, passes, lanes
_MAX_KIBIBYTES = 256 * 1024  # a damaged header must not exhaust the Pi's memory
_MAX_PASSES = _MAX_LANES = 16


def seal_backup(backup: Backup, recipient: BackupRecipient) -> bytes:
    """Encrypt a backup for its recovery code, and for a paired spare.

    A key with no PIN has no sealed secret to pair by, so only the recovery code opens its backup.
    """
    ring = backup.history.ring
    secret = ring[ring.newest(needs_pin=True)].value if ring.seals_new_passkeys else None
    covers = [*dict.fromkeys([*backup.ids, *backup.summary.covers])][:MOST_COVERED]
    summary = backup.summary._replace(covers=covers)
    pairing = secret and envelope.pairing_key(secret, recipient)
    return envelope.seal(backup.encode(), summary, recipient, pairing)


def open_backup(data: bytes, recovery_code: RecoveryCode, name: object) -> Backup:
    return decoded(data, envelope.unseal(data, recovery_code, name), name)


def decoded(data: bytes, plaintext: bytes, name: object) -> Backup:
    """Read the body of a recovery backup of any version, once it has been decrypted."""
    header = envelope.read_header(data)
    assert header is not None
    require_known_format(header.version, envelope.VERSION, name)
    if header.summary:
        backup = Backup.decode(plaintext, header.summary)
    else:
        from qey.storage import old_formats

        contents, created, writer, serials = old_formats.backup_in(plaintext, name)
        backup = Backup.of(contents, created, writer)._replace(serials=serials)
    return backup._replace(ids=(envelope.file_id(data),))


class Member(IntEnum):
    record = 1
    record_version = 2
    rows = 3
    large_blob = 4
    had_device_key = 5
    notes = 6
    labels = 7
    created = 8
    partial = 9


class Rescued(NamedTuple):
    """Holds a passphrase backup: a card's contents as they lie, still sealed under its PIN."""

    contents: Contents
    created: int  # in Unix time
    partial: bool = False
    id: bytes = b""  # of the file that it was read from

    def encode(self) -> bytes:
        contents = self.contents
        record = contents.record._replace(guard_state=b"", ended_codes=(), refreshers=())
        return cbor2.dumps(
            {
                Member.record: members.to_plain(record),
                Member.record_version: vital.VERSION,
                Member.rows: [each.pack() for each in contents.rows],
                Member.large_blob: contents.large_blob,
                Member.had_device_key: contents.had_device_key,
                Member.notes: {key: note.to_plain() for key, note in contents.notes.items()},
                Member.labels: contents.labels,
                Member.created: self.created,
                Member.partial: self.partial,
            }
        )

    @classmethod
    def decode(cls, plaintext: bytes, name: object) -> "Rescued":
        body = cbor2.loads(plaintext)
        require_known_format(version := body[Member.record_version], vital.VERSION, name)
        contents = Contents(
            record=VitalRecord.from_plain(body[Member.record], version, name),
            rows=list(filter(None, map(Row.unpack, body[Member.rows]))),
            large_blob=body[Member.large_blob],
            had_device_key=body[Member.had_device_key],
            notes={key: Item.from_plain(note) for key, note in body[Member.notes].items()},
            labels=body[Member.labels],
        )
        return cls(contents, body[Member.created], body[Member.partial])

    def opened(self) -> Backup:
        """Convert all that needs no PIN, or all if ``reprotect.unsealed`` has opened the ring."""
        return Backup.of(self.contents, self.created, partial=self.partial)


def pack(rescued: Rescued, passphrase: str) -> bytes:
    kdf = KdfParameters.new()
    header = _HEADER.pack(MAGIC, VERSION, kdf.salt, kdf.kibibytes, kdf.passes, kdf.lanes)
    return header + _seal(kdf, passphrase).close(rescued.encode(), header)


def unpack(data: bytes, passphrase: str, name: object) -> Rescued:
    if len(data) < _HEADER.size:
        raise QeyError(f"{name} is damaged.")
    _, version, salt, kibibytes, passes, lanes = _HEADER.unpack_from(data)
    require_known_format(version, VERSION, name)
    if not (
        1 <= lanes <= _MAX_LANES
        and 1 <= passes <= _MAX_PASSES
        and 8 * lanes <= kibibytes <= _MAX_KIBIBYTES
    ):
        raise QeyError(f"{name} is damaged.")
    kdf = KdfParameters(salt=salt, kibibytes=kibibytes, passes=passes, lanes=lanes)
    plaintext = _seal(kdf, passphrase).open(data[_HEADER.size :], data[: _HEADER.size])
    if plaintext is None:
        raise QeyError(f"The passphrase is wrong, or {name} is damaged.")
    if version == VERSION:
        return Rescued.decode(plaintext, name)._replace(id=envelope.file_id(data))
    from qey.storage import old_formats

    contents, created, *_ = old_formats.backup_in(plaintext, name)
    return Rescued(contents, created, id=envelope.file_id(data))


def _seal(kdf: KdfParameters, passphrase: str) -> Seal:
    return kdf.seal(normalized(passphrase).encode(errors="surrogateescape"))
