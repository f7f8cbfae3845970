"""Real Chromium registers and signs in, and an independent server verifies both."""

import pytest
import webauthn
from webauthn.helpers import options_to_json_dict
from webauthn.helpers.cose import COSEAlgorithmIdentifier
from webauthn.helpers.structs import PublicKeyCredentialDescriptor

from tests.usb import chromium
from tests.usb.relying_party import ES256, ML_DSA_44, ML_DSA_65


@pytest.fixture(scope="module")
def page():
    with chromium.blank_site() as origin, chromium.browser(origin) as page:
        yield page


@pytest.mark.usefixtures("plugged_in", "finger")
@pytest.mark.parametrize("algorithm", [ES256, ML_DSA_44, ML_DSA_65])
def test_create_and_get(page, algorithm):
    site = {"expected_rp_id": "localhost", "expected_origin": page.evaluate("location.origin")}
    only = {"supported_pub_key_algs": [COSEAlgorithmIdentifier(algorithm)]}

    options = webauthn.generate_registration_options(
        rp_id="localhost", rp_name="Example", user_name="alice", **only
    )
    options.timeout = None
    registered = webauthn.verify_registration_response(
        credential=page.create(options_to_json_dict(options)),
        expected_challenge=options.challenge,
        **site,
        **only,
    )

    allowed = [PublicKeyCredentialDescriptor(id=registered.credential_id)]
    options = webauthn.generate_authentication_options(rp_id="localhost", allow_credentials=allowed)
    options.timeout = None
    signed_in = webauthn.verify_authentication_response(
        credential=page.get(options_to_json_dict(options)),
        expected_challenge=options.challenge,
        credential_public_key=registered.credential_public_key,
        credential_current_sign_count=registered.sign_count,
        **site,
    )
    assert signed_in.credential_id == registered.credential_id
    assert signed_in.new_sign_count == registered.sign_count == 0
    assert registered.credential_device_type == signed_in.credential_device_type == "multi_device"
