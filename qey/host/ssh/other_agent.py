"""Passes all that is not for a Qey on to the owner's other agent."""

import os
import socket
import sys

from qey.host.ssh import prompts, wire
from qey.host.ssh.wire import Malformed, Message

assert sys.platform != "win32"

# An agent opens each connection to the next with this, the marks of those before it, and its own.
# One that finds its own mark there answers with the same message. Other agents refuse it.
_CHAIN = wire.extension("chain@qey.invalid")
_MARK = wire.string(os.urandom(16))


class OtherAgent:
    """Passes one client's messages on, over a connection of its own, which ssh binds to a host."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._socket: socket.socket | None = None
        self._chain = _CHAIN

    def __call__(self, message: bytes) -> bytes:
        if message.startswith(_CHAIN):
            self._chain = message
            return message if _MARK in message else wire.FAILURE
        if self._path is None:
            return wire.FAILURE
        try:
            if self._socket is None and self._connect(self._path):
                return self._drop(f"The agent at {self._path} leads back to this one")
            return self._exchange(message)
        except (OSError, Malformed):
            return self._drop(f"The agent at {self._path} does not answer")

    def close(self) -> None:
        """Close the connection for good, since a new one would lack the client's bindings."""
        self._path = None
        if self._socket:
            self._socket.close()

    def _connect(self, path: str) -> bool:
        """Connect, and return whether that closes a circle of agents."""
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(wire.MESSAGE_TIMEOUT)
        self._socket.connect(path)
        return self._exchange(self._chain + _MARK).startswith(_CHAIN)

    def _exchange(self, message: bytes) -> bytes:
        assert self._socket is not None
        # Anything else may wait for a person, who confirms or touches.
        quick = message[0] in (Message.REQUEST_IDENTITIES, Message.EXTENSION)
        self._socket.settimeout(wire.MESSAGE_TIMEOUT if quick else None)
        wire.send(self._socket, message)
        return wire.receive(self._socket)

    def _drop(self, why: str) -> bytes:
        prompts.log(f"{why}, so only the Qey's keys are served.")
        self.close()
        return wire.FAILURE
