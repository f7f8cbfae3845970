"""Lists the extensions, and runs those that a request asks for.

They are those of § 12, hmac-secret-mc and thirdPartyPayment of CTAP 2.3, and Qey's own two.
"""

from collections.abc import Callable
from typing import Any

from qey.ctap.extensions.base import Assertion, Extension, Intent, Registration
from qey.ctap.extensions.cred_blob import CredBlob
from qey.ctap.extensions.cred_protect import CredProtectExtension
from qey.ctap.extensions.hmac_secret import HmacSecret, HmacSecretMc
from qey.ctap.extensions.large_blob_key import LargeBlobKey
from qey.ctap.extensions.min_pin_length import MinPinLength
from qey.ctap.extensions.ssh_and_age import Age, Ssh
from qey.ctap.extensions.third_party_payment import ThirdPartyPayment
from qey.ctap.params import Params
from qey.ctap.status import CtapError, Status, Step
from qey.device.owner import Approval
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import Credential

# In the order in which they act.
EXTENSIONS: list[Extension] = [
    CredProtectExtension(),
    CredBlob(),
    LargeBlobKey(),
    MinPinLength(),
    HmacSecret(),
    HmacSecretMc(),
    ThirdPartyPayment(),
    Ssh(),
    Age(),
]
IDENTIFIERS = sorted(extension.identifier for extension in EXTENSIONS)


class Inputs:
    """Holds the extensions that one request asks for, each with its input."""

    def __init__(self, inputs: Params, read: Callable[[Extension], Any]) -> None:
        self._values: dict[Extension, Any] = {}
        purposes = set()
        for extension in EXTENSIONS:
            if extension.identifier in inputs.map and (value := read(extension)) is not None:
                self._values[extension] = value
                if extension.purpose is not None:
                    purposes.add(extension.purpose)
        if len(purposes) > 1:
            raise CtapError(
                Status.INVALID_PARAMETER, "a credential serves only one purpose", Step("12")
            )
        self.purpose = purposes.pop() if purposes else Purpose.SIGN_IN

    @classmethod
    def of_registration(cls, inputs: Params) -> "Inputs":
        return cls(inputs, lambda extension: extension.registration_input(inputs))

    @classmethod
    def of_sign_in(cls, inputs: Params) -> "Inputs":
        return cls(inputs, lambda extension: extension.sign_in_input(inputs))

    @property
    def open_only(self) -> bool:
        return any(extension.open_only(value) for extension, value in self._values.items())

    def shape(self, credential: Credential) -> Credential:
        for extension, value in self._values.items():
            credential = extension.shape(value, credential)
        return credential

    def register(self, registration: Registration) -> None:
        for extension, value in self._values.items():
            extension.register(value, registration)

    def explain(self, approval: Approval) -> Approval:
        for extension, value in self._values.items():
            approval = extension.explain(value, approval)
        return approval

    def admit(self, intent: Intent) -> None:
        for extension, value in self._values.items():
            extension.admit(value, intent)

    def sign_in(self, assertion: Assertion) -> None:
        for extension, value in self._values.items():
            extension.sign_in(value, assertion)
