"""What a browser does with a site's options before it looks for a key: WebAuthn § 5.1.3, § 5.1.4.

python-fido2 leaves out the defaults and most of the checks, and sends an empty string as an array.
"""

import base64
import contextlib
import ipaddress
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from fido2.rpid import verify_rp_id
from fido2.utils import websafe_encode
from fido2.webauthn import (
    AuthenticatorSelectionCriteria,
    PublicKeyCredentialCreationOptions,
    PublicKeyCredentialDescriptor,
    PublicKeyCredentialRequestOptions,
)

from qey.testing import _idl
from qey.testing._errors import WebAuthnError

Json = Mapping[str, Any]

_PUBLIC_KEY = "public-key"
_DEFAULT_ALGORITHMS = [{"type": _PUBLIC_KEY, "alg": number} for number in (-7, -257)]
_DEFAULT_PORTS = {"https": ":443", "http": ":80"}
_MAX_USER_ID_SIZE = 64


def origin_of(url: str) -> str:
    """Return the origin of an address. A blob has that of the page that made it."""
    try:
        parts = urlsplit(url.lower().removeprefix("blob:"))
    except ValueError as error:
        raise WebAuthnError("SecurityError", f"the origin is no address: {error}") from None
    host = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{host.removesuffix(_DEFAULT_PORTS.get(parts.scheme, ''))}"


def for_create(options: Json, origin: str) -> PublicKeyCredentialCreationOptions:
    """The ``timeout`` is left out here and below: this person never hesitates."""
    options = _idl.convert(options, _idl.CREATION)
    with _well_formed():
        rp, user = options["rp"], options["user"]
        user_id = _bytes(user["id"], "user.id")
        if not 1 <= len(user_id) <= _MAX_USER_ID_SIZE:
            raise WebAuthnError("TypeError", f"user.id must have 1 to {_MAX_USER_ID_SIZE} bytes")
        selection = AuthenticatorSelectionCriteria.from_dict(
            options.get("authenticatorSelection", {})
        )
        if selection.authenticator_attachment == "platform":
            raise WebAuthnError("NotAllowedError", "a security key is no platform authenticator")
        rp_id = _rp_id(rp.get("id"), origin)
        return PublicKeyCredentialCreationOptions.from_dict(
            {
                "rp": {"id": rp_id, "name": rp["name"] or rp_id},
                "user": {
                    "id": user_id,
                    "name": user["name"] or None,
                    "displayName": user["displayName"] or None,
                },
                "challenge": _bytes(options["challenge"], "challenge"),
                "pubKeyCredParams": _algorithms(options["pubKeyCredParams"]),
                "excludeCredentials": _descriptors(options.get("excludeCredentials", [])),
                "authenticatorSelection": selection,
                "attestation": options.get("attestation"),
                "extensions": _create_extensions(options.get("extensions", {})),
            }
        )


def for_get(options: Json, origin: str) -> PublicKeyCredentialRequestOptions:
    options = _idl.convert(options, _idl.REQUEST)
    with _well_formed():
        listed = options.get("allowCredentials", [])
        allowed = _descriptors(listed)
        if listed and not allowed:
            raise WebAuthnError("NotAllowedError", "allowCredentials has no public-key credential")
        return PublicKeyCredentialRequestOptions.from_dict(
            {
                "rpId": _rp_id(options.get("rpId"), origin),
                "challenge": _bytes(options["challenge"], "challenge"),
                "allowCredentials": allowed,
                "userVerification": options.get("userVerification"),
                "extensions": _get_extensions(options.get("extensions", {}), allowed),
            }
        )


def only_prefers(large_blob: Json | None) -> bool:
    """Whether a registration asks for a large blob, and can go without (§ 10.1.5)."""
    if large_blob is None or large_blob.keys() & {"read", "write"}:
        return False
    return large_blob.get("support") != "required"


@contextlib.contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (AttributeError, TypeError, ValueError) as error:
        raise WebAuthnError("TypeError", f"the options are not WebAuthn's JSON: {error}") from None


def _bytes(text: object, member: str) -> bytes:
    if not isinstance(text, str):
        raise WebAuthnError("TypeError", f"{member} must be a string, in base64url")
    if not re.fullmatch(r"[\w-]*", text, re.ASCII) or len(text) % 4 == 1:
        raise WebAuthnError("EncodingError", f"{member} is not base64url without padding")
    return base64.urlsafe_b64decode(text + "==")


def _rp_id(given: str | None, origin: str) -> str:
    host = urlsplit(origin).hostname or ""
    rp_id = host if given is None else given
    with contextlib.suppress(ValueError):
        raise WebAuthnError("SecurityError", f"{ipaddress.ip_address(host)} is not a domain")
    if not verify_rp_id(host, origin):
        raise WebAuthnError("SecurityError", f"{origin} is neither https nor http://localhost")
    if not verify_rp_id(rp_id, origin):
        raise WebAuthnError("SecurityError", f"{origin} may not use the RP id {rp_id!r}")
    return rp_id


def _algorithms(parameters: Sequence[Json]) -> list[Json]:
    known = [each for each in parameters or _DEFAULT_ALGORITHMS if each["type"] == _PUBLIC_KEY]
    if not known:
        raise WebAuthnError("NotSupportedError", "pubKeyCredParams has no public-key entry")
    return known


def _descriptors(listed: Sequence[Json]) -> list[PublicKeyCredentialDescriptor]:
    """Without their transports, which are only hints."""
    return [
        PublicKeyCredentialDescriptor(type=each["type"], id=_bytes(each["id"], "a credential's id"))
        for each in listed
        if each["type"] == _PUBLIC_KEY
    ]


def _create_extensions(inputs: Json) -> Json:
    if "evalByCredential" in (inputs.get("prf", {})):
        raise WebAuthnError("NotSupportedError", "prf.evalByCredential is only for a sign-in")
    if "credBlob" in inputs:
        return {**inputs, "credBlob": _bytes(inputs["credBlob"], "credBlob")}
    return inputs


def _get_extensions(inputs: Json, allowed: Sequence[PublicKeyCredentialDescriptor]) -> Json:
    named = inputs.get("prf", {}).get("evalByCredential", {}).keys()
    if allowed and named - {websafe_encode(each.id) for each in allowed}:
        raise WebAuthnError("SyntaxError", "prf.evalByCredential names an id that is not allowed")
    if "write" in (inputs.get("largeBlob", {})) and len(allowed) != 1:
        raise WebAuthnError("NotSupportedError", "largeBlob.write needs one allowed credential")
    return inputs
