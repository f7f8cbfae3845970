"""``qey vectors`` prints ML-DSA registrations and sign-ins, good and wrong, as JSON."""

import argparse
import json
import os
from collections.abc import Iterator
from typing import Any

from fido2 import cbor
from fido2.utils import websafe_decode, websafe_encode
from fido2.webauthn import AuthenticatorData

from qey import __version__
from qey.crypto.algorithms import ALGORITHMS
from qey.testing import _wrong
from qey.testing._key import EmulatedKey

Json = dict[str, Any]

_RP_ID = "example.org"
_ORIGIN = f"https://{_RP_ID}"
_USER = {"id": websafe_encode(b"the id of ada"), "name": "ada", "displayName": "Ada"}
_FORMATS = {"none": ("none", _wrong.NONE), "packed": ("direct", _wrong.PACKED)}


def command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_print)


def _print(args: argparse.Namespace) -> None:
    with EmulatedKey() as key:
        key.set_backup_flags(eligible=True, state=False)  # as on a new Qey
        vectors = [
            vector
            for number, algorithm in ALGORITHMS.items()
            if algorithm.post_quantum
            for vector in _vectors_of(key, number)
        ]
    whole = {"madeBy": f"Qey {__version__}", "rpId": _RP_ID, "origin": _ORIGIN, "vectors": vectors}
    print(json.dumps(whole, indent=2))


def _vectors_of(key: EmulatedKey, algorithm: int) -> Iterator[Json]:
    """Yield the registrations, and then sign-ins with the last, whose passkey replaced the rest."""
    for name, (attestation, ceremony) in _FORMATS.items():
        for wrong in (*_faults_of(ceremony), None):
            options = _creation_options(algorithm, attestation)
            made = key.create(options, origin=_ORIGIN, wrong=wrong)
            about = _describe(algorithm, f"registration/{name}", wrong)
            yield about | {"create": options, "credential": made}
    for wrong in (*_faults_of(_wrong.SIGN_IN), None):
        options = _request_options(made["id"])
        signed = key.get(options, origin=_ORIGIN, wrong=wrong)
        about = _describe(algorithm, "sign-in", wrong)
        yield about | {"get": options, "record": _record(made), "credential": signed}


def _faults_of(ceremony: str) -> list[str]:
    return [name for name, fault in _wrong.FAULTS.items() if ceremony in fault.occurs_in]


def _describe(algorithm: int, ceremony: str, wrong: str | None) -> Json:
    return {
        "name": f"{ALGORITHMS[algorithm].name}/{ceremony}/{wrong or 'good'}",
        "algorithm": algorithm,
        "valid": wrong is None,
        "wrong": wrong,
        "reason": wrong and _wrong.FAULTS[wrong].reason,
    }


def _creation_options(algorithm: int, attestation: str) -> Json:
    return {
        "rp": {"id": _RP_ID, "name": "Example"},
        "user": _USER,
        "challenge": websafe_encode(os.urandom(32)),
        "pubKeyCredParams": [{"type": "public-key", "alg": algorithm}],
        "authenticatorSelection": {"residentKey": "required", "userVerification": "required"},
        "attestation": attestation,
    }


def _request_options(credential_id: str) -> Json:
    return {
        "rpId": _RP_ID,
        "challenge": websafe_encode(os.urandom(32)),
        "allowCredentials": [{"type": "public-key", "id": credential_id}],
        "userVerification": "required",
    }


def _record(registration: Json) -> Json:
    """Return what a site keeps of a registration: WebAuthn's credential record."""
    data = AuthenticatorData(websafe_decode(registration["response"]["authenticatorData"]))
    assert data.credential_data is not None
    return {
        "id": registration["id"],
        "publicKey": websafe_encode(cbor.encode(data.credential_data.public_key)),
        "signCount": data.counter,
        "backupEligible": data.is_backup_eligible(),
        "backupState": data.is_backed_up(),
        "userHandle": _USER["id"],
    }
