"""The smart card of a key in this process, spoken to by hand as its specifications give it."""

import contextlib

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from qey.smartcard.card import Card
from qey.smartcard.context import Later
from tests.support.rig import PIN

OATH, CHALLENGE, OPENPGP = map(bytes.fromhex, ("a0000005272101", "a0000005272001", "d27600012401"))
SIGN, DECRYPT, AUTHENTICATE = 0xB6, 0xB8, 0xA4
PW1_SIGN, PW1, PW3 = 0x81, 0x82, 0x83


class Refused(Exception):
    pass


@contextlib.contextmanager
def refused(status):
    with pytest.raises(Refused) as caught:
        yield
    assert f"{caught.value.args[0]:04X}" == f"{status:04X}"


def tlv(tag, value=b""):
    length = bytes([len(value)]) if len(value) < 128 else b"\x82" + len(value).to_bytes(2)
    return tag.to_bytes(1 + (tag > 0xFF)) + length + value


def apdu(ins, parameters=0, data=b"", cla=0):
    length = (
        b"\0" + len(data).to_bytes(2) if len(data) > 255 else bytes([len(data)] if data else [])
    )
    return bytes([cla, ins]) + parameters.to_bytes(2) + length + data


def key_import(key, secret, point):
    sizes = bytes([0x92, len(secret)]) + bytes([0x99, len(point)]) * bool(point)
    return tlv(0x4D, tlv(key) + tlv(0x7F48, sizes) + tlv(0x5F48, secret + point))


class InReader:
    """After a replug of ``rig``, it is that key's card again."""

    def __init__(self, rig):
        self.rig, self._of = rig, None

    @property
    def card(self):
        if self._of is not self.rig.core:
            self._of, self._card = self.rig.core, Card(self.rig.core)
        return self._card

    def raw(self, command):
        answer = self.card.process(command, self.rig.caller())
        return answer.then(answer.work()) if isinstance(answer, Later) else answer

    def send(self, *command):
        data, reply = b"", self.raw(apdu(*command))
        while reply[-2] == 0x61:
            data, reply = data + reply[:-2], self.raw(apdu(0xC0))
        if reply[-2:] != b"\x90\x00":
            raise Refused(int.from_bytes(reply[-2:]))
        return data + reply[:-2]

    def select(self, aid):
        self.selection = self.send(0xA4, 0x0400, aid)
        return self

    # YKOATH

    def put(self, name, secret, kind=0x21, digits=6, touch=False):
        members = tlv(0x71, name.encode()) + tlv(0x73, bytes([kind, digits]) + secret)
        self.select(OATH).send(0x01, 0, members + b"\x78\x02" * touch)

    def code(self, name, step=0):
        reply = self.send(0xA2, 1, tlv(0x71, name.encode()) + tlv(0x74, step.to_bytes(8)))
        return f"{int.from_bytes(reply[3:]) % 10 ** reply[2]:0{reply[2]}}"

    # Challenge-response

    def respond(self, challenge, slot=2):
        padded = challenge.ljust(64, bytes([64 - len(challenge)]))
        return self.select(CHALLENGE).send(0x01, {1: 0x3000, 2: 0x3800}[slot], padded)

    # OpenPGP

    def verify(self, *references, pin=PIN):
        self.select(OPENPGP)
        for reference in references:
            self.send(0x20, reference, pin.encode())
        return self

    def generate(self, key=SIGN):
        """The point, for the default algorithms."""
        return self.send(0x47, 0x8000, tlv(key))[-32:]

    def put_key(self, key, secret, point=None):
        """Import a key. Its public key is worked out for the default algorithms."""
        if point is None:
            private = Ed25519PrivateKey.from_private_bytes(secret)
            if key == DECRYPT:
                private = X25519PrivateKey.from_private_bytes(secret[::-1])
            point = private.public_key().public_bytes_raw()
        self.send(0xDB, 0x3FFF, key_import(key, secret, point))

    def sign(self, digest):
        return self.send(0x2A, 0x9E9A, digest)
