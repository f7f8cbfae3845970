"""Implements hmac-secret (§ 12.5), which derives a site's secrets from its salts.

hmac-secret-mc of CTAP 2.3 takes the salts at registration.
"""

import hmac
from enum import IntEnum
from typing import Any, NamedTuple

from qey.ctap.context import Context
from qey.ctap.extensions.base import Assertion, Extension, Registration
from qey.ctap.params import Params
from qey.ctap.pin_protocols import SharedSecret
from qey.ctap.status import CtapError, Status, Step

_SALT_SIZE = 32

step = Step("12.5")


class Member(IntEnum):
    keyAgreement = 0x01
    saltEnc = 0x02
    saltAuth = 0x03
    pinUvAuthProtocol = 0x04


class Salts(NamedTuple):
    shared_secret: SharedSecret
    salts: list[bytes]

    def output(self, cred_random: bytes) -> bytes:
        outputs = (hmac.digest(cred_random, salt, "sha256") for salt in self.salts)
        return self.shared_secret.encrypt(b"".join(outputs))


class SaltRequest(NamedTuple):
    key_agreement: dict[Any, Any]
    salt_enc: bytes
    salt_auth: bytes
    protocol: int

    @classmethod
    def parse(cls, inputs: Params, identifier: str) -> "SaltRequest | None":
        if identifier not in inputs:
            return None
        fields = inputs.nested(identifier)
        protocol = fields.unsigned(Member.pinUvAuthProtocol)
        return cls(
            key_agreement=fields.required(Member.keyAgreement, dict),
            salt_enc=fields.required(Member.saltEnc, bytes),
            salt_auth=fields.required(Member.saltAuth, bytes),
            protocol=1 if protocol is None else protocol,
        )

    def open(self, context: Context) -> Salts:
        shared_secret = context.protocol(self.protocol, step).decapsulate(self.key_agreement, step)
        shared_secret.require_authentic(self.salt_enc, self.salt_auth, step)
        return decrypt_salts(shared_secret, self.salt_enc)


def decrypt_salts(shared_secret: SharedSecret, salt_enc: bytes) -> Salts:
    salts = shared_secret.decrypt(salt_enc)
    if salts is None or len(salts) not in (_SALT_SIZE, 2 * _SALT_SIZE):
        raise CtapError(Status.INVALID_PARAMETER, "saltEnc is not one or two 32-byte salts", step)
    return Salts(shared_secret, [salt for salt in (salts[:_SALT_SIZE], salts[_SALT_SIZE:]) if salt])


class HmacSecret(Extension):
    identifier = "hmac-secret"

    def registration_input(self, inputs: Params) -> bool | None:
        return inputs.optional(self.identifier, bool)

    def register(self, wanted: bool, registration: Registration) -> None:
        """Confirm that the new credential supports the extension.

        Every credential has the secrets, since they are derived from its seed.
        """
        if wanted:
            registration.outputs[self.identifier] = True

    def sign_in_input(self, inputs: Params) -> SaltRequest | None:
        return SaltRequest.parse(inputs, self.identifier)

    def sign_in(self, request: SaltRequest, assertion: Assertion) -> None:
        if not assertion.present:
            raise CtapError(Status.UNSUPPORTED_OPTION, "hmac-secret needs a touch", step)
        _answer(self.identifier, request, assertion)


class HmacSecretMc(Extension):
    identifier = "hmac-secret-mc"

    def registration_input(self, inputs: Params) -> SaltRequest | None:
        return SaltRequest.parse(inputs, self.identifier)

    def register(self, request: SaltRequest, registration: Registration) -> None:
        if HmacSecret.identifier not in registration.outputs:
            raise CtapError(Status.MISSING_PARAMETER, "hmac-secret-mc needs hmac-secret", step)
        _answer(self.identifier, request, registration)


def _answer(identifier: str, request: SaltRequest, draft: Assertion | Registration) -> None:
    """Add the output for the request's salts.

    A key that lacks the secret gives no value rather than another one, and still signs in.
    """
    salts, vault = request.open(draft.context), draft.context.vault()
    if cred_random := vault.cred_random(draft.credential, verified=draft.verified):
        draft.outputs[identifier] = salts.output(cred_random)
