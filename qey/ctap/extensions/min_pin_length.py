"""Implements minPinLength (§ 12.4), which tells chosen sites the minimum length of the PIN."""

from qey.ctap.extensions.base import Extension, Registration
from qey.ctap.params import Params


class MinPinLength(Extension):
    identifier = "minPinLength"

    def registration_input(self, inputs: Params) -> bool | None:
        return inputs.optional(self.identifier, bool)

    def register(self, wanted: bool, registration: Registration) -> None:
        policy = registration.context.store.policy
        if wanted and registration.rp_id_hash in policy.min_pin_length_rps:
            registration.outputs[self.identifier] = policy.min_pin_length
