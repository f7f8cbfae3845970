"""Extension inputs and outputs: § 12, and thirdPartyPayment of CTAP 2.3.

An output is sent only for an input that asked for it, since browsers refuse any other.
"""

from typing import Any, NamedTuple

from qey.ctap.hmac_secret import SaltRequest, Salts
from qey.ctap.key import Key
from qey.ctap.params import Params
from qey.ctap.status import CtapError, Status
from qey.storage.credential import Credential, CredProtect, Found

SUPPORTED = [
    "credBlob",
    "credProtect",
    "hmac-secret",
    "hmac-secret-mc",
    "largeBlobKey",
    "minPinLength",
    "thirdPartyPayment",
]
MAX_CRED_BLOB_SIZE = 32

_CRED_PROTECT_INPUTS = {None, *range(CredProtect.OPTIONAL, CredProtect.REQUIRED + 1)}


class CreationInputs(NamedTuple):
    cred_protect: int | None = None
    cred_blob: bytes | None = None
    large_blob_key: bool | None = None
    min_pin_length: bool | None = None
    hmac_secret: bool | None = None
    hmac_secret_mc: SaltRequest | None = None
    third_party_payment: bool | None = None

    @classmethod
    def parse(cls, inputs: Params) -> "CreationInputs":
        return cls(
            cred_protect=inputs.unsigned("credProtect"),
            cred_blob=inputs.optional("credBlob", bytes),
            large_blob_key=inputs.optional("largeBlobKey", bool),
            min_pin_length=inputs.optional("minPinLength", bool),
            hmac_secret=inputs.optional("hmac-secret", bool),
            hmac_secret_mc=SaltRequest.parse(inputs, "hmac-secret-mc"),
            third_party_payment=inputs.optional("thirdPartyPayment", bool),
        )

    def new_credential(self, seed: bytes, algorithm: int, *, discoverable: bool) -> Credential:
        """A credential with the policy that the inputs ask for."""
        if self.cred_protect not in _CRED_PROTECT_INPUTS:
            raise CtapError(Status.INVALID_PARAMETER)
        if self.large_blob_key is False or (self.large_blob_key and not discoverable):
            raise CtapError(Status.INVALID_OPTION)
        if self.hmac_secret_mc and not self.hmac_secret:
            raise CtapError(Status.MISSING_PARAMETER)
        return Credential(
            seed,
            algorithm,
            discoverable,
            cred_protect=self.cred_protect or CredProtect.OPTIONAL,
            third_party_payment=bool(self.third_party_payment),
            has_large_blob_key=bool(self.large_blob_key),
        )

    def stored_blob(self, credential: Credential) -> bytes | None:
        """The credBlob, if it can be kept: only a passkey has a row to keep it in."""
        fits = self.cred_blob is not None and len(self.cred_blob) <= MAX_CRED_BLOB_SIZE
        return self.cred_blob if fits and credential.discoverable else None

    def outputs(
        self, key: Key, credential: Credential, rp_id_hash: bytes, *, verified: bool
    ) -> dict[str, Any]:
        outputs: dict[str, Any] = {}
        if self.cred_protect is not None:
            outputs["credProtect"] = credential.cred_protect
        if self.cred_blob is not None:
            outputs["credBlob"] = self.stored_blob(credential) is not None
        if self.min_pin_length and rp_id_hash in key.store.record.min_pin_length_rps:
            outputs["minPinLength"] = key.store.min_pin_length
        if self.hmac_secret:
            outputs["hmac-secret"] = True
        if self.hmac_secret_mc:
            salts = self.hmac_secret_mc.open(key)
            outputs["hmac-secret-mc"] = salts.output(credential.cred_random(verified=verified))
        return outputs


class AssertionInputs(NamedTuple):
    cred_blob: bool | None = None
    large_blob_key: bool | None = None
    hmac_secret: SaltRequest | None = None
    third_party_payment: bool | None = None

    @classmethod
    def parse(cls, inputs: Params) -> "AssertionInputs":
        return cls(
            cred_blob=inputs.optional("credBlob", bool),
            large_blob_key=inputs.optional("largeBlobKey", bool),
            hmac_secret=SaltRequest.parse(inputs, "hmac-secret"),
            third_party_payment=inputs.optional("thirdPartyPayment", bool),
        )

    def check(self, key: Key, *, present: bool) -> Salts | None:
        """What is done once, for all the credentials of a request. Returns hmac-secret's salts."""
        if self.large_blob_key is False:
            raise CtapError(Status.INVALID_OPTION)
        if self.hmac_secret is None:
            return None
        if not present:
            raise CtapError(Status.UNSUPPORTED_OPTION)
        return self.hmac_secret.open(key)

    def outputs(self, found: Found, salts: Salts | None, *, verified: bool) -> dict[str, Any]:
        outputs: dict[str, Any] = {}
        if self.cred_blob:
            outputs["credBlob"] = found.passkey.cred_blob if found.passkey else b""
        if salts:
            outputs["hmac-secret"] = salts.output(found.credential.cred_random(verified=verified))
        if self.third_party_payment:
            outputs["thirdPartyPayment"] = found.credential.third_party_payment
        return outputs
