"""The hmac-secret extension (§ 12.5), and hmac-secret-mc of CTAP 2.3, which has the same input."""

import hmac
from typing import Any, NamedTuple

from qey.ctap.key import Key
from qey.ctap.params import Params
from qey.ctap.pin_protocols import SharedSecret
from qey.ctap.status import CtapError, Status

_SALT_SIZE = 32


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
    def parse(cls, extensions: Params, name: str) -> "SaltRequest | None":
        if name not in extensions:
            return None
        fields = extensions.nested(name)
        protocol = fields.unsigned(0x04)
        return cls(
            key_agreement=fields.required(0x01, dict),
            salt_enc=fields.required(0x02, bytes),
            salt_auth=fields.required(0x03, bytes),
            protocol=1 if protocol is None else protocol,
        )

    def open(self, key: Key) -> Salts:
        shared_secret = key.protocol(self.protocol).decapsulate(self.key_agreement)
        shared_secret.require_authentic(self.salt_enc, self.salt_auth)
        return decrypt_salts(shared_secret, self.salt_enc)


def decrypt_salts(shared_secret: SharedSecret, salt_enc: bytes) -> Salts:
    salts = shared_secret.decrypt(salt_enc)
    if salts is None or len(salts) not in (_SALT_SIZE, 2 * _SALT_SIZE):
        raise CtapError(Status.INVALID_PARAMETER)
    return Salts(shared_secret, [salt for salt in (salts[:_SALT_SIZE], salts[_SALT_SIZE:]) if salt])
