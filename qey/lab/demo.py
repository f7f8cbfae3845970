"""``qey demo`` shows the whole life of a credential, with python-fido2 as browser and as site."""

import argparse
import secrets
import tempfile
import time
from pathlib import Path

from fido2.attestation import PackedAttestation
from fido2.client import DefaultClientDataCollector, Fido2Client, UserInteraction
from fido2.ctap2 import ClientPin, Ctap2
from fido2.server import Fido2Server, reject_cross_origin
from fido2.webauthn import (
    AttestationConveyancePreference,
    AttestationObject,
    PublicKeyCredentialRpEntity,
    PublicKeyCredentialUserEntity,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from qey.crypto.algorithms import ALGORITHMS
from qey.host.client.emulator import Emulator
from qey.host.terminal import print_table

_RP_ID = "example.com"
_HEADINGS = ("Algorithm", "Public key", "Signature", "Register", "Sign in")


class _KnowsPin(UserInteraction):
    def __init__(self, pin: str) -> None:
        self._pin = pin

    def request_pin(self, permissions: ClientPin.PERMISSION, rp_id: str | None) -> str:
        return self._pin


def command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_demo)


def _demo(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as directory, Emulator(Path(directory, "key")) as emulator:
        print(f"Started an emulated key on UDP port {emulator.port}; its touches are automatic.")
        device = emulator.connect()
        pin = secrets.token_hex(6)
        ClientPin(Ctap2(device)).set_pin(pin)
        print("Set a PIN.\n")

        collector = DefaultClientDataCollector(f"https://{_RP_ID}")
        client = Fido2Client(device, collector, user_interaction=_KnowsPin(pin))
        rows = [
            (algorithm.name, *_register_and_sign_in(client, number))
            for number, algorithm in ALGORITHMS.items()
            if algorithm.listed
        ]
    print_table([_HEADINGS, *rows])
    print("\nThe site verified every attestation and every sign-in.")
    print("Times include the PIN exchange, over loopback; USB adds 1 ms for every 59 bytes.")


def _register_and_sign_in(client: Fido2Client, algorithm: int) -> list[str]:
    server = Fido2Server(
        PublicKeyCredentialRpEntity(id=_RP_ID, name="Example"),
        attestation=AttestationConveyancePreference.DIRECT,
        verify_attestation=_verify_attestation,
        allowed_algorithms=[algorithm],
        verify_top_origin=reject_cross_origin,
    )
    creation, state = server.register_begin(
        PublicKeyCredentialUserEntity(id=secrets.token_bytes(16), name="demo"),
        resident_key_requirement=ResidentKeyRequirement.REQUIRED,
        user_verification=UserVerificationRequirement.REQUIRED,
    )
    start = time.perf_counter()
    registration = client.make_credential(creation.public_key)
    register_time = time.perf_counter() - start
    credential = server.register_complete(state, registration).credential_data
    assert credential is not None

    request, state = server.authenticate_begin(
        [credential], user_verification=UserVerificationRequirement.REQUIRED
    )
    start = time.perf_counter()
    assertion = client.get_assertion(request.public_key).get_response(0)
    sign_in_time = time.perf_counter() - start
    server.authenticate_complete(state, [credential], assertion)

    key_size = sum(len(part) for part in credential.public_key.values() if isinstance(part, bytes))
    return [
        f"{key_size:8,} B",
        f"{len(assertion.response.signature):7,} B",
        f"{register_time * 1000:5.1f} ms",
        f"{sign_in_time * 1000:5.1f} ms",
    ]


def _verify_attestation(attestation: AttestationObject, client_data_hash: bytes) -> None:
    PackedAttestation().verify(attestation.att_stmt, attestation.auth_data, client_data_hash)
