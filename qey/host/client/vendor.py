"""Carries one vendor request to the key and its reply back, sealed and in fragments as needed."""

import contextlib
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import cbor2
from fido2.ctap2 import Ctap2

from qey.host.client.failures import KeyLost
from qey.host.client.features import when_waiting
from qey.host.client.person import Person
from qey.host.client.pin import Token
from qey.shared import envelope
from qey.shared.vendor import codec, table
from qey.shared.vendor.messages import Nothing
from qey.shared.vendor.table import Reply, Request, Subcommand
from qey.shared.wire import COMMAND, FRAGMENT_SIZE, Member, Response, token_message

Frame = Mapping[int, Any]

_MAX_LISTING_SIZE = 32 << 20  # twice that of a key that is full of SSH keys
_GARBLED = (
    KeyError,
    TypeError,
    zlib.error,
    cbor2.CBORDecodeError,
    codec.WrongType,
    codec.OutOfRange,
)


def exchange(
    ctap: Ctap2,
    row: Subcommand[Request, Reply],
    request: Request,
    token: Token | None = None,
    person: Person | None = None,
    waiting: str = "",
) -> Reply:
    """Send a request as it is. ``waiting`` is said if the key waits. Raises CtapError."""
    person = person or Person()
    on_keepalive = when_waiting(person, waiting)

    def send(members: Frame) -> Frame:
        frame = {Member.subCommand: row.number, **members}
        return ctap.send_cbor(COMMAND, frame, on_keepalive=on_keepalive)

    data = cbor2.dumps(codec.to_plain(request))
    if row.sealed:
        public_key = exchange(ctap, table.GET_SEALING_KEY, Nothing()).value
        data = envelope.seal_request(data, row.number, public_key)
    first = _upload(send, data, _proof(token, row.number), person)
    try:
        reply = _download(send, first, person)
        plain = cbor2.loads(_decompressed(reply) if row.listing else reply)
        return codec.from_plain(row.reply, plain)
    except _GARBLED:
        raise KeyLost("The key's reply was garbled; close other programs that use it.") from None


def _proof(token: Token | None, subcommand: int) -> Frame:
    if token is None:
        return {}
    made = token.proof(token_message(subcommand))
    return {
        Member.pinUvAuthParam: made["pin_uv_param"],
        Member.pinUvAuthProtocol: made["pin_uv_protocol"],
    }


def _upload(send: Callable[[Frame], Frame], data: bytes, proof: Frame, person: Person) -> Frame:
    """Send a request's fragments, and return the key's answer to the last."""
    answer = send({Member.size: len(data), Member.fragment: data[:FRAGMENT_SIZE], **proof})
    with _progress(person, "Sent", len(data)) as show:
        for offset in range(FRAGMENT_SIZE, len(data), FRAGMENT_SIZE):
            fragment = data[offset : offset + FRAGMENT_SIZE]
            show(offset + len(fragment))
            answer = send({Member.offset: offset, Member.fragment: fragment})
    return answer


def _download(send: Callable[[Frame], Frame], first: Frame, person: Person) -> bytearray:
    data, size = bytearray(first[Response.fragment]), first[Response.size]
    with _progress(person, "Read", size) as show:
        for offset in range(FRAGMENT_SIZE, size, FRAGMENT_SIZE):
            data += send({Member.readFrom: offset})[Response.fragment]
            show(len(data))
    return data


def _decompressed(listing: bytearray) -> bytes:
    stream = zlib.decompressobj()
    data = stream.decompress(listing, _MAX_LISTING_SIZE)
    if not stream.eof:
        raise zlib.error("the listing is cut short, or too long")
    return data


@contextlib.contextmanager
def _progress(person: Person, verb: str, size: int) -> Iterator[Callable[[int], None]]:
    if size <= FRAGMENT_SIZE:
        yield lambda done: None
    else:
        with person.transfer(verb, size) as show:
            yield show
