"""Turns one of the key's answers into one that a site must refuse: WebAuthn § 7.1 and § 7.2.

Each has one fault, and is signed again. A site that lacks the check therefore accepts it, and is
not saved by a signature that no longer fits.
"""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from fido2.utils import sha256, websafe_decode, websafe_encode
from fido2.webauthn import AttestationObject, AuthenticatorData

from qey.crypto.algorithms import ALGORITHMS, SEED_SIZE
from qey.crypto.engines import CryptographyEngine
from qey.testing._errors import WebAuthnError

SIGN_IN, PACKED, NONE = "a sign-in", "a registration with attestation", "a registration without it"

_FLAG = AuthenticatorData.FLAG
_FLAGS_AT = 32  # in the authenticator data, after the hash of the RP id
_OTHER_SITE = "another-site.invalid"
_OTHER_LEVEL = {-48: -49, -49: -50, -50: -48}


class Signer(NamedTuple):
    """Signs as one credential does."""

    algorithm: int
    seed: bytes

    def sign(self, message: bytes) -> bytes:
        return ALGORITHMS[self.algorithm].expand(CryptographyEngine(), self.seed).sign(message)


@dataclass
class _Answer:
    client_data: dict[str, Any]
    authenticator_data: bytearray
    signer: Signer
    damaged: bool = False


def _damage_the_signature(answer: _Answer) -> None:
    answer.damaged = True


def _sign_at_another_level(answer: _Answer) -> None:
    if answer.signer.algorithm not in _OTHER_LEVEL:
        raise WebAuthnError("TypeError", "the wrong answer 'level' needs an ML-DSA credential")
    answer.signer = Signer(_OTHER_LEVEL[answer.signer.algorithm], os.urandom(SEED_SIZE))


def _change_the_type(answer: _Answer) -> None:
    is_sign_in = answer.client_data["type"] == "webauthn.get"
    answer.client_data["type"] = "webauthn.create" if is_sign_in else "webauthn.get"


def _change_the_challenge(answer: _Answer) -> None:
    answer.client_data["challenge"] = websafe_encode(os.urandom(32))


def _change_the_origin(answer: _Answer) -> None:
    answer.client_data["origin"] = f"https://{_OTHER_SITE}"


def _change_the_rp_id(answer: _Answer) -> None:
    answer.authenticator_data[:_FLAGS_AT] = sha256(_OTHER_SITE.encode())


def _clear_user_present(answer: _Answer) -> None:
    answer.authenticator_data[_FLAGS_AT] &= ~int(_FLAG.UP)


def _clear_user_verified(answer: _Answer) -> None:
    answer.authenticator_data[_FLAGS_AT] &= ~int(_FLAG.UV)


def _change_backup_eligibility(answer: _Answer) -> None:
    flags = answer.authenticator_data[_FLAGS_AT]
    answer.authenticator_data[_FLAGS_AT] = (flags ^ _FLAG.BE) & ~int(_FLAG.BS)


def _claim_an_impossible_backup(answer: _Answer) -> None:
    flags = answer.authenticator_data[_FLAGS_AT]
    answer.authenticator_data[_FLAGS_AT] = flags & ~int(_FLAG.BE) | _FLAG.BS


class Fault(NamedTuple):
    """Describes one wrong answer: how it is made, why it must fail, and where it can occur."""

    make: Callable[[_Answer], None]
    reason: str
    occurs_in: tuple[str, ...] = (SIGN_IN, PACKED, NONE)


FAULTS = {
    "signature": Fault(
        _damage_the_signature, "One bit of the signature is changed.", (SIGN_IN, PACKED)
    ),
    "level": Fault(
        _sign_at_another_level,
        "The signature is of another ML-DSA level than the credential's public key.",
        (SIGN_IN, PACKED),
    ),
    "type": Fault(_change_the_type, "The client data has the type of the other ceremony."),
    "challenge": Fault(_change_the_challenge, "The challenge is not the one that the site sent."),
    "origin": Fault(_change_the_origin, "The origin is that of another site."),
    "rp-id": Fault(_change_the_rp_id, "The authenticator data is for another RP id."),
    "no-up": Fault(_clear_user_present, "The UP flag is clear, so nobody touched the key."),
    "no-uv": Fault(
        _clear_user_verified, "The UV flag is clear, although the site requires verification."
    ),
    "backup-eligible": Fault(
        _change_backup_eligibility,
        "The BE flag is not what it was at the registration.",
        (SIGN_IN,),
    ),
    "backup-state": Fault(_claim_an_impossible_backup, "The BS flag is set without the BE flag."),
}


def check(wrong: str | None, ceremony: str) -> None:
    """Refuse a wrong answer that does not exist, or that this ceremony cannot have."""
    if wrong is None:
        return
    if wrong not in FAULTS:
        raise WebAuthnError("TypeError", f"wrong must be one of {', '.join(FAULTS)}")
    if ceremony not in FAULTS[wrong].occurs_in:
        needs = " or ".join(FAULTS[wrong].occurs_in)
        raise WebAuthnError("TypeError", f"the wrong answer {wrong!r} needs {needs}")


def spoil(response: dict[str, Any], wrong: str, signer: Signer) -> None:
    """Put a fault into a credential's ``response``."""
    client_data = websafe_decode(response["clientDataJSON"])
    data = websafe_decode(response["authenticatorData"])
    answer = _Answer(json.loads(client_data), bytearray(data), signer)
    FAULTS[wrong].make(answer)

    client_data = json.dumps(answer.client_data, separators=(",", ":")).encode()
    data = bytes(answer.authenticator_data)
    signature = bytearray(answer.signer.sign(data + sha256(client_data)))
    if answer.damaged:
        signature[len(signature) // 4] ^= 1  # in a number, so that the encoding stays valid

    response["clientDataJSON"] = websafe_encode(client_data)
    response["authenticatorData"] = websafe_encode(data)
    if "signature" in response:
        response["signature"] = websafe_encode(bytes(signature))
        return
    attestation = AttestationObject(websafe_decode(response["attestationObject"]))
    statement = {"alg": answer.signer.algorithm, "sig": bytes(signature)}
    response["attestationObject"] = websafe_encode(
        AttestationObject.create(
            attestation.fmt, AuthenticatorData(data), statement if attestation.att_stmt else {}
        )
    )
