"""Answers requests that come as lines of JSON, from ``qey test-key`` or from a page."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from qey.testing._errors import WebAuthnError

if TYPE_CHECKING:
    from qey.testing._key import EmulatedKey

MAX_SIZE = 1 << 20
MAX_DEPTH = 32

# For each request, the members that it has. Those that it must have end in "!".
_CEREMONY = {"origin!": str, "topOrigin": str, "touch": bool, "wrong": str}
_REQUESTS: dict[str, dict[str, type]] = {
    "create": {"create!": dict, **_CEREMONY},
    "get": {"get!": dict, **_CEREMONY, "account": str},
    "replug": {"replug!": dict},
    "setBackupFlags": {"setBackupFlags!": dict},
}
_BACKUP_FLAGS: dict[str, type] = {"eligible!": bool, "state!": bool}
_IN_JSON = {bool: "true or false", dict: "an object", str: "a string"}


def parse(line: bytes) -> dict[str, Any]:
    """Read one JSON object, within the limits of size and nesting."""
    if len(line) > MAX_SIZE:
        raise WebAuthnError("TypeError", f"the request has more than {MAX_SIZE} bytes")
    too_deep = WebAuthnError("TypeError", f"the request is nested more than {MAX_DEPTH} deep")
    try:
        request = json.loads(line.decode("utf-8-sig"))
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise WebAuthnError("SyntaxError", f"the request is not JSON: {error}") from None
    if not isinstance(request, dict):
        raise WebAuthnError("TypeError", "the request must be an object")
    if _is_deeper(request, MAX_DEPTH):
        raise too_deep
    return request


def perform(key: "EmulatedKey", request: Mapping[str, Any]) -> dict[str, Any]:
    """Do what a request asks, and return the reply."""
    calls = [name for name in _REQUESTS if name in request]
    if len(calls) != 1:
        raise WebAuthnError("TypeError", f"the request must have one of {', '.join(_REQUESTS)}")
    [call] = calls
    how = _members(request, _REQUESTS[call], "the request")
    options = how.pop(call)
    if call == "replug":
        key.replug()
        return {}
    if call == "setBackupFlags":
        key.set_backup_flags(**_members(options, _BACKUP_FLAGS, call))
        return {}
    ceremony = key.create if call == "create" else key.get
    return {"credential": ceremony(options, top_origin=how.pop("topOrigin", None), **how)}


def refusal(error: WebAuthnError) -> dict[str, str]:
    return {"error": error.name, "reason": error.reason}


def _members(given: Mapping[str, Any], kinds: Mapping[str, type], whole: str) -> dict[str, Any]:
    """Check an object's members, and return them. A null counts as absent."""
    members = {name: value for name, value in given.items() if value is not None}
    for name in given:
        if name not in (each.removesuffix("!") for each in kinds):
            raise WebAuthnError("TypeError", f"{whole} cannot have the member {name[:40]!r}")
    for member, kind in kinds.items():
        name = member.removesuffix("!")
        if (name in members or name != member) and not isinstance(members.get(name), kind):
            raise WebAuthnError("TypeError", f"{name} must be {_IN_JSON[kind]}")
    return members


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(each, levels - 1) for each in members)
