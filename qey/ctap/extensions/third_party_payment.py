"""Implements thirdPartyPayment of CTAP 2.3, which marks a credential as one for payments."""

from qey.ctap.extensions.base import Assertion, Extension
from qey.ctap.params import Params
from qey.storage.contents.credential import Credential


class ThirdPartyPayment(Extension):
    identifier = "thirdPartyPayment"

    def registration_input(self, inputs: Params) -> bool | None:
        return inputs.optional(self.identifier, bool)

    def shape(self, enabled: bool, credential: Credential) -> Credential:
        return credential._replace(third_party_payment=enabled)

    def sign_in_input(self, inputs: Params) -> bool | None:
        return inputs.optional(self.identifier, bool)

    def sign_in(self, wanted: bool, assertion: Assertion) -> None:
        if wanted:
            assertion.outputs[self.identifier] = assertion.credential.third_party_payment
