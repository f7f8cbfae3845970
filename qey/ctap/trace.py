"""Writes one line for each request, reply and refusal, for ``qey run --trace``.

Whatever is not listed here stays hidden, so a new member is safe until someone lists it.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any

from qey.ctap.commands import Command, Handler
from qey.ctap.extensions import IDENTIFIERS
from qey.ctap.get_info import Response as Info
from qey.ctap.params import Reply
from qey.ctap.status import Refusal
from qey.ctap.u2f import Instruction

# The members whose values may be shown. Even in these, a byte string shows only its size.
_SHOWN_IN_REQUESTS = {
    *("pubKeyCredParams", "excludeList", "allowList", "extensions", "options"),
    *("enterpriseAttestation", "attestationFormatsPreference"),
    *("pinUvAuthProtocol", "permissions", "newMinPINLength", "forceChangePin"),
    *("get", "offset", "length"),
}
_SHOWN_IN_REPLIES = {
    *("fmt", "userSelected", "numberOfCredentials", "pinRetries", "uvRetries", "powerCycleState"),
    *("existingResidentCredentialsCount", "maxPossibleRemainingResidentCredentialsCount"),
    *("totalRPs", "totalCredentials", "credProtect", "thirdPartyPayment"),
    *(member.name for member in Info),
}
# A host can put any text anywhere, so of a request's text only these words are shown.
_WORDS = {*IDENTIFIERS, "rk", "up", "uv", "alg", "id", "type", "public-key", "packed", "none"}
_HIDDEN = "*"


class Trace:
    def __init__(self, write: Callable[[str], None] | None) -> None:
        self._write = write

    def request(self, command: Command, handler: Handler, members: Mapping[Any, Any]) -> None:
        if self._write:
            self._write(f"request {command.name} {_members(handler, handler.members, members)}")

    def unknown_request(self, command: int) -> None:
        if self._write:
            self._write(f"request {command:#04x}")

    def reply(self, reply: Reply) -> None:
        if self._write:
            shown = [_reply_member(member, value) for member, value in sorted(reply.items())]
            self._write(f"reply OK {_braced(shown)}")

    def u2f_request(self, apdu: bytes) -> None:
        if self._write:
            instruction = apdu[1] if len(apdu) > 1 else None
            self._write(f"request {_name(Instruction, instruction)} <{len(apdu)} bytes>")

    def u2f_reply(self, data: bytes) -> None:
        if self._write:
            self._write(f"reply NO_ERROR <{len(data)} bytes>")

    def refusal(self, refusal: Refusal) -> None:
        if self._write:
            self._write(f"refused {refusal}")


def _members(handler: Handler, names: type[IntEnum] | None, members: Mapping[Any, Any]) -> str:
    shown = []
    for number, value in members.items():
        name = _name(names, number)
        if name == "subCommand":
            text = _name(handler.subcommands, value)
        elif name == "subCommandParams" and isinstance(value, dict):
            text = _members(handler, handler.subcommand_members, value)
        else:
            text = _value(value, _WORDS) if name in _SHOWN_IN_REQUESTS else _hidden(value)
        shown.append(f"{name}: {text}")
    return _braced(shown)


def _reply_member(member: IntEnum, value: Any) -> str:
    text = _value(value, words=None) if member.name in _SHOWN_IN_REPLIES else _hidden(value)
    return f"{member.name}: {text}"


def _name(names: type[IntEnum] | None, number: Any) -> str:
    return next((each.name for each in names or () if each == number), "unknown")


def _value(value: Any, words: set[str] | None) -> str:
    """Format a value, showing only numbers, truth values and the given words.

    With no list of words, any text is shown.
    """
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, str) and (words is None or value in words):
        return value
    if isinstance(value, list):
        return "[" + ", ".join(_value(item, words) for item in value) + "]"
    if isinstance(value, dict):
        return _braced([_entry(key, item, words) for key, item in value.items()])
    return _hidden(value)


def _entry(key: Any, value: Any, words: set[str] | None) -> str:
    name = _value(key, words)
    return f"{name}: {_hidden(value) if name == _HIDDEN else _value(value, words)}"


def _hidden(value: Any) -> str:
    return f"<{len(value)} bytes>" if isinstance(value, bytes) else _HIDDEN


def _braced(items: list[str]) -> str:
    return "{" + ", ".join(items) + "}"
