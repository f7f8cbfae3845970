"""What crosses USB: a backup, which its recovery code and a spare can open, and an order."""

import contextlib
import hmac
import os
import struct
from collections.abc import Iterable

from qey.crypto.symmetric import SEAL_OVERHEAD, Seal, derive
from qey.errors import QeyError, too_new
from qey.shared import recovery_code
from qey.shared.recovery_code import BackupRecipient, KeyPair, RecoveryCode

MAGIC, VERSION = b"QEYSEALED", 2

_HEADER = struct.Struct(">9sH8s")  # magic, version, the name of the code
_KEY_SIZE = _MAC_SIZE = 32
HEAD_SIZE = _HEADER.size + _KEY_SIZE + SEAL_OVERHEAD  # up to the end of a spare's file key
_BODY = HEAD_SIZE + 1168  # which follows the code's file key
_ORDER_INFO = b"Qey order"


def pairing_key(secret: bytes, card: BackupRecipient) -> bytes:
    """From a secret that the PIN seals. So a fresh secret ends the pairing, as a new code does."""
    return derive(secret + card.shared_key, "pairing")


def seal(plaintext: bytes, card: BackupRecipient, pairing: bytes | None = None) -> bytes:
    """Anyone who had the public key could encrypt to it, so a MAC shows that a card did."""
    header, file_key = _HEADER.pack(MAGIC, VERSION, card.name), os.urandom(_KEY_SIZE)
    for_a_spare = Seal(pairing or os.urandom(_KEY_SIZE)).close(file_key, header)
    for_the_code = recovery_code.encrypt(file_key, card.public_key, header)
    content = header + for_a_spare + for_the_code + Seal(file_key).close(plaintext, header)
    return content + _mac(card, content)


def unseal(data: bytes | bytearray, recovery_code: RecoveryCode, name: object) -> bytes:
    card, pair = recovery_code.recipient(), recovery_code.key_pair()
    if len(data) >= _HEADER.size + _MAC_SIZE:
        header = bytes(data[: _HEADER.size])
        if (version := _HEADER.unpack(header)[1]) > VERSION:
            raise QeyError(too_new(name, version, VERSION))
        if not hmac.compare_digest(code_name(data), card.name):
            raise QeyError(f"{name} was made for another recovery code, or is damaged.")
        content, mac = memoryview(data)[:-_MAC_SIZE], data[-_MAC_SIZE:]
        if hmac.compare_digest(_mac(card, content), mac):
            if version == 1:
                plaintext = pair.unwrap(content[_HEADER.size :], header)
            else:
                file_key = pair.unwrap(content[HEAD_SIZE:_BODY], header)
                plaintext = open_with(data, file_key) if file_key else None
            if plaintext:
                return plaintext
    raise QeyError(f"{name} has been altered or cut short.")


def paired_file_key(head: bytes, pairing_keys: Iterable[bytes]) -> bytes | None:
    header, sealed = head[: _HEADER.size], head[_HEADER.size : HEAD_SIZE]
    return next(filter(None, (Seal(each).open(sealed, header) for each in pairing_keys)), None)


def open_with(data: bytes | bytearray, file_key: bytes) -> bytes | None:
    return Seal(file_key).open(bytes(data[_BODY:-_MAC_SIZE]), bytes(data[: _HEADER.size]))


def code_name(data: bytes | bytearray) -> bytes:
    """Of the code that a backup says it is for."""
    return bytes(data[_HEADER.size - recovery_code.NAME_SIZE : _HEADER.size])


def seal_order(order: bytes, subcommand: int, public_key: bytes) -> bytes:
    """For the key that has just made ``public_key``, so a recording of the bus shows nothing."""
    return recovery_code.encrypt(order, public_key, _ORDER_INFO + bytes([subcommand]))


class OrderReader:
    """The key's end of one order."""

    def __init__(self) -> None:
        self._pair = KeyPair(os.urandom(32))
        self.public_key = self._pair.public_bytes()

    def open(self, sealed: bytes, subcommand: int) -> bytes | None:
        with contextlib.suppress(ValueError):
            return self._pair.unwrap(sealed, _ORDER_INFO + bytes([subcommand]))
        return None


def _mac(card: BackupRecipient, content: bytes | memoryview) -> bytes:
    return hmac.digest(derive(card.shared_key, "recovery/backup"), content, "sha256")
