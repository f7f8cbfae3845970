"""The options as Web IDL hands them to a browser: WebAuthn § 5.1.8, § 5.1.9 and § 10.1.

None of their members is nullable, so a null never counts as absent. It is a TypeError for a
sequence or a record, an empty dictionary, false, zero, or the text "null" (Web IDL § 3.2).
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from qey.testing._errors import WebAuthnError


class _Record(NamedTuple):
    values: object


# A dict stands for a dictionary, whose required members end in "!", and a list for a sequence.
_DESCRIPTOR = {"type!": str, "id!": str, "transports": [str]}
_PRF_VALUES = {"first!": str, "second": str}
_EXTENSIONS = {
    "credProps": bool,
    "prf": {"eval": _PRF_VALUES, "evalByCredential": _Record(_PRF_VALUES)},
    "largeBlob": {"support": str, "read": bool, "write": str},
    # CTAP § 12
    "credentialProtectionPolicy": str,
    "enforceCredentialProtectionPolicy": bool,
    "credBlob": str,
    "getCredBlob": bool,
    "minPinLength": bool,
    "hmacCreateSecret": bool,
}
CREATION = {
    "rp!": {"name!": str, "id": str},
    "user!": {"id!": str, "name!": str, "displayName!": str},
    "challenge!": str,
    "pubKeyCredParams!": [{"type!": str, "alg!": int}],
    "excludeCredentials": [_DESCRIPTOR],
    "authenticatorSelection": {
        "authenticatorAttachment": str,
        "residentKey": str,
        "requireResidentKey": bool,
        "userVerification": str,
    },
    "hints": [str],
    "attestation": str,
    "attestationFormats": [str],
    "extensions": _EXTENSIONS,
}
REQUEST = {
    "challenge!": str,
    "rpId": str,
    "allowCredentials": [_DESCRIPTOR],
    "userVerification": str,
    "hints": [str],
    "extensions": _EXTENSIONS,
}


def convert(value: Any, kind: object, path: str = "options") -> Any:
    """Members that are not listed above stay as they are."""
    if isinstance(kind, dict):
        return _dictionary({} if value is None else value, kind, path)
    if isinstance(kind, list):
        _require(value, list | tuple, f"{path} must be an array")
        return [convert(each, kind[0], f"{path}[{index}]") for index, each in enumerate(value)]
    if isinstance(kind, _Record):
        _require(value, Mapping, f"{path} must be an object")
        return {key: convert(each, kind.values, f"{path}.{key}") for key, each in value.items()}
    return _scalar(value, kind, path)


def _scalar(value: Any, kind: object, path: str) -> Any:
    """Convert a value to a boolean, an integer or a string, as JavaScript would."""
    if kind is bool:
        return bool(value) or isinstance(value, list | Mapping)
    _require(value, str | int | float | None, f"{path} must be a string or a number")
    if kind is str:
        return value if isinstance(value, str) else json.dumps(value)
    try:
        return (int(float(value or 0)) + 2**31) % 2**32 - 2**31  # a long wraps around
    except (OverflowError, ValueError):
        return 0


def _dictionary(value: Any, members: dict[str, object], path: str) -> dict[str, Any]:
    _require(value, Mapping, f"{path} must be an object")
    converted = dict(value)
    for member, kind in members.items():
        name = member.removesuffix("!")
        if name in value:
            converted[name] = convert(value[name], kind, f"{path}.{name}")
        elif member.endswith("!"):
            raise WebAuthnError("TypeError", f"{path} lacks the member {name!r}")
    return converted


def _require(value: object, kind: Any, reason: str) -> None:
    if not isinstance(value, kind):
        raise WebAuthnError("TypeError", f"{reason}, not null" if value is None else reason)
