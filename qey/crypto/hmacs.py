"""Computes the HMACs of one-time codes and of challenge-response."""

import functools

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.hmac import HMAC

from qey.errors import QeyError

_HASHES = {"SHA1": hashes.SHA1(), "SHA256": hashes.SHA256(), "SHA512": hashes.SHA512()}
# How the second test case of RFC 2202 and of RFC 4231 begins.
_KNOWN = {"SHA1": "effcdf6ae5eb2fa2", "SHA256": "5bdcc146bf60754e", "SHA512": "164b7a7bfcf819e2"}


def digest(algorithm: str, key: bytes, message: bytes) -> bytes:
    _test(algorithm)
    return _digest(algorithm, key, message)


def truncated(mac: bytes) -> int:
    """Reduce a MAC to 31 bits, by the dynamic truncation of RFC 4226, § 5.3."""
    offset = mac[-1] & 0x0F
    return int.from_bytes(mac[offset : offset + 4]) & 0x7FFF_FFFF


def _digest(algorithm: str, key: bytes, message: bytes) -> bytes:
    mac = HMAC(key, _HASHES[algorithm])
    mac.update(message)
    return mac.finalize()


@functools.cache
def _test(algorithm: str) -> None:
    """Run an HMAC's known-answer test at its first use, so that it never delays the key's start."""
    made = _digest(algorithm, b"Jefe", b"what do ya want for nothing?")
    if not made.hex().startswith(_KNOWN[algorithm]):
        raise QeyError(f"HMAC with {algorithm} has failed its self-test.")
