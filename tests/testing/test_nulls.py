"""A null in place of each member of the options, with Chromium as the judge."""

import copy
import json

import pytest

from qey.testing import EmulatedKey, WebAuthnError
from tests.lab.rp.browser.conftest import devtools, server, visitor  # noqa: F401

SALTS = {"first": "AAAA", "second": "BBBB"}
CREATION = {
    "rp": {"name": "Example", "id": "localhost"},
    "user": {"id": "AAAA", "name": "ada", "displayName": "Ada"},
    "challenge": "AAAA",
    "pubKeyCredParams": [{"type": "public-key", "alg": -8}, {"type": "public-key", "alg": -7}],
    "excludeCredentials": [{"type": "public-key", "id": "AAAA", "transports": ["usb"]}],
    "authenticatorSelection": {
        "authenticatorAttachment": "cross-platform",
        "residentKey": "discouraged",
        "requireResidentKey": False,
        "userVerification": "discouraged",
    },
    "hints": ["security-key"],
    "attestation": "none",
    "extensions": {
        "credProps": True,
        "prf": {"eval": SALTS},
        "largeBlob": {"support": "preferred"},
        "credentialProtectionPolicy": "userVerificationOptionalWithCredentialIDList",
        "enforceCredentialProtectionPolicy": False,
        "credBlob": "AAAA",
        "minPinLength": False,
    },
}


def request(credential):
    return {
        "challenge": "AAAA",
        "rpId": "localhost",
        "allowCredentials": [{"type": "public-key", "id": credential, "transports": ["usb"]}],
        "userVerification": "discouraged",
        "hints": ["security-key"],
        "extensions": {
            "prf": {"eval": SALTS, "evalByCredential": {credential: dict(SALTS)}},
            "largeBlob": {"read": True},
            "getCredBlob": True,
        },
    }


def with_each_null(value, path=""):
    """Each member's path, and a copy of the whole in which that one is null."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            place = f"{path}/{key if len(str(key)) < 40 else 'ID'}"
            for where, changed in (place, None), *with_each_null(member, place):
                whole = copy.copy(value)
                whole[key] = changed
                yield where, whole


def test_each_null_ends_as_it_does_in_chromium(visitor, server):  # noqa: F811
    def browser(call, options):
        kind = "Creation" if call == "create" else "Request"
        parsed = f"PublicKeyCredential.parse{kind}OptionsFromJSON({json.dumps(options)})"
        asked = f"(async () => navigator.credentials.{call}({{publicKey: {parsed}}}))()"
        return visitor.page.evaluate(f"{asked}.then(made => made.toJSON(), error => error.name)")

    def ours(call, options):
        try:
            return getattr(key, call)(options, origin=server.url)
        except WebAuthnError as error:
            return error.name

    def outcomes(client):
        cases = {"create": CREATION, "get": request(client("create", CREATION)["id"])}
        return {
            call + path: result if isinstance(result := client(call, changed), str) else "done"
            for call, options in cases.items()
            for path, changed in with_each_null(options)
        }

    visitor.plug_in(hasPrf=True, hasLargeBlob=True, hasCredBlob=True)
    with EmulatedKey() as key:
        judged = outcomes(browser)
        assert outcomes(ours) == judged
    assert judged["get/allowCredentials"] == judged["create/excludeCredentials"] == "TypeError"
    assert (judged["get/rpId"], judged["create/extensions"]) == ("SecurityError", "done")


def test_a_member_that_chromium_does_not_know():
    with EmulatedKey() as key, pytest.raises(WebAuthnError, match=r"TypeError: .*Formats.*null"):
        key.create(CREATION | {"attestationFormats": None}, origin="http://localhost")
