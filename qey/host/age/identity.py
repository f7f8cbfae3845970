"""Writes recipients and identities as text, and parses identities.

An identity is the public key, so it holds no secret.
"""

from qey.crypto.age_key import PUBLIC_KEY_SIZE
from qey.host.age import bech32
from qey.host.client.keys import Held
from qey.shared.words import visible

_RECIPIENT, _IDENTITY = "age1pq", "age-plugin-qey-"
_VERSION = b"\x01"
AT_STAKE = "Files for this key are lost with this Qey."


def recipient(public_key: bytes) -> str:
    return bech32.encode(_RECIPIENT, public_key)


def identity(public_key: bytes) -> str:
    return bech32.encode(_IDENTITY, _VERSION + public_key).upper()


def public_key_of(text: str) -> bytes:
    """Return the public key in an identity, or raise ValueError if ``text`` is none."""
    data = bech32.decode(_IDENTITY, text)
    version, public_key = data[:1], data[1:]
    if version != _VERSION or len(public_key) != PUBLIC_KEY_SIZE:
        raise ValueError("not an identity of this version")
    return public_key


def identity_file(key: Held) -> str:
    lines = [f"# name: {visible(key.name)}"]
    if key.touch_lasts:
        lines.append(f"# a touch lasts: {key.touch_lasts} s")
    lines += [f"# public key: {recipient(key.public_key)}", identity(key.public_key)]
    return "\n".join(lines)
