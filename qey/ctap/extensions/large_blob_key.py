"""Implements largeBlobKey (§ 12.3), which gives out the key to a passkey's large blob.

Its output is a member of the reply, outside what is signed.
"""

from qey.ctap.extensions.base import Assertion, Extension, Registration
from qey.ctap.params import Params
from qey.ctap.status import CtapError, Status, Step
from qey.storage.contents.credential import Credential

step = Step("12.3")


class LargeBlobKey(Extension):
    identifier = "largeBlobKey"

    def registration_input(self, inputs: Params) -> bool | None:
        return inputs.optional(self.identifier, bool)

    def shape(self, wanted: bool, credential: Credential) -> Credential:
        _require_true(wanted)
        if not credential.discoverable:
            raise CtapError(Status.INVALID_OPTION, "largeBlobKey needs the rk option", step(2))
        return credential._replace(has_large_blob_key=True)

    def register(self, wanted: bool, registration: Registration) -> None:
        registration.large_blob_key = registration.credential.large_blob_key()

    def sign_in_input(self, inputs: Params) -> bool | None:
        return inputs.optional(self.identifier, bool)

    def sign_in(self, wanted: bool, assertion: Assertion) -> None:
        _require_true(wanted)
        if assertion.attended:
            assertion.large_blob_key = assertion.credential.large_blob_key()


def _require_true(wanted: bool) -> None:
    if not wanted:
        raise CtapError(Status.INVALID_OPTION, "largeBlobKey must be true or absent", step(1))
