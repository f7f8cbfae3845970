"""python-fido2's client as the browser, and py_webauthn as the site."""

import json

import pytest
import webauthn
from fido2.client import DefaultClientDataCollector, Fido2Client, UserInteraction
from webauthn.helpers.cose import COSEAlgorithmIdentifier
from webauthn.helpers.structs import (
    AttestationConveyancePreference,
    AuthenticatorSelectionCriteria,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from tests.support.rig import PIN, RP

ORIGIN = f"https://{RP}"
REQUIRED = UserVerificationRequirement.REQUIRED


class Owner(UserInteraction):
    def request_pin(self, permissions, rp_id):
        return PIN


def browser(key):
    return Fido2Client(key.device, DefaultClientDataCollector(ORIGIN), user_interaction=Owner())


@pytest.mark.parametrize("alg", [-7, -8, -36, -48, -49, -50])
def test_py_webauthn_accepts_registration_and_sign_in_after_a_replug(key, alg):
    algorithms = [COSEAlgorithmIdentifier(alg)]
    expected = {"expected_rp_id": RP, "expected_origin": ORIGIN, "require_user_verification": True}
    options = webauthn.generate_registration_options(
        rp_id=RP,
        rp_name="Example",
        user_name="someone",
        attestation=AttestationConveyancePreference.DIRECT,
        authenticator_selection=AuthenticatorSelectionCriteria(
            resident_key=ResidentKeyRequirement.REQUIRED, user_verification=REQUIRED
        ),
        supported_pub_key_algs=algorithms,
    )
    made = browser(key).make_credential(json.loads(webauthn.options_to_json(options)))
    registered = webauthn.verify_registration_response(
        credential=dict(made),
        expected_challenge=options.challenge,
        supported_pub_key_algs=algorithms,
        **expected,
    )
    assert registered.fmt == "packed"

    count = registered.sign_count
    for replug in (False, True):
        if replug:
            key.replug()
        options = webauthn.generate_authentication_options(rp_id=RP, user_verification=REQUIRED)
        signed = browser(key).get_assertion(json.loads(webauthn.options_to_json(options)))
        result = webauthn.verify_authentication_response(
            credential=dict(signed.get_response(0)),
            expected_challenge=options.challenge,
            credential_public_key=registered.credential_public_key,
            credential_current_sign_count=count,
            **expected,
        )
        assert (result.new_sign_count, result.credential_device_type) == (0, "multi_device")
        count = result.new_sign_count
