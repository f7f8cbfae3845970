"""``qey vectors``, judged by three libraries of relying parties and by a second ML-DSA."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import webauthn
from dilithium_py import ml_dsa
from fido2 import cbor
from fido2.utils import sha256, websafe_decode
from fido2.webauthn import AttestationObject
from webauthn.helpers.exceptions import WebAuthnException

from tests.support.commands import qey
from tests.testing import tools

JUDGES = Path(__file__).with_name("judges")
# What an objection must mention, so that no vector is refused by accident.
OBJECTIONS = {
    "signature": "signature",
    "level": "signature|alg",
    "type": "type",
    "challenge": "challenge",
    "origin": "origin",
    "rp-id": "rp ?id",
    "no-up": "presen",
    "no-uv": "user ?(not)?verifi",
    "backup-eligible": "backup",
    "backup-state": "back(ed )?up",
}


@pytest.fixture(scope="module")
def printed():
    done = qey("vectors")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def objections_of(command, printed):
    done = subprocess.run(command, input=json.dumps(printed), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def py_webauthn(printed, folder):
    def objection(vector):
        options = vector.get("create") or vector["get"]
        expected = {
            "credential": vector["credential"],
            "expected_challenge": websafe_decode(options["challenge"]),
            "expected_rp_id": printed["rpId"],
            "expected_origin": printed["origin"],
            "require_user_verification": True,
        }
        try:
            if "create" in vector:
                algorithms = [vector["algorithm"]]
                webauthn.verify_registration_response(supported_pub_key_algs=algorithms, **expected)
            else:
                webauthn.verify_authentication_response(
                    credential_public_key=websafe_decode(vector["record"]["publicKey"]),
                    credential_current_sign_count=vector["record"]["signCount"],
                    **expected,
                )
        except WebAuthnException as error:
            return str(error)

    return {vector["name"]: objection(vector) for vector in printed["vectors"]}


def simplewebauthn(printed, folder):
    script = shutil.copy(JUDGES / "simplewebauthn.mjs", folder)
    return objections_of([tools.node_project(folder), script], printed)


def webauthn4j(printed, folder):
    java = tools.provided("runtimes/lib/jvm/bin/java")
    return objections_of(
        [java, "-cp", tools.provided("java/*"), JUDGES / "Webauthn4j.java"], printed
    )


# The first two keep no BE flag, and leave its comparison to the site, as § 7.2 allows.
@pytest.mark.parametrize(
    ("judge", "left_to_the_site"),
    [(py_webauthn, "backup-eligible"), (simplewebauthn, "backup-eligible"), (webauthn4j, None)],
)
def test_a_library_accepts_the_good_and_names_each_fault(
    printed, tmp_path, judge, left_to_the_site
):
    objections = judge(printed, tmp_path)
    for vector in printed["vectors"]:
        name, objection = vector["name"], objections[vector["name"]]
        if vector["valid"] or vector["wrong"] == left_to_the_site:
            assert objection is None, name
        else:
            assert re.search(OBJECTIONS[vector["wrong"]], objection or "", re.I), (name, objection)


def test_each_level_has_each_ceremony_and_each_fault_that_it_can_have(printed):
    faults = {
        "registration/none": OBJECTIONS.keys() - {"signature", "level", "backup-eligible"},
        "registration/packed": OBJECTIONS.keys() - {"backup-eligible"},
        "sign-in": OBJECTIONS.keys(),
    }
    assert sorted(vector["name"] for vector in printed["vectors"]) == sorted(
        f"ML-DSA-{level}/{ceremony}/{fault}"
        for level in (44, 65, 87)
        for ceremony in faults
        for fault in ("good", *faults[ceremony])
    )
    for vector in printed["vectors"]:
        assert vector["valid"] == (vector["reason"] is None) == vector["name"].endswith("/good")


def test_a_wrong_answer_is_properly_signed_unless_that_is_its_fault(printed):
    for vector in printed["vectors"]:
        name, response = vector["name"], vector["credential"]["response"]
        data = websafe_decode(response["authenticatorData"])
        if "get" in vector:
            public = cbor.decode(websafe_decode(vector["record"]["publicKey"]))
            signature = websafe_decode(response["signature"])
        else:
            attestation = AttestationObject(websafe_decode(response["attestationObject"]))
            assert (attestation.fmt, attestation.auth_data) == (name.split("/")[2], data)
            if attestation.fmt == "none":
                assert attestation.att_stmt == {}
                continue
            public = attestation.auth_data.credential_data.public_key
            signature = attestation.att_stmt["sig"]
        scheme = getattr(ml_dsa, name.split("/")[0].replace("-", "_"))
        size = {-48: 2420, -49: 3309, -50: 4627}[vector["algorithm"]]
        assert (len(signature) != size) == (vector["wrong"] == "level"), name
        if vector["wrong"] != "level":
            signed = data + sha256(websafe_decode(response["clientDataJSON"]))
            is_valid = scheme.verify(public[-1], signed, signature)
            assert is_valid == (vector["wrong"] != "signature"), name
