"""Provides the lightest client that will do, so that its own time hides as little as can be."""

import os
import time
from typing import Any, NamedTuple, Self

from fido2 import cbor
from fido2.ctap2 import Ctap2
from fido2.webauthn import AuthenticatorData

from qey.errors import QeyError
from qey.hid.framing import BROADCAST, FIRST_PAYLOAD, INITIAL, NEXT_PAYLOAD, Command, split
from qey.host.client.connection import UdpConnection
from qey.lab.bench.site import COSE_IDS, RP_ID


class Answer(NamedTuple):
    seconds: float
    request_reports: int
    reply_reports: int
    payload: bytes

    def decoded(self) -> Any:
        return cbor.decode(self.payload[1:])

    def credential_id(self) -> bytes:
        credential = AuthenticatorData(self.decoded()[2]).credential_data
        assert credential is not None
        return bytes(credential.credential_id)


class Client:
    """Sends requests to an emulated key, and times them.

    Only sending and receiving are timed: reports are made before, and read after.
    """

    def __init__(self, port: int, *, allocate_channel: bool = True) -> None:
        self._connection = UdpConnection(port)
        self._channel = BROADCAST
        if allocate_channel:
            self._channel = self._exchange(Command.INIT, os.urandom(8)).payload[8:12]

    def ask(self, message: bytes) -> Answer:
        answer = self._exchange(Command.CBOR, message)
        if answer.payload[0] != 0:
            raise QeyError(f"A timed request failed with status {answer.payload[0]:#04x}.")
        return answer

    def _exchange(self, command: int, message: bytes) -> Answer:
        request = split(self._channel, command, message)
        send, receive = self._connection.write_packet, self._connection.read_packet

        start = time.perf_counter()
        for report in request:
            send(report)
        while (first := receive())[4] == INITIAL | Command.KEEPALIVE:
            pass
        length = int.from_bytes(first[5:7])
        rest = [receive() for _ in range(FIRST_PAYLOAD, length, NEXT_PAYLOAD)]
        seconds = time.perf_counter() - start

        payload = first[7:] + b"".join(report[5:] for report in rest)
        return Answer(seconds, len(request), 1 + len(rest), payload[:length])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()


def registration(algorithm: str) -> bytes:
    """Encode a makeCredential for a non-discoverable credential."""
    parameters = {
        1: os.urandom(32),
        2: {"id": RP_ID},
        3: {"id": os.urandom(16), "name": "bench"},
        4: [{"type": "public-key", "alg": COSE_IDS[algorithm]}],
    }
    return bytes([Ctap2.CMD.MAKE_CREDENTIAL]) + cbor.encode(parameters)


def sign_in(credential_id: bytes | None, rp_id: str = RP_ID) -> bytes:
    """Encode a getAssertion that asks for a touch, and names the credential if given one."""
    parameters: dict[int, Any] = {1: rp_id, 2: os.urandom(32)}
    if credential_id:
        parameters[3] = [{"type": "public-key", "id": credential_id}]
    return bytes([Ctap2.CMD.GET_ASSERTION]) + cbor.encode(parameters)
