"""Encrypts what crosses USB: a backup, which its recovery code and a spare open, and a secret."""

import contextlib
import hmac
import os
import struct
from collections.abc import Iterable

from qey.crypto.symmetric import SEAL_OVERHEAD, Seal, derive
from qey.errors import QeyError, too_new
from qey.shared.recovery_code import NAME_SIZE, BackupRecipient, KeyPair, RecoveryCode, encrypt

MAGIC, VERSION = b"QEYSEALED", 2
MAX_BACKUP_SIZE = 16 << 20  # twice what a full key needs

_HEADER = struct.Struct(">9sH8s")  # magic, version, the name of the code
_KEY_SIZE = _MAC_SIZE = 32
HEAD_SIZE = _HEADER.size + _KEY_SIZE + SEAL_OVERHEAD  # up to the end of a spare's file key
_BODY = HEAD_SIZE + 1168  # which follows the code's file key
_REQUEST_INFO = b"Qey request"


def pairing_key(secret: bytes, recipient: BackupRecipient) -> bytes:
    """Derive the key by which a twin opens a backup. A fresh secret or a new code changes it."""
    return derive(secret + recipient.shared_key, "pairing")


def seal(plaintext: bytes, recipient: BackupRecipient, pairing: bytes | None = None) -> bytes:
    """Encrypt a backup. Anyone could encrypt to the public key, so a MAC shows that a card did."""
    header, file_key = _HEADER.pack(MAGIC, VERSION, recipient.name), os.urandom(_KEY_SIZE)
    for_a_spare = Seal(pairing or os.urandom(_KEY_SIZE)).close(file_key, header)
    for_the_code = encrypt(file_key, recipient.public_key, header)
    content = header + for_a_spare + for_the_code + Seal(file_key).close(plaintext, header)
    return content + _mac(recipient, content)


def unseal(data: bytes | bytearray, recovery_code: RecoveryCode, name: object) -> bytes:
    recipient, pair = recovery_code.recipient(), recovery_code.key_pair()
    if len(data) >= _HEADER.size + _MAC_SIZE:
        header = bytes(data[: _HEADER.size])
        if (version := _HEADER.unpack(header)[1]) > VERSION:
            raise QeyError(too_new(name, version, VERSION))
        if not hmac.compare_digest(code_name(data), recipient.name):
            raise QeyError(f"{name} was made for another recovery code, or is damaged.")
        if is_whole(data, recipient):
            content = memoryview(data)[:-_MAC_SIZE]
            if version == 1:
                plaintext = pair.unwrap(content[_HEADER.size :], header)
            else:
                file_key = pair.unwrap(content[HEAD_SIZE:_BODY], header)
                plaintext = open_with(data, file_key) if file_key else None
            if plaintext:
                return plaintext
    raise QeyError(f"{name} has been altered or cut short.")


def is_whole(data: bytes | bytearray, recipient: BackupRecipient) -> bool:
    """Check every byte of a backup, those too that only the recovery code can decrypt."""
    return hmac.compare_digest(_mac(recipient, memoryview(data)[:-_MAC_SIZE]), data[-_MAC_SIZE:])


def paired_file_key(head: bytes, pairing_keys: Iterable[bytes]) -> bytes | None:
    header, sealed = head[: _HEADER.size], head[_HEADER.size : HEAD_SIZE]
    return next(filter(None, (Seal(each).open(sealed, header) for each in pairing_keys)), None)


def open_with(data: bytes | bytearray, file_key: bytes) -> bytes | None:
    return Seal(file_key).open(bytes(data[_BODY:-_MAC_SIZE]), bytes(data[: _HEADER.size]))


def code_name(data: bytes | bytearray) -> bytes:
    """Read the name of the recovery code that a backup says it is for."""
    return bytes(data[_HEADER.size - NAME_SIZE : _HEADER.size])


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


def _mac(recipient: BackupRecipient, content: bytes | memoryview) -> bytes:
    return hmac.digest(derive(recipient.shared_key, "recovery/backup"), content, "sha256")
