"""Each kind of thing that a key stores: how to make one, prove that it works, and delete it."""

import hmac
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from qey.host.client.otp import Otp
from qey.host.client.smart_card import SmartCard
from qey.shared.kinds import AGE, SSH, Output, client_data_hash
from qey.shared.otp import Account
from tests.support.card import OATH, PW1_SIGN, PW3, SIGN, InReader, tlv
from tests.support.rig import HASH, PERMISSION, RP, descriptor, verify
from tests.support.sessions import Answers


def token(rig, pin, permission, rp=None):
    return rig.token(permission, rp, pin) if pin else None


class Passkeys(NamedTuple):
    needs_pin = only_one = False
    rp: str = RP
    algorithm: int = -7
    extension: str | None = None

    def make(self, rig, pin, name, user=None):
        return rig.register(
            self.algorithm,
            self.rp,
            user or {"id": name.encode(), "name": name},
            rk=True,
            token=token(rig, pin, PERMISSION.MAKE_CREDENTIAL, self.rp),
            extensions={self.extension: True} if self.extension else None,
        )

    def prove(self, rig, pin, name, made):
        allowed = token(rig, pin, PERMISSION.GET_ASSERTION, self.rp)
        if self.extension is None:
            return verify(made, rig.sign_in(made, token=allowed))
        listed = rig.ctap.get_assertion(
            self.rp, client_data_hash(), [descriptor(made)], {self.extension: {}}, {"up": False}
        )
        public_key = listed.auth_data.extensions[self.extension][Output.publicKey]
        assert public_key == made.auth_data.credential_data.public_key[-1]

    def delete(self, rig, pin, name, made):
        rig.credman(token(rig, pin, PERMISSION.CREDENTIAL_MGMT)).delete_cred(descriptor(made))


class Accounts:
    needs_pin = only_one = False

    def make(self, rig, pin, name):
        return rig.do(
            lambda session: Otp(session).add([Account(name, name.encode())]), Answers(pin)
        )

    def prove(self, rig, pin, name, made):
        request = tlv(0x71, name.encode()) + tlv(0x74, HASH)
        mac = InReader(rig).select(OATH).send(0xA2, 0, request)[3:]
        assert mac == hmac.digest(name.encode(), HASH, "sha1")

    def delete(self, rig, pin, name, made):
        rig.do(lambda session: Otp(session).delete(Account(name, b"")), Answers(pin))


class ChallengeSecret(NamedTuple):
    """Its slot has room for one, and its secret is its name."""

    needs_pin, only_one = False, True
    slot: int

    def make(self, rig, pin, name):
        secret = name.encode().ljust(20)
        rig.do(lambda session: SmartCard(session).put_challenge(self.slot, secret), Answers(pin))
        return secret

    def prove(self, rig, pin, name, made):
        assert InReader(rig).respond(b"which", self.slot) == hmac.digest(made, b"which", "sha1")

    def delete(self, rig, pin, name, made):
        rig.do(lambda session: SmartCard(session).delete_challenge(self.slot), Answers(pin))


class OpenPgpKey:
    """Only a reset of the card deletes it, and that leaves a twin its own."""

    needs_pin = only_one = is_erased = True

    def make(self, rig, pin, name):
        InReader(rig).verify(PW3, pin=pin).put_key(SIGN, secret := name.encode().ljust(32))
        return Ed25519PrivateKey.from_private_bytes(secret).public_key()

    def prove(self, rig, pin, name, made):
        made.verify(InReader(rig).verify(PW1_SIGN, pin=pin).sign(HASH), HASH)

    def delete(self, rig, pin, name, made):
        InReader(rig).verify().send(0xE6)


KINDS = [Passkeys(), *(Passkeys(each.rp_id, each.algorithm, each.extension) for each in (SSH, AGE))]
KINDS += [Accounts(), ChallengeSecret(1), ChallengeSecret(2), OpenPgpKey()]
