"""Wraps age's file keys under HPKE with ML-KEM-768 and X25519, as c2sp.org/age specifies."""

from cryptography.hazmat.primitives.hpke import AEAD

from qey.crypto import hybrid

FILE_KEY_SIZE = 16
ENCAPSULATED_SIZE = 1120
WRAPPED_SIZE = ENCAPSULATED_SIZE + FILE_KEY_SIZE + 16
PUBLIC_KEY_SIZE = hybrid.PUBLIC_KEY_SIZE

# HPKE's info: for a file key in a file's header, and for one on its way from the key to the host.
IN_FILE = b"age-encryption.org/mlkem768x25519"
IN_REPLY = b"qey/1/age/reply"

_SUITE = hybrid.suite(AEAD.CHACHA20_POLY1305)


class AgeKey(hybrid.HybridKey):
    def __init__(self, seed: bytes) -> None:
        super().__init__(_SUITE, seed, "age")


def wrap(file_key: bytes, public_key: bytes, info: bytes) -> bytes:
    return hybrid.wrap(_SUITE, file_key, public_key, info)


def is_public_key(public_key: bytes) -> bool:
    """Check a public key by encrypting to it, since some bad keys show only when they are used."""
    try:
        wrap(bytes(FILE_KEY_SIZE), public_key, IN_REPLY)
    except ValueError:
        return False
    return True
