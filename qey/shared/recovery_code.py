"""Defines the recovery code, which the owner keeps on paper, and the recipient that a key keeps."""

import base64
import hashlib
import hmac
import os
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.hpke import AEAD

from qey.crypto import hybrid
from qey.crypto.symmetric import derive
from qey.errors import QeyError, Slip, too_new

SECRET_SIZE, _CHECKSUM_SIZE = 20, 5
LENGTH, GROUP = 40, 5
NAME_SIZE = 8

# Crockford's base 32, which has no two characters that look alike in handwriting.
ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_RFC_4648 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_LOOKALIKES = str.maketrans("OIL", "011")

_MAGIC, _VERSION = b"QEYRECOVERY", 1
_HEADER = _MAGIC + _VERSION.to_bytes(2)
_KEY_SIZE = 32
_FILE_SIZE = len(_HEADER) + hybrid.PUBLIC_KEY_SIZE + _KEY_SIZE + 32

_SUITE = hybrid.suite(AEAD.AES_256_GCM)


class KeyPair(hybrid.HybridKey):
    def __init__(self, seed: bytes) -> None:
        super().__init__(_SUITE, seed, "recovery")


def encrypt(plaintext: bytes, public_key: bytes, info: bytes) -> bytes:
    return hybrid.wrap(_SUITE, plaintext, public_key, info)


def plain(text: str) -> str:
    """Reduce a recovery code, or a part of one, to its own characters, however it was typed."""
    typed = filter(str.isalnum, unicodedata.normalize("NFKC", text).upper())
    return "".join(typed).translate(_LOOKALIKES)


class BackupRecipient(NamedTuple):
    """Holds the keys that backups are encrypted to, which are derived from a recovery code.

    They are enough to make a backup and to recognize the recovery code, but not to read a backup or
    to work out the recovery code.
    """

    public_key: bytes
    shared_key: bytes  # a computer that only carries a backup never has it

    def encode(self) -> bytes:
        """Serialize the recipient as a recovery file.

        The file has a checksum, since a damaged public key would give backups that nothing opens.
        """
        content = _HEADER + self.public_key + self.shared_key
        return content + hashlib.sha256(content).digest()

    @classmethod
    def read(cls, path: Path) -> "BackupRecipient":
        try:
            with path.open("rb") as file:
                data = file.read(4 * _FILE_SIZE)
        except OSError as error:  # the name stays out of the log, since it may be the code itself
            raise QeyError(
                f"The file that the setting 'recovery' names cannot be read: {error.strerror}."
            ) from None
        if not data.startswith(_MAGIC):
            raise QeyError(f"{path} is not a recovery file; 'qey recovery new' makes one.")
        content, checksum = data[:-32], data[-32:]
        if hashlib.sha256(content).digest() != checksum:
            raise QeyError(f"The recovery file {path} is damaged; make it again from the code.")
        if (version := int.from_bytes(data[len(_MAGIC) : len(_HEADER)])) > _VERSION:
            raise QeyError(too_new(path, version, _VERSION))
        return cls(content[len(_HEADER) : -_KEY_SIZE], content[-_KEY_SIZE:])

    @property
    def name(self) -> bytes:
        """Identify the recovery code, and so its backups, without revealing anything of it."""
        return derive(self.shared_key, "recovery/name", NAME_SIZE)

    def belongs_to(self, recovery_code: "RecoveryCode") -> bool:
        return hmac.compare_digest(recovery_code.recipient().encode(), self.encode())

    def __repr__(self) -> str:
        return "<a recovery file>"


def read_stamp(file: Path) -> bytes:
    """Return a digest that changes each time the recovery code is entered, or b"" for none."""
    try:
        with stamp_beside(file).open("rb") as opened:
            return hashlib.sha256(opened.read(_FILE_SIZE)).digest()[:NAME_SIZE]
    except OSError:
        return b""


def stamp_beside(file: Path) -> Path:
    """Return the path of a recovery file's stamp.

    A recovery code gives the same file each time, so the stamp says that it was entered again.
    """
    return file.with_name(f"{file.name}.entered")


class RecoveryCode:
    def __init__(self, secret: bytes) -> None:
        self.secret = secret

    @classmethod
    def new(cls) -> "RecoveryCode":
        return cls(os.urandom(SECRET_SIZE))

    @classmethod
    def parse(cls, text: str) -> "RecoveryCode":
        """Parse a typed recovery code, or raise Slip. Case, spaces and dashes do not matter."""
        characters = plain(text)
        if len(characters) != LENGTH:
            raise Slip(
                f"A recovery code has {LENGTH} letters and digits, and that has {len(characters)}."
            )
        if set(characters) <= set(ALPHABET):
            data = base64.b32decode(characters.translate(str.maketrans(ALPHABET, _RFC_4648)))
            recovery_code = cls(data[:SECRET_SIZE])
            if hmac.compare_digest(recovery_code._checksum(), data[SECRET_SIZE:]):
                return recovery_code
        raise Slip("The recovery code has a slip in it; compare it with the paper.")

    def key_pair(self) -> KeyPair:
        return KeyPair(self.secret)

    def recipient(self) -> BackupRecipient:
        return BackupRecipient(
            self.key_pair().public_bytes(), derive(self.secret, "recovery/shared")
        )

    def _checksum(self) -> bytes:
        return derive(self.secret, "recovery/checksum", _CHECKSUM_SIZE)

    def __str__(self) -> str:
        text = base64.b32encode(self.secret + self._checksum()).decode()
        return " ".join(re.findall("." * GROUP, text.translate(str.maketrans(_RFC_4648, ALPHABET))))

    def __repr__(self) -> str:
        return "<a recovery code>"


def is_recovery_code(text: str) -> bool:
    """Tell whether a text is a recovery code with no slip in it."""
    try:
        RecoveryCode.parse(text)
    except Slip:
        return False
    return True
