"""Registers and signs in through python-fido2, with every request timed and checked."""

import contextlib
import os
from collections.abc import Iterator

from cryptography.exceptions import InvalidSignature
from fido2.ctap import CtapError
from fido2.hid import CtapHidDevice
from fido2.webauthn import AttestedCredentialData

from qey.crypto.algorithms import ALGORITHMS
from qey.errors import QeyError
from qey.host.client import usb
from qey.host.client.connection import UdpConnection
from qey.host.client.features import device_of
from qey.host.client.pin import PERMISSION
from qey.host.client.session import Session
from qey.host.terminal.person import AtTerminal
from qey.lab.bench.meter import Exchange, Meter

RP_ID = "bench.invalid"
COSE_IDS = {algorithm.name: number for number, algorithm in ALGORITHMS.items() if algorithm.listed}


class Site:
    """Plays a site and its browser in one.

    Only the request itself is timed, not the PIN or checks.
    """

    def __init__(self, session: Session, meter: Meter) -> None:
        self.session = session
        self.ctap = session.ctap
        self._meter = meter

    def register(
        self, algorithm: str, *, discoverable: bool, pin: Session | None = None
    ) -> tuple[AttestedCredentialData, Exchange]:
        challenge = os.urandom(32)
        # A touch uses a token up, so each registration needs its own.
        proof = pin.token(PERMISSION.MAKE_CREDENTIAL, RP_ID).proof(challenge) if pin else None
        response = self.ctap.make_credential(
            challenge,
            {"id": RP_ID},
            {"id": os.urandom(16), "name": "bench"},
            [{"type": "public-key", "alg": COSE_IDS[algorithm]}],
            options={"rk": True} if discoverable else None,
            pin_uv_param=proof["pin_uv_param"] if proof else None,
            pin_uv_protocol=proof["pin_uv_protocol"] if proof else None,
        )
        credential = response.auth_data.credential_data
        if credential is None:
            raise QeyError("The key answered a registration without a credential.")
        return credential, self._meter.latest()

    def sign_in(self, credential: AttestedCredentialData, *, touch: bool) -> Exchange:
        challenge = os.urandom(32)
        allowed = [{"type": "public-key", "id": credential.credential_id}]
        options = None if touch else {"up": False}
        response = self.ctap.get_assertion(RP_ID, challenge, [*allowed], options=options)
        try:
            response.verify(challenge, credential.public_key)
        except InvalidSignature:
            raise QeyError("The key made a signature that does not verify.") from None
        return self._meter.latest()


@contextlib.contextmanager
def visit(udp_port: int | None) -> Iterator[Site]:
    """Find the key, and open it again through a meter."""
    with Session(udp_port, AtTerminal()) as found:
        descriptor = device_of(found.ctap).descriptor
        connection = UdpConnection(udp_port) if udp_port else usb.connect(descriptor)
        with (
            contextlib.closing(Meter(connection)) as meter,
            Session(udp_port, found.person, device=CtapHidDevice(descriptor, meter)) as session,
        ):
            try:
                yield Site(session, meter)
            except CtapError as error:
                if error.code == CtapError.ERR.OPERATION_DENIED:
                    raise QeyError("The key was not touched in time.") from None
                raise
