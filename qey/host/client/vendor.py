"""The host's end of Qey's vendor command."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.client.access import Token, has_pin
from qey.host.client.connection import Tell
from qey.host.client.session import ERR, is_qey, when_waiting
from qey.shared.kinds import Tally, Unsaved
from qey.shared.wire import BACKUP_MESSAGE, COMMAND, FRAGMENT_SIZE, Member, Response, Subcommand
from qey.shared.words import listed, visible

Reply = Mapping[int, Any]

_BROKEN_OFF: dict[int, str] = {
    ERR.INVALID_SEQ: "The key broke off the transfer, as it does after a pause; try again."
}

NEEDS_NEW_PIN = "The key needs a new PIN to be sealed; run: qey pin change"
NO_RECOVERY_FILE = (
    "The key has no recovery file that it can read, and only its card can give it one; "
    "see 'qey card setup' or 'qey recovery new'."
)


class OutOfOrder(QeyError):
    """The key cannot say what it holds."""


def call(
    ctap: Ctap2,
    subcommand: Subcommand,
    members: Mapping[Member, Any] | None = None,
    on_keepalive: Callable[[int], None] | None = None,
) -> Reply:
    request = {Member.subCommand: subcommand, **(members or {})}
    return ctap.send_cbor(COMMAND, dict(request.items()), on_keepalive=on_keepalive)


def status(ctap: Ctap2, subcommand: Subcommand = Subcommand.getStatus) -> Reply:
    if not is_qey(ctap):
        raise QeyError("The security key that is plugged in is not a Qey; nothing was done to it.")
    too_old = "This Qey's software is too old for that; upgrade it."
    with refusals({ERR.INVALID_COMMAND: too_old, ERR.INVALID_SUBCOMMAND: too_old}):
        return call(ctap, subcommand)


@contextlib.contextmanager
def refusals(sentences: Mapping[int, str]) -> Iterator[None]:
    try:
        yield
    except CtapError as error:
        if error.code in sentences:
            raise QeyError(sentences[error.code]) from None
        raise


def status_if_offered(ctap: Ctap2) -> Reply:
    """Empty for another maker's key, and for a Qey that is too old."""
    with contextlib.suppress(CtapError):
        if is_qey(ctap):
            return call(ctap, Subcommand.getStatus)
    return {}


def require_in_order(ctap: Ctap2) -> None:
    """A key that is out of order can look like an empty one."""
    if fault := status_if_offered(ctap).get(Response.fault):
        raise OutOfOrder(f"The key is out of order: {visible(fault)}")


def held(reply: Reply) -> Tally:
    return Tally(reply[Response.passkeys], reply.get(Response.keys))


def unsaved(state: Reply) -> Unsaved | None:
    """None if the key cannot say."""
    if Response.unsavedSecrets not in state:
        return None
    return Unsaved(
        state[Response.unsavedSecrets],
        Tally(state[Response.unsavedPasskeys], state.get(Response.unsavedKeys)),
        state[Response.unsavedLargeBlob],
        state.get(Response.backupSuperseded, False),
        state.get(Response.unsavedNewestSecret, False),
        state.get(Response.unsavedChanges, False),
    )


def is_backed_up(state: Reply) -> bool | None:
    """Whether the last backup holds all that the key does. None if the key cannot say."""
    lacks = unsaved(state)
    return None if lacks is None else not lacks.parts()


def last_backup(state: Reply) -> str:
    lacks = unsaved(state)
    if lacks is None:
        return "not stated"
    if lacks.superseded:
        return "none that is known to open with the present code or PIN"
    if lacks.secrets:
        return "none that the key knows of"
    if lacks.parts():
        return f"lacks {listed(lacks.parts())}"
    return "nothing to save yet" if state[Response.empty] else "up to date"


def needs_new_pin(ctap: Ctap2, state: Reply) -> bool:
    """Whether its PIN is from before keys sealed their passkeys."""
    return has_pin(ctap) and state.get(Response.seals) is False


def min_new_pin_length(ctap: Ctap2, state: Reply) -> int:
    """getInfo states less while a shorter PIN is still valid."""
    return int(state.get(Response.minNewPinLength, ctap.info.min_pin_length))


def backup_command(udp_port: int | None) -> str:
    return "qey backup FILE --usb" + ("" if udp_port is None else f" --udp {udp_port}")


def on_the_key(
    ctap: Ctap2, subcommand: Subcommand, members: Mapping[Member, Any], tell: Tell, sentence: str
) -> bool:
    """Have the owner enter something on the key. False if it has no screen, or they would not."""
    state = status_if_offered(ctap)
    if not state.get(Response.hasScreen) or Response.fault in state:
        return False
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
