"""Implements credProtect (§ 12.1), which hides a credential from a user who is not verified."""

from qey.ctap.extensions.base import Extension, Registration
from qey.ctap.params import Params
from qey.ctap.status import CtapError, Status, Step
from qey.storage.contents.credential import Credential, CredProtect


class CredProtectExtension(Extension):
    """Gives a new credential its level of protection.

    It has no input at sign-in: the level decides which credentials a request finds.
    """

    identifier = "credProtect"
    purpose = None

    def registration_input(self, inputs: Params) -> int | None:
        return inputs.unsigned(self.identifier)

    def shape(self, level: int, credential: Credential) -> Credential:
        if not CredProtect.OPTIONAL <= level <= CredProtect.REQUIRED:
            raise CtapError(Status.INVALID_PARAMETER, "credProtect is not 1, 2 or 3", Step("12.1"))
        return credential._replace(cred_protect=level)

    def register(self, level: int, registration: Registration) -> None:
        registration.outputs[self.identifier] = level
