"""Names each item. The first byte of its key gives its kind."""

import hashlib

ROW, BLOB, POLICY = b"r", b"b", b"p"


def of_row(credential: bytes) -> bytes:
    """Name a passkey or a record by the index of its id, which even a locked key can compute."""
    return ROW + credential


def of_blob(entry: bytes) -> bytes:
    return BLOB + hashlib.sha256(entry).digest()[:16]


def of_policy(name: str) -> bytes:
    return POLICY + name.encode()
