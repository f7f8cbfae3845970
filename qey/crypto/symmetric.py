"""Provides the key derivation and the authenticated encryption that all of the store uses."""

import os
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_SHA256 = SHA256()
_NONCE_SIZE = 12
_TAG_SIZE = 16
SEAL_OVERHEAD = _NONCE_SIZE + _TAG_SIZE


def hkdf(secret: bytes, info: bytes, length: int = 32) -> bytes:
    """Compute HKDF-SHA-256 with a salt of 32 zero bytes."""
    return HKDF(_SHA256, length, None, info).derive(secret)


def derive(secret: bytes, label: str, length: int = 32) -> bytes:
    """Derive a key for one purpose. Labels are part of the storage format: never change one."""
    return hkdf(secret, b"qey/1/" + label.encode(), length)


def pad(data: bytes, size: int) -> bytes:
    """Pad data to ``size`` with its length and zeros, so that its ciphertext hides that length."""
    padded = (len(data).to_bytes(2) + data).ljust(size, b"\0")
    assert len(padded) == size
    return padded


def unpad(padded: bytes) -> bytes:
    return padded[2 : 2 + int.from_bytes(padded[:2])]


class Seal:
    """Encrypts with AES-256-GCM and a random nonce, which is put before the ciphertext."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def close(self, plaintext: bytes, context: bytes) -> bytes:
        """Encrypt and authenticate the plaintext, with ``context`` as associated data."""
        nonce = os.urandom(_NONCE_SIZE)
        return nonce + self._cipher.encrypt(nonce, plaintext, context)

    def open(self, sealed: bytes, context: bytes) -> bytes | None:
        """Return the plaintext, or None unless this key sealed it for this context."""
        if len(sealed) < SEAL_OVERHEAD:
            return None
        try:
            return self._cipher.decrypt(sealed[:_NONCE_SIZE], sealed[_NONCE_SIZE:], context)
        except InvalidTag:
            return None


class KeyWrap:
    """Encrypts with AES-256-SIV (RFC 5297). What it wraps holds a random key, so needs no nonce."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESSIV(key)

    def close(self, plaintext: bytes, context: bytes) -> bytes:
        return self._cipher.encrypt(plaintext, [context])

    def open(self, wrapped: bytes, context: bytes) -> bytes | None:
        try:
            return self._cipher.decrypt(wrapped, [context])
        except InvalidTag:
            return None


class KdfParameters(NamedTuple):
    """Holds a salt and a cost for Argon2id, which are stored beside whatever they protect."""

    salt: bytes
    kibibytes: int
    passes: int
    lanes: int

    @classmethod
    def new(cls) -> "KdfParameters":
        """Choose a new salt, and the cost that RFC 9106 recommends for little memory.

        That is an eighth of the Pi's memory, and a lane for each of its cores.
        """
        return cls(os.urandom(16), kibibytes=64 * 1024, passes=3, lanes=4)

    def key(self, password: bytes) -> bytes:
        argon2 = Argon2id(
            salt=self.salt,
            length=32,
            iterations=self.passes,
            lanes=self.lanes,
            memory_cost=self.kibibytes,
        )
        return argon2.derive(password)

    def seal(self, password: bytes) -> Seal:
        return Seal(self.key(password))
