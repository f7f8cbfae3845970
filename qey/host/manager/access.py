"""Admits to the manager only a page that has this launch's secret, in its own user's browser."""

import contextlib
import hmac
import ipaddress
import os
import re
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.host import web

REQUEST_HEADER, REPLY_HEADER = "Qey-Page", "Qey-Manager"
_SOCKET_TABLES = Path("/proc/net/tcp"), Path("/proc/net/tcp6")
_ESTABLISHED = "01"

Endpoint = tuple[str, int]  # an IPv4 address and a port


class Secret(NamedTuple):
    """Holds the secret by which the page and the manager know each other.

    Each side shows its own half, so the page notices a program that has taken over the port.

    It is in the address after the #, which a browser never sends. A cookie would go to every port.
    """

    page: str
    manager: str

    @classmethod
    def new(cls) -> "Secret":
        return cls(secrets.token_hex(16), secrets.token_hex(16))

    @classmethod
    def parse(cls, text: str) -> "Secret":
        if not re.fullmatch("[0-9a-f]{64}", text):
            raise QeyError("The manager's secret must be 64 hexadecimal digits.")
        return cls(text[:32], text[32:])

    def address(self, port: int) -> str:
        return f"{web.origin(web.LOOPBACK, port)}/#{''.join(self)}"

    def admits(self, shown: str) -> bool:
        return hmac.compare_digest(shown.encode(errors="replace"), self.page.encode())


class _Socket(NamedTuple):
    """Holds a row of one of Linux's tables of TCP sockets."""

    local: Endpoint | None
    remote: Endpoint | None
    state: str
    user: str


def is_own_user(client: Endpoint, server: Endpoint) -> bool:
    """Tell whether the client's end of a connection belongs to the manager's user, or to root.

    Only Linux needs this, since only it shows a browser's command line, and with it the secret, to
    other users. A connection is named by both addresses and both ports: any user can connect from
    another loopback address, with the port that the owner's browser has.
    """
    if sys.platform == "linux":
        try:
            sockets = list(_sockets())
        except OSError:  # as when another user's connections take every file descriptor
            return False
        if not sockets:  # some sandboxes list none at all, not even the manager's own
            return True
        users = {
            each.user
            for each in sockets
            # A closed socket is listed as root's.
            if (each.local, each.remote, each.state) == (client, server, _ESTABLISHED)
        }
        return bool(users) and users <= {str(os.geteuid()), "0", os.environ.get("SUDO_UID")}
    return True


def _sockets() -> Iterator[_Socket]:
    """List the computer's TCP sockets, from each table that the system has and shows."""
    for table in _SOCKET_TABLES:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            for row in map(str.split, table.read_text().splitlines()[1:]):
                yield _Socket(_endpoint(row[1]), _endpoint(row[2]), state=row[3], user=row[7])


def _endpoint(field: str) -> Endpoint | None:
    """Read a table's address and port, or return None if the address is not an IPv4 one.

    The address is in 32-bit words of the machine's byte order. An IPv6 socket can speak IPv4 too.
    """
    words, _, port = field.partition(":")
    packed = b"".join(
        int(word, 16).to_bytes(4, sys.byteorder) for word in re.findall(".{8}", words)
    )
    address = ipaddress.ip_address(packed)
    ipv4 = address.ipv4_mapped if isinstance(address, ipaddress.IPv6Address) else address
    return (str(ipv4), int(port, 16)) if ipv4 else None
