"""Who may use the manager: a page that has this launch's secret, in its own user's browser."""

import contextlib
import hmac
import os
import re
import secrets
import sys
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.host import web

REQUEST_HEADER, REPLY_HEADER = "Qey-Page", "Qey-Manager"
_ESTABLISHED = "01"


class Secret(NamedTuple):
    """Each side shows its own half, so the page notices a program that has taken over the port.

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


def is_own_user(their_port: int, our_port: int) -> bool:
    """Only Linux shows a browser's command line, and with it the secret, to other users."""
    if sys.platform == "linux":
        sockets: dict[object, tuple[str, str]] = {}
        for table in ("tcp", "tcp6"):
            with contextlib.suppress(OSError):
                rows = map(str.split, Path("/proc/net", table).read_text().splitlines()[1:])
                sockets |= {(_end(row[1]), _end(row[2])): (row[3], row[7]) for row in rows}
        state, user = sockets.get((their_port, our_port), ("", ""))
        trusted = (str(os.geteuid()), "0", os.environ.get("SUDO_UID"))
        # A closed socket counts as root's. Some sandboxes list none at all.
        return not sockets or (state == _ESTABLISHED and user in trusted)
    return True


def _end(address: str) -> int | None:
    """The port, if the address is 127.0.0.1."""
    host, _, port = address.partition(":")
    return int(port, 16) if host.endswith(("0100007F", "7F000001")) else None
