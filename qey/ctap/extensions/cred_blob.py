"""Implements credBlob (§ 12.2), which keeps a site's few bytes with a passkey."""

from qey.ctap.extensions.base import Assertion, Extension, Registration
from qey.ctap.params import Params

MAX_CRED_BLOB_SIZE = 32


class CredBlob(Extension):
    identifier = "credBlob"

    def registration_input(self, inputs: Params) -> bytes | None:
        return inputs.optional(self.identifier, bytes)

    def register(self, blob: bytes, registration: Registration) -> None:
        """Keep the blob if it fits, and say whether it was kept.

        Only a passkey has a row to keep it in.
        """
        kept = registration.credential.discoverable and len(blob) <= MAX_CRED_BLOB_SIZE
        if kept:
            registration.cred_blob = blob
        registration.outputs[self.identifier] = kept

    def sign_in_input(self, inputs: Params) -> bool | None:
        return inputs.optional(self.identifier, bool)

    def sign_in(self, wanted: bool, assertion: Assertion) -> None:
        if wanted and assertion.attended:
            passkey = assertion.passkey
            assertion.outputs[self.identifier] = passkey.cred_blob if passkey else b""
