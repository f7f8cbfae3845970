"""Gives a Qey's keys as SSH knows them: bare, and in the certificates that their owner has."""

import base64
import contextlib
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from qey.host.client.keys import Held
from qey.host.ssh import wire
from qey.host.ssh.wire import Fields, Identity, Malformed
from qey.shared.words import visible

_CERTIFICATE_TYPE = wire.KEY_TYPE.replace("@", "-cert-v01@")
_USER_CERTIFICATE = 1


def public_key_line(key: Held) -> str:
    encoded = base64.b64encode(wire.blob(key.public_key)).decode()
    return f"{wire.KEY_TYPE} {encoded} {_comment(key)}"


def of(keys: Sequence[Held]) -> list[Identity]:
    """List each key, and after it its certificates."""
    certificates = [(public_key_in(blob), blob) for blob in _certificates()] if keys else []
    identities = []
    for key in keys:
        own = [blob for public_key, blob in certificates if public_key == key.public_key]
        for blob in (wire.blob(key.public_key), *dict.fromkeys(own)):
            identities.append(Identity(blob, _comment(key).encode()))
    return identities


def public_key_in(blob: bytes) -> bytes | None:
    """Find the public key in a key's or a certificate's blob, if it has the type of a Qey's."""
    with contextlib.suppress(Malformed):
        fields = Fields(blob)
        kind = fields.string()
        if kind == _CERTIFICATE_TYPE.encode():
            fields.string()  # the nonce
        elif kind != wire.KEY_TYPE.encode():
            return None
        return fields.string()
    return None


def _comment(key: Held) -> str:
    return visible(key.name) + (f" (a touch lasts {key.touch_lasts} s)" if key.touch_lasts else "")


def _certificates() -> Iterator[bytes]:
    """Read the certificates in ~/.ssh afresh. An expired one would waste a server's try."""
    for path in sorted((Path.home() / ".ssh").glob("*-cert.pub")):
        with contextlib.suppress(OSError, ValueError, Malformed), path.open("rb") as file:
            _, encoded, *_ = file.read(wire.MAX_MESSAGE).split()
            blob = base64.b64decode(encoded)
            if public_key_in(blob) and _serves_a_user(blob):
                yield blob


def _serves_a_user(certificate: bytes) -> bool:
    fields = Fields(certificate)
    _type, _nonce, _key, _serial = fields.string(), fields.string(), fields.string(), fields.take(8)
    role = fields.number()
    _key_id, _principals, _valid_after = fields.string(), fields.string(), fields.take(8)
    return role == _USER_CERTIFICATE and time.time() < int.from_bytes(fields.take(8))
