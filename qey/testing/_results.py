"""What a page gets from ``PublicKeyCredential.toJSON()``: WebAuthn § 5.1."""

import json
from collections.abc import Callable
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from fido2.cose import ES256, CoseKey, EdDSA
from fido2.utils import websafe_encode
from fido2.webauthn import (
    AttestationObject,
    AuthenticationResponse,
    AuthenticatorData,
    RegistrationResponse,
)

_AAGUID = slice(37, 53)  # in the authenticator data: § 6.5.1
_PUBLIC, _X, _Y = -1, -2, -3
_ML_DSA: dict[int, Callable[[bytes], PublicKeyTypes]] = {
    -48: mldsa.MLDSA44PublicKey.from_public_bytes,
    -49: mldsa.MLDSA65PublicKey.from_public_bytes,
    -50: mldsa.MLDSA87PublicKey.from_public_bytes,
}


def _as_json(result: RegistrationResponse | AuthenticationResponse) -> dict[str, Any]:
    """Of plain types only, without python-fido2's enumerations."""
    plain: dict[str, Any] = json.loads(json.dumps(dict(result)))
    return plain


def registration_json(result: RegistrationResponse, *, attested: bool) -> dict[str, Any]:
    attestation = result.response.attestation_object
    data = attestation.auth_data
    assert data.credential_data is not None
    key = data.credential_data.public_key
    if not attested:
        data = _without_aaguid(data)
        attestation = AttestationObject.create("none", data, {})
    plain = _as_json(result)
    plain["response"] |= {
        "attestationObject": websafe_encode(attestation),
        "authenticatorData": websafe_encode(data),
        "transports": ["usb"],
        "publicKeyAlgorithm": key.ALGORITHM,
    }
    if "credBlob" in (outputs := data.extensions or {}):
        plain["clientExtensionResults"]["credBlob"] = outputs["credBlob"]
    if public := _public_key(key):
        der = public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        plain["response"]["publicKey"] = websafe_encode(der)
    return plain


def assertion_json(result: AuthenticationResponse) -> dict[str, Any]:
    plain = _as_json(result)
    outputs = result.response.authenticator_data.extensions or {}
    if "credBlob" in outputs:
        plain["clientExtensionResults"]["getCredBlob"] = websafe_encode(outputs["credBlob"])
    return plain


def _without_aaguid(data: AuthenticatorData) -> AuthenticatorData:
    """Hide the model of the key, as Chromium does from a site that asks for no attestation."""
    hidden = bytearray(data)
    hidden[_AAGUID] = bytes(16)
    return AuthenticatorData(bytes(hidden))


def _public_key(key: CoseKey) -> PublicKeyTypes | None:
    """Decode the key, if § 5.2.1.1 requires that for its algorithm or Chromium does it."""
    if key.ALGORITHM in _ML_DSA:
        return _ML_DSA[key.ALGORITHM](key[_PUBLIC])
    if key.ALGORITHM == ES256.ALGORITHM:
        point = b"\x04" + key[_X] + key[_Y]
        return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    if key.ALGORITHM == EdDSA.ALGORITHM:
        return ed25519.Ed25519PublicKey.from_public_bytes(key[_X])
    return None
