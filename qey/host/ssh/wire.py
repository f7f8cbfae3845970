"""Encodes and parses the SSH agent's messages (RFC 9987), and a Qey's keys in SSH's form."""

import itertools
import socket
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

MAX_MESSAGE = 256 * 1024  # as in OpenSSH
MESSAGE_TIMEOUT = 10.0
KEY_TYPE = "ssh-mldsa44-ed25519@openssh.com"


class Message(IntEnum):
    FAILURE = 5
    SUCCESS = 6
    REQUEST_IDENTITIES = 11
    IDENTITIES_ANSWER = 12
    SIGN_REQUEST = 13
    SIGN_RESPONSE = 14
    LOCK = 22
    UNLOCK = 23
    EXTENSION = 27


FAILURE, SUCCESS = bytes([Message.FAILURE]), bytes([Message.SUCCESS])


class Malformed(Exception):
    """Reports a message that breaks the protocol, or that was cut short."""


class Identity(NamedTuple):
    blob: bytes
    comment: bytes


class SignRequest(NamedTuple):
    blob: bytes
    data: bytes


def string(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def blob(raw: bytes) -> bytes:
    """Encode a public key or a signature, after the name of its type."""
    return string(KEY_TYPE.encode()) + string(raw)


def extension(name: str) -> bytes:
    """Return the bytes with which a request for that extension begins."""
    return bytes([Message.EXTENSION]) + string(name.encode())


SESSION_BIND = extension("session-bind@openssh.com")


def parse_sign_request(message: bytes) -> SignRequest:
    fields = Fields(message, Message.SIGN_REQUEST)
    request = SignRequest(fields.string(), fields.string())
    fields.number()  # the flags, which only RSA keys have
    fields.end()
    return request


def sign_response(signature: bytes) -> bytes:
    return bytes([Message.SIGN_RESPONSE]) + string(blob(signature))


def parse_identities(message: bytes) -> list[Identity]:
    fields = Fields(message, Message.IDENTITIES_ANSWER)
    identities = [Identity(fields.string(), fields.string()) for _ in range(fields.number())]
    fields.end()
    return identities


def identities_answer(identities: Sequence[Identity]) -> bytes:
    listed = b"".join(string(each.blob) + string(each.comment) for each in identities)
    return bytes([Message.IDENTITIES_ANSWER]) + len(identities).to_bytes(4) + listed


def as_many_as_fit(identities: Sequence[Identity]) -> Sequence[Identity]:
    """Keep as many identities as fit in one answer, since OpenSSH refuses a longer one whole."""
    room = MAX_MESSAGE - len(identities_answer([]))
    sizes = (len(string(each.blob) + string(each.comment)) for each in identities)
    return identities[: sum(total <= room for total in itertools.accumulate(sizes))]


def send(peer: socket.socket, message: bytes) -> None:
    peer.sendall(string(message))


def receive(peer: socket.socket) -> bytes:
    size = int.from_bytes(_receive_exactly(peer, 4))
    if not 0 < size <= MAX_MESSAGE:
        raise Malformed
    return _receive_exactly(peer, size)


def _receive_exactly(peer: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (more := peer.recv(size - len(data))):
            raise Malformed
        data += more
    return bytes(data)


class Fields:
    def __init__(self, message: bytes, kind: Message | None = None) -> None:
        self._rest = memoryview(message)
        if kind is not None and self.take(1)[0] != kind:
            raise Malformed

    def number(self) -> int:
        return int.from_bytes(self.take(4))

    def string(self) -> bytes:
        return self.take(self.number())

    def end(self) -> None:
        if self._rest:
            raise Malformed

    def take(self, size: int) -> bytes:
        if size > len(self._rest):
            raise Malformed
        taken, self._rest = self._rest[:size], self._rest[size:]
        return bytes(taken)
