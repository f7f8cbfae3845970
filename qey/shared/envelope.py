"""Encrypts what crosses USB: a backup, which its recovery code and a spare open, and a secret.

A backup is a header, its file key for a spare and for the code, the body, a MAC and a checksum.
The header has the summary. Version 2 had neither summary nor checksum, and version 1 no file key.
"""

import contextlib
import hashlib
import hmac
import os
import struct
from collections.abc import Iterable
from typing import NamedTuple

from qey.crypto.symmetric import SEAL_OVERHEAD, Seal, derive
from qey.errors import QeyError, too_new
from qey.shared.limits import BACKUP_ID_SIZE
from qey.shared.recovery_code import BackupRecipient, KeyPair, RecoveryCode, encrypt
from qey.shared.summary import Summary

MAGIC, VERSION = b"QEYSEALED", 3
PASSPHRASE_MAGIC = b"QEYBACKUP"  # of the other kind of backup, which never crosses USB
MAX_BACKUP_SIZE = 16 << 20  # twice what a full key of 2.0 needed
HEAD_SIZE = 1024  # holds the header and the spare's file key
CHECKSUM_SIZE = 32

_START = struct.Struct(">9sH8s")  # magic, version, the name of the code
_SUMMARY_SIZE = struct.Struct(">H")
_KEY_SIZE = _MAC_SIZE = 32
_FOR_A_SPARE, _FOR_THE_CODE = _KEY_SIZE + SEAL_OVERHEAD, 1168
_REQUEST_INFO = b"Qey request"


class Header(NamedTuple):
    """Holds what the start of a backup says of it."""

    version: int
    code_name: bytes
    summary: Summary | None  # None in any other version than today's
    encoded: bytes


def read_header(data: bytes) -> Header | None:
    """Read the header of a recovery backup, or return None if this is not the start of one."""
    if len(data) < _START.size + _SUMMARY_SIZE.size or not data.startswith(MAGIC):
        return None
    _, version, code_name = _START.unpack_from(data)
    if version != VERSION:
        return Header(version, code_name, None, data[: _START.size])
    start = _START.size + _SUMMARY_SIZE.size
    end = start + _SUMMARY_SIZE.unpack_from(data, _START.size)[0]
    summary = Summary.decode(data[start:end]) if end <= len(data) else None
    return summary and Header(version, code_name, summary, data[:end])


def code_name(data: bytes) -> bytes:
    """Read the name of the recovery code that a backup says it is for."""
    return data[len(MAGIC) + 2 : _START.size]


def file_id(data: bytes) -> bytes:
    """Name a backup by its hash. A file of today's version ends with that, if it is whole."""
    header = read_header(data)
    content = data[:-CHECKSUM_SIZE] if header and header.summary else data
    return hashlib.sha256(content).digest()[:BACKUP_ID_SIZE]


def has_good_checksum(data: bytes) -> bool:
    return hashlib.sha256(data[:-CHECKSUM_SIZE]).digest() == data[-CHECKSUM_SIZE:]


def pairing_key(secret: bytes, recipient: BackupRecipient) -> bytes:
    """Derive the key by which a twin opens a backup. A fresh secret or a new code changes it."""
    return derive(secret + recipient.shared_key, "pairing")


def seal(
    plaintext: bytes, summary: Summary, recipient: BackupRecipient, pairing: bytes | None = None
) -> bytes:
    """Encrypt a backup. Anyone could encrypt to the public key, so a MAC shows that a key did."""
    encoded, file_key = summary.encode(), os.urandom(_KEY_SIZE)
    header = (
        _START.pack(MAGIC, VERSION, recipient.name) + _SUMMARY_SIZE.pack(len(encoded)) + encoded
    )
    for_a_spare = Seal(pairing or os.urandom(_KEY_SIZE)).close(file_key, header)
    for_the_code = encrypt(file_key, recipient.public_key, header)
    content = header + for_a_spare + for_the_code + Seal(file_key).close(plaintext, header)
    content += _mac(recipient, content)
    return content + hashlib.sha256(content).digest()


def unseal(data: bytes, recovery_code: RecoveryCode, name: object) -> bytes:
    recipient, pair = recovery_code.recipient(), recovery_code.key_pair()
    if header := read_header(data):
        if header.version > VERSION:
            raise QeyError(too_new(name, header.version, VERSION))
        if not hmac.compare_digest(header.code_name, recipient.name):
            raise QeyError(f"{name} was made for another recovery code, or is damaged.")
        if is_whole(data, recipient):
            rest = _content(data, header)[len(header.encoded) :]
            if header.version == 1:
                plaintext = pair.unwrap(rest, header.encoded)
            else:
                file_key = pair.unwrap(rest[_FOR_A_SPARE:][:_FOR_THE_CODE], header.encoded)
                plaintext = open_with(data, file_key) if file_key else None
            if plaintext:
                return plaintext
    raise QeyError(f"{name} has been altered or cut short.")


def is_whole(data: bytes, recipient: BackupRecipient) -> bool:
    """Check every byte of a backup, those too that only the recovery code can decrypt."""
    header = read_header(data)
    if header is None or (header.summary and not has_good_checksum(data)):
        return False
    content = _content(data, header)
    return hmac.compare_digest(_mac(recipient, content), data[len(content) :][:_MAC_SIZE])


def paired_file_key(head: bytes, pairing_keys: Iterable[bytes]) -> bytes | None:
    if (header := read_header(head)) is None:
        return None
    sealed = head[len(header.encoded) :][:_FOR_A_SPARE]
    opened = (Seal(each).open(sealed, header.encoded) for each in pairing_keys)
    return next(filter(None, opened), None)


def open_with(data: bytes, file_key: bytes) -> bytes | None:
    if (header := read_header(data)) is None:
        return None
    body = _content(data, header)[len(header.encoded) + _FOR_A_SPARE + _FOR_THE_CODE :]
    return Seal(file_key).open(bytes(body), header.encoded)


def _content(data: bytes, header: Header) -> memoryview:
    """Return all that the MAC covers."""
    return memoryview(data)[: -_MAC_SIZE - CHECKSUM_SIZE * bool(header.summary)]


def _mac(recipient: BackupRecipient, content: bytes | memoryview) -> bytes:
    return hmac.digest(derive(recipient.shared_key, "recovery/backup"), content, "sha256")


def seal_request(request: bytes, subcommand: int, public_key: bytes) -> bytes:
    """Encrypt a request to a ``SealingKey``, so that a recording of the bus shows nothing."""
    return encrypt(request, public_key, _REQUEST_INFO + bytes([subcommand]))


class SealingKey:
    """Holds a key pair that the Qey makes for one request which has a secret in it."""

    def __init__(self) -> None:
        self._pair = KeyPair(os.urandom(32))
        self.public_key = self._pair.public_bytes()

    def open(self, sealed: bytes, subcommand: int) -> bytes | None:
        with contextlib.suppress(ValueError):
            return self._pair.unwrap(sealed, _REQUEST_INFO + bytes([subcommand]))
        return None
