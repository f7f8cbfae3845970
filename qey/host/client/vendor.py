"""The host's end of Qey's vendor command."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import cbor2
from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.client.access import Token
from qey.host.client.connection import Tell
from qey.host.client.person import Person
from qey.host.client.session import ERR, when_waiting
from qey.shared import envelope
from qey.shared.kinds import Tally
from qey.shared.wire import (
    COMMAND,
    FRAGMENT_SIZE,
    Member,
    Refused,
    Response,
    SpareReport,
    Subcommand,
    token_message,
)

Reply = Mapping[int, Any]

_BROKEN_OFF: dict[int, str] = {
    ERR.INVALID_SEQ: "The key broke off the transfer, as it does after a pause; try again."
}


class NeedsReplug(QeyError):
    def __init__(self) -> None:
        super().__init__(
            "A key that has just been reset takes another recovery code only after a replug; "
            "unplug it, plug it in again, and run this again."
        )


def call(
    ctap: Ctap2,
    subcommand: Subcommand,
    members: Mapping[Member, Any] | None = None,
    on_keepalive: Callable[[int], None] | None = None,
) -> Reply:
    request = {Member.subCommand: subcommand, **(members or {})}
    return ctap.send_cbor(COMMAND, dict(request.items()), on_keepalive=on_keepalive)


@contextlib.contextmanager
def refusals(sentences: Mapping[int, str]) -> Iterator[None]:
    try:
        yield
    except CtapError as error:
        if error.code in sentences:
            raise QeyError(sentences[error.code]) from None
        raise


def held(reply: Reply) -> Tally:
    return Tally(reply[Response.passkeys], reply.get(Response.keys))


def backup_command(udp_port: int | None) -> str:
    return "qey backup" + ("" if udp_port is None else f" --udp {udp_port}")


def on_the_key(
    ctap: Ctap2, subcommand: Subcommand, members: Mapping[Member, Any], tell: Tell, sentence: str
) -> Reply | None:
    """Have the owner enter something on the key's screen. None if they choose the computer."""
    try:
        return call(ctap, subcommand, members, when_waiting(tell, sentence))
    except CtapError as error:
        if error.code != ERR.UV_BLOCKED:
            raise
        return None


def proof(token: Token | None, subcommand: Subcommand) -> dict[Member, Any]:
    if token is None:
        return {}
    made = token.proof(token_message(subcommand))
    return {
        Member.pinUvAuthParam: made["pin_uv_param"],
        Member.pinUvAuthProtocol: made["pin_uv_protocol"],
    }


def order(ctap: Ctap2, subcommand: Subcommand, members: Mapping[Member, Any]) -> dict[Member, Any]:
    """These members, encrypted for the next call. Those that are None are left out."""
    public_key = call(ctap, Subcommand.orderBegin)[Response.publicKey]
    given = cbor2.dumps({int(name): value for name, value in members.items() if value is not None})
    return {Member.order: envelope.seal_order(given, subcommand, public_key)}


def require_no_replug(ctap: Ctap2, code_name: bytes) -> None:
    """Before the owner types anything."""
    try:
        call(ctap, Subcommand.orderBegin, {Member.codeName: code_name})
    except CtapError as error:
        if int(error.code) == Refused.NEEDS_REPLUG:
            raise NeedsReplug from None
        raise


def long_touch(tell: Tell) -> Callable[[int], None]:
    return when_waiting(tell, "Hold the key's button for 5 seconds.")


def with_long_touch(
    ctap: Ctap2,
    subcommand: Subcommand,
    members: Mapping[Member, Any],
    secret: Mapping[Member, Any],
    person: Person,
) -> Reply:
    """With ``secret`` as an order. A missed touch must not cost the owner all that they typed."""
    while True:
        request = {**members, **order(ctap, subcommand, secret)}
        try:
            return call(ctap, subcommand, request, long_touch(person.tell))
        except CtapError as error:
            if error.code != ERR.USER_ACTION_TIMEOUT or not person.wants_to_retry():
                raise


def spare_report(ctap: Ctap2, reply: Reply) -> SpareReport:
    return SpareReport(*cbor2.loads(download(ctap, reply[Response.size], lambda done: None)))


def begin_backup(ctap: Ctap2, token: Token | None, tell: Tell) -> Reply:
    """What the key says of the backup that it has made, and now holds for ``download``."""
    members = {Member.time: int(time.time())} | proof(token, Subcommand.backupBegin)
    return call(
        ctap, Subcommand.backupBegin, members, when_waiting(tell, "Touch the key's button.")
    )


def download(ctap: Ctap2, size: int, progress: Callable[[int], None]) -> bytes:
    file = bytearray()
    with refusals(_BROKEN_OFF):
        for offset in range(0, size, FRAGMENT_SIZE):
            file += call(ctap, Subcommand.backupRead, {Member.offset: offset})[Response.fragment]
            progress(len(file))
    return bytes(file)


def upload(ctap: Ctap2, file: bytes, person: Person, to_finish: str) -> Reply:
    """Return the key's reply to the last fragment, for which it may ask ``to_finish``."""
    waiting = when_waiting(person.tell, to_finish)
    with refusals(_BROKEN_OFF), person.transfer("Sent", len(file)) as progress:
        for offset in range(0, len(file), FRAGMENT_SIZE):
            fragment = file[offset : offset + FRAGMENT_SIZE]
            members = {Member.offset: offset, Member.fragment: fragment}
            reply = call(ctap, Subcommand.restoreWrite, members, waiting)
            progress(offset + len(fragment))
    return reply
