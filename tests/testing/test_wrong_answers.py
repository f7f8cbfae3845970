"""Wrong answers on request. ``test_vectors.py`` judges each of them for ML-DSA."""

import pytest
from webauthn.helpers.exceptions import InvalidAuthenticationResponse

from qey.testing import EmulatedKey
from tests.testing.test_emulated_key import (
    ORIGIN,
    PASSKEY,
    algorithm,
    creation,
    refusal,
    register,
    request,
    sign_in,
)


@pytest.fixture(scope="module")
def key():
    with EmulatedKey() as key:
        yield key


@pytest.mark.parametrize("number", [-7, -8, -36])
def test_a_classical_credential_answers_wrongly_once(key, number):
    credential, registered = register(key, creation(**algorithm(number)))
    with pytest.raises(InvalidAuthenticationResponse, match="signature"):
        sign_in(key, request(credential), registered, wrong="signature")
    changed = sign_in(key, request(credential), registered, wrong="backup-eligible")
    assert changed.credential_device_type == "multi_device"
    assert "needs an ML-DSA" in refusal(key.get, request(credential), wrong="level").reason
    assert sign_in(key, request(credential), registered).credential_device_type == "single_device"


def test_the_chosen_account_signs_the_wrong_answer(key):
    _, ada = register(key, creation("ada", **PASSKEY))
    key.create(creation("bob", **PASSKEY), origin=ORIGIN)
    assert sign_in(key, request(), ada, account="ada").user_verified
    assert not sign_in(key, request(), ada, account="ada", wrong="no-uv").user_verified


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ("signature", "with attestation"),
        ("level", "with attestation"),
        ("backup-eligible", "needs a sign-in"),
        ("", "one of signature, "),
    ],
)
def test_a_fault_that_a_registration_cannot_have_makes_no_passkey(key, wrong, reason):
    origin = "https://example.net"
    error = refusal(key.create, creation(rp={"name": ""}, **PASSKEY), origin, wrong=wrong)
    assert error.name == "TypeError" and reason in error.reason
    assert "NO_CREDENTIALS" in refusal(key.get, request(rpId="example.net"), origin).reason
