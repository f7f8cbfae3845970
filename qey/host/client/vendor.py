"""The host's end of Qey's vendor command."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.client.access import Token
from qey.host.client.connection import Tell
from qey.host.client.session import ERR, when_waiting
from qey.shared.kinds import Tally
from qey.shared.wire import BACKUP_MESSAGE, COMMAND, FRAGMENT_SIZE, Member, Response, Subcommand

Reply = Mapping[int, Any]

_BROKEN_OFF: dict[int, str] = {
    ERR.INVALID_SEQ: "The key broke off the transfer, as it does after a pause; try again."
}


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
    return "qey backup FILE --usb" + ("" if udp_port is None else f" --udp {udp_port}")


def on_the_key(
    ctap: Ctap2, subcommand: Subcommand, members: Mapping[Member, Any], tell: Tell, sentence: str
) -> bool:
    """Have the owner enter something on the key's screen. False if they choose the computer."""
    try:
        call(ctap, subcommand, members, when_waiting(tell, sentence))
    except CtapError as error:
        if error.code != ERR.UV_BLOCKED:
            raise
        return False
    return True


def begin_backup(ctap: Ctap2, token: Token | None, tell: Tell) -> Reply:
    """What the key says of the backup that it has made, and now holds for ``download``."""
    members: dict[Member, Any] = {Member.time: int(time.time())}
    if token:
        proof = token.proof(BACKUP_MESSAGE)
        members[Member.pinUvAuthParam] = proof["pin_uv_param"]
        members[Member.pinUvAuthProtocol] = proof["pin_uv_protocol"]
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


def upload(ctap: Ctap2, file: bytes, progress: Callable[[int], None], tell: Tell) -> Reply:
    """Return what the key says of the restore that the last fragment completes."""
    waiting = when_waiting(tell, "Finish the restore on the key.")
    with refusals(_BROKEN_OFF):
        for offset in range(0, len(file), FRAGMENT_SIZE):
            fragment = file[offset : offset + FRAGMENT_SIZE]
            members = {Member.offset: offset, Member.fragment: fragment}
            reply = call(ctap, Subcommand.restoreWrite, members, waiting)
            progress(offset + len(fragment))
    return reply
