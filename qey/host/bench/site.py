"""Registering and signing in through python-fido2, with every request timed and checked."""

import contextlib
import os
from collections.abc import Iterator

from cryptography.exceptions import InvalidSignature
from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2
from fido2.hid import CAPABILITY, ConnectionFailure, CtapHidDevice, open_connection
from fido2.webauthn import AttestedCredentialData

from qey.crypto.algorithms import ALGORITHMS
from qey.errors import QeyError
from qey.host.bench.meter import Exchange, Meter
from qey.host.connection import UdpConnection, open_key

RP_ID = "bench.invalid"
COSE_IDS = {algorithm.name: number for number, algorithm in ALGORITHMS.items() if algorithm.listed}

_NO_TOUCH = "The key was not touched in time."
_REFUSALS = {
    CtapError.ERR.OPERATION_DENIED: _NO_TOUCH,
    CtapError.ERR.USER_ACTION_TIMEOUT: _NO_TOUCH,
    CtapError.ERR.PIN_INVALID: "The PIN is wrong; `qey info` shows how many tries are left.",
    CtapError.ERR.PIN_AUTH_BLOCKED: "Too many wrong PINs in a row; unplug the key and try again.",
    CtapError.ERR.PIN_BLOCKED: "The PIN is blocked, and only a reset will open the key again.",
    CtapError.ERR.PIN_POLICY_VIOLATION: "The key wants its PIN changed first; use `qey pin`.",
    CtapError.ERR.UNSUPPORTED_ALGORITHM: "The key does not support that algorithm.",
}


class Site:
    """A site and its browser in one. Only the request itself is timed, not the PIN or checks."""

    def __init__(self, ctap: Ctap2, meter: Meter) -> None:
        self.info = ctap.info
        self._ctap = ctap
        self._meter = meter

    def register(
        self, algorithm: str, *, discoverable: bool, pin: str | None = None
    ) -> tuple[AttestedCredentialData, Exchange]:
        challenge = os.urandom(32)
        proof, protocol = self._prove(pin, challenge) if pin else (None, None)
        response = self._ctap.make_credential(
            challenge,
            {"id": RP_ID},
            {"id": os.urandom(16), "name": "bench"},
            [{"type": "public-key", "alg": COSE_IDS[algorithm]}],
            options={"rk": True} if discoverable else None,
            pin_uv_param=proof,
            pin_uv_protocol=protocol,
        )
        credential = response.auth_data.credential_data
        if credential is None:
            raise QeyError("The key answered a registration without a credential.")
        return credential, self._meter.latest()

    def sign_in(self, credential: AttestedCredentialData, *, touch: bool) -> Exchange:
        challenge = os.urandom(32)
        allowed = [{"type": "public-key", "id": credential.credential_id}]
        options = None if touch else {"up": False}
        response = self._ctap.get_assertion(RP_ID, challenge, [*allowed], options=options)
        response.verify(challenge, credential.public_key)
        return self._meter.latest()

    def _prove(self, pin: str, challenge: bytes) -> tuple[bytes, int]:
        """A touch uses a token up, so each registration needs its own."""
        client = ClientPin(self._ctap)
        token = client.get_pin_token(pin, ClientPin.PERMISSION.MAKE_CREDENTIAL, RP_ID)
        return client.protocol.authenticate(token, challenge), client.protocol.VERSION


@contextlib.contextmanager
def visit(udp_port: int | None) -> Iterator[Site]:
    """Find the key, open it again through a meter, and put its failures into words."""
    with contextlib.closing(open_key(udp_port)) as found:
        if not found.capabilities & CAPABILITY.CBOR:
            raise QeyError("The security key speaks only U2F, so it is not a Qey.")
    connection = UdpConnection(udp_port) if udp_port else open_connection(found.descriptor)
    with contextlib.closing(Meter(connection)) as meter:
        try:
            yield Site(Ctap2(CtapHidDevice(found.descriptor, meter)), meter)
        except CtapError as error:
            raise QeyError(_REFUSALS.get(error.code, f"The key refused: {error}.")) from None
        except InvalidSignature:
            raise QeyError("The key made a signature that does not verify.") from None
        except (OSError, ConnectionFailure):
            raise QeyError("The key stopped answering; was it unplugged?") from None
