"""Says where a request comes from and what it is for, to the owner who is to approve it.

No binding's signature is checked. So only the first is believed, which this computer's ssh makes.
Past a forwarding, a host is named only if the login names it too, and so is void at any other.
"""

import base64
import contextlib
import hashlib
from pathlib import Path
from typing import NamedTuple

from qey.host.ssh import wire
from qey.host.ssh.wire import Fields, Malformed
from qey.shared.words import visible

_FILE_SIGNATURE = b"SSHSIG"
_USERAUTH_REQUEST = bytes([50])
_HOST_BOUND = b"publickey-hostbound-v00@openssh.com"
_CERTIFICATE = b"-cert-v01@openssh.com"
_LONGEST_NAME = 64


class _Binding(NamedTuple):
    host_key: bytes
    session: bytes


class Route:
    """Keeps what ssh has told one connection with session-bind (PROTOCOL.agent)."""

    def __init__(self) -> None:
        self.forwarded = False
        self.is_openssh_login = False  # the client at the far end is an ssh that is to log in
        self._first: _Binding | None = None

    def bind(self, message: bytes) -> None:
        fields = Fields(message.removeprefix(wire.SESSION_BIND))
        binding, _signature = _Binding(fields.string(), fields.string()), fields.string()
        forwarding = any(fields.take(1))
        self.is_openssh_login = not forwarding
        if not self.forwarded:
            self._first, self.forwarded = binding, forwarding

    def marked(self, sentence: str) -> str:
        """Mark a forwarded request, at the start, where nothing from the far side can hide it."""
        if self.forwarded and self._first:
            return f"Forwarded from {_host(self._first.host_key)}: {sentence}"
        return sentence

    def purpose(self, data: bytes) -> str:
        """Say what signing the data would do, such as "sign a git commit or tag"."""
        with contextlib.suppress(Malformed):
            if data.startswith(_FILE_SIGNATURE):
                namespace = Fields(data.removeprefix(_FILE_SIGNATURE)).string()
                if namespace == b"git":
                    return "sign a git commit or tag"
                return "sign a file" + ("" if namespace == b"file" else f" for {_name(namespace)}")
            fields = Fields(data)
            first = fields.string()
            if fields.take(1) == _USERAUTH_REQUEST:
                return self._login(first, fields)
            if first.endswith(_CERTIFICATE):
                return "sign a certificate"
        return "sign data of an unknown kind"

    def _login(self, session: bytes, fields: Fields) -> str:
        """Name the host and the user of a login: RFC 4252, § 7."""
        user, _service, method = fields.string(), fields.string(), fields.string()
        _signed, _algorithm, _key = fields.take(1), fields.string(), fields.string()
        host = "an unnamed host"
        if method == _HOST_BOUND:
            host = _host(fields.string())
        elif self._first and self._first.session == session and not self.forwarded:
            host = _host(self._first.host_key)
        fields.end()
        return f"log in to {host} as {_name(user)}"


def _name(text: bytes) -> str:
    """Make one word of a name, so that it cannot pass for the rest of the sentence."""
    name = visible(text[:_LONGEST_NAME].decode(errors="replace")).replace(" ", r"\x20")
    return name + "..." * (len(text) > _LONGEST_NAME)


def _host(key: bytes) -> str:
    """Name a host as known_hosts does, or by its fingerprint if that has no readable name."""
    encoded = base64.b64encode(key)
    with contextlib.suppress(OSError), (Path.home() / ".ssh/known_hosts").open("rb") as file:
        for words in map(bytes.split, file):
            if words[2:3] == [encoded] and not words[0].startswith((b"|", b"#")):
                return _name(words[0].partition(b",")[0])
    return "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")
