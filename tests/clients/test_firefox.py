"""Firefox's CTAP client, the crate ``authenticator``, under the driver in firefox/."""

import json
import shlex

import pytest
from fido2.attestation import Attestation
from fido2.webauthn import AttestationObject, AuthenticatorData

from tests.clients.computer import FIREFOX
from tests.clients.conftest import MODES
from tests.support.rig import HASH, RP

ES256, EDDSA = -7, -8


@pytest.fixture
def unlisted(tmp_path):
    """The flags for a key that leaves ML-DSA out of getInfo."""
    (tmp_path / "qey.toml").write_text("list_ml_dsa = false\n")
    return ["--config", tmp_path / "qey.toml"]


def ceremony(computer, *credentials, **request):
    ids = [list(each.credential_id) for each in credentials]
    request |= {"site": RP, "hash": list(HASH), "ids": ids}
    session = computer.run("stty -echo; " + shlex.join([str(FIREFOX), json.dumps(request)]))
    return json.loads(session.screen.splitlines()[-1]) | {"pins": session.pins}


def register(computer, algorithm=ES256, **request):
    reply = ceremony(computer, algorithm=algorithm, **request)
    made = AttestationObject(bytes(reply["attestation"]))
    Attestation.for_type(made.fmt)().verify(made.att_stmt, made.auth_data, HASH)
    assert made.auth_data.credential_data.public_key[3] == algorithm
    return made.fmt, made.auth_data.credential_data


def sign_in(computer, credential, listed=True, **request):
    reply = ceremony(computer, *[credential] * listed, **request)
    data = AuthenticatorData(bytes(reply["data"]))
    credential.public_key.verify(data + HASH, bytes(reply["signature"]))
    assert data.is_user_present()
    assert data.is_user_verified() == bool(reply["pins"])
    return reply


@pytest.mark.parametrize(
    ("mode", "pins"), [("no PIN", [0, 0]), ("file", [0, 0]), ("pin", [1, 1]), ("pin once", [1, 0])]
)
def test_a_second_factor_works_after_a_replug(computer, new_key, unlisted, mode, pins):
    key = new_key(mode, *unlisted)
    form, credential = register(computer)
    assert form == "packed"
    key.replug()
    assert [sign_in(computer, credential)["pins"] for _ in pins] == pins


@pytest.mark.parametrize("mode", MODES[1:])
def test_a_passkey_and_its_prf_work_after_a_replug(computer, new_key, unlisted, mode):
    key = new_key(mode, *unlisted)
    _, passkey = register(computer, EDDSA, passkey=True, verify=True, prf="salt")
    before = sign_in(computer, passkey, verify=True, prf="salt")
    key.replug()
    after = sign_in(computer, passkey, listed=False, verify=True, prf="salt")
    assert after["pins"] == 1
    assert after["prf"] == before["prf"]
    assert len(after["prf"]) == 32


def test_a_sealed_passkey_as_a_second_factor_costs_one_retry_in_the_keys_life(
    computer, new_key, unlisted
):
    key = new_key("file", *unlisted)
    _, passkey = register(computer, passkey=True, verify=True)
    key.replug()
    assert "PinRequired" in ceremony(computer, passkey)["error"]
    for _ in range(2):
        assert [sign_in(computer, passkey)["pins"] for _ in range(2)] == [1, 0]
        key.replug()


def test_a_locked_key_is_not_registered_twice(computer, new_key, unlisted):
    key = new_key("pin", *unlisted)
    _, credential = register(computer)
    key.replug()
    assert ceremony(computer, credential, algorithm=ES256)["error"] == "CredentialExcluded"


def test_ml_dsa_in_get_info_leaves_this_version_only_u2f(computer, new_key):
    key = new_key("file")
    form, credential = register(computer)
    assert form == "fido-u2f"
    key.replug()
    sign_in(computer, credential)
    assert "error" in ceremony(computer, algorithm=ES256, passkey=True, verify=True)


@pytest.mark.parametrize("algorithm", [-48, -49, -50])
def test_it_signs_in_with_an_ml_dsa_passkey_from_elsewhere(computer, new_key, unlisted, algorithm):
    passkey = new_key("file", *unlisted).passkey(alg=algorithm).auth_data.credential_data
    for listed in (True, False):
        sign_in(computer, passkey, listed=listed, verify=True)
