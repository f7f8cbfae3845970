"""What real Chromium does only with a PIN: the PRF extension, and a locked or restored key."""

import os

import webauthn
from fido2 import cbor
from fido2.utils import websafe_decode, websafe_encode

from qey.storage.medium.vital import VitalFiles
from tests.support.rig import BE, PERMISSION, UP, UV, Rig, descriptor, sha256
from tests.usb import chromium, key, pins
from tests.usb.relying_party import Site
from tests.usb.system import run, wait_for

PIN, NEW_PIN = "123456789012", "a new and long PIN"
INPUTS = {"first": "one input", "second": "another input"}


def test_chromium_gets_the_secrets_that_another_client_does(plugged_in, finger):
    rig = Rig()
    with key.connect() as device:
        rig.attach(device)
        rig.pin.set_pin(PIN)  # Chromium offers PRF only with one.
    inputs = {name: websafe_encode(text.encode()) for name, text in INPUTS.items()}
    creation = {
        "challenge": websafe_encode(os.urandom(32)),
        "rp": {"name": "Example"},
        "user": {"id": websafe_encode(b"alice"), "name": "alice", "displayName": "Alice"},
        "pubKeyCredParams": [{"type": "public-key", "alg": -7}],
        "extensions": {"prf": {}},
    }
    with chromium.blank_site() as origin, chromium.browser(origin, window=True) as page:
        made = chromium.with_the_pin(PIN, page.create, creation)
        assert made["clientExtensionResults"]["prf"]["enabled"]
        request = {
            "challenge": websafe_encode(os.urandom(32)),
            "allowCredentials": [{"type": "public-key", "id": made["id"]}],
            "extensions": {"prf": {"eval": inputs}},
        }
        results = chromium.with_the_pin(PIN, page.get, request)["clientExtensionResults"]["prf"][
            "results"
        ]

    first, second = (websafe_decode(results[name]) for name in INPUTS)
    salts = b"".join(sha256(f"WebAuthn PRF\0{text}") for text in INPUTS.values())
    with key.connect() as device:
        rig.attach(device)
        token = rig.token(pin=PIN)
        secrets = rig.hmac_secret(websafe_decode(made["id"]), salts, rp="localhost", token=token)
    assert first + second == secrets
    assert first != second


def test_chromium_asks_for_the_pin_of_a_locked_key_though_the_site_discourages_it(finger):
    key.erase(protect="pin")
    rig = Rig()
    with key.connect() as device:
        rig.attach(device)
        rig.pin.set_pin(PIN)
        made = descriptor(rig.register(rp="localhost", token=rig.token(pin=PIN)))["id"]
    key.power_cycle()
    request = {
        "challenge": websafe_encode(os.urandom(32)),
        "allowCredentials": [
            {"type": "public-key", "id": websafe_encode(each)} for each in (os.urandom(64), made)
        ],
        "userVerification": "discouraged",
    }
    with chromium.blank_site() as origin, chromium.browser(origin, window=True) as page:
        signed = chromium.with_the_pin(PIN, page.get, request)
    assert websafe_decode(signed["id"]) == made
    assert websafe_decode(signed["response"]["authenticatorData"])[32] == UP | UV | BE


def test_a_sealed_passkey_as_a_second_factor_costs_one_retry_in_the_keys_life(finger):
    key.erase()
    rig = Rig()
    with key.connect() as device:
        rig.attach(device)
        rig.pin.set_pin(PIN)
        second_factor = rig.register(rp="localhost")
        passkey = rig.register(rp="localhost", rk=True, token=rig.token(pin=PIN))

    def request(made):
        return {
            "challenge": websafe_encode(os.urandom(32)),
            "allowCredentials": [
                {"type": "public-key", "id": websafe_encode(descriptor(made)["id"])}
            ],
            "userVerification": "discouraged",
        }

    def flags(signed):
        return websafe_decode(signed["response"]["authenticatorData"])[32]

    key.power_cycle()
    with chromium.blank_site() as origin, chromium.browser(origin, window=True) as page:
        assert flags(page.get(request(second_factor))) == UP | BE
        page.begin_get(request(passkey))
        wait_for(lambda: VitalFiles(key.STATE, None).record.announces_lock, interval=0.5)
        page.give_up()
        assert flags(chromium.with_the_pin(PIN, page.get, request(passkey))) == UP | UV | BE
        key.power_cycle()
        assert flags(chromium.with_the_pin(PIN, page.get, request(passkey))) == UP | UV | BE


def test_a_restored_key_signs_in_with_a_passkey_that_its_backup_lacks(code, tmp_path, monkeypatch):
    monkeypatch.setenv("QEY_BACKUPS", str(tmp_path))
    site, rig = Site(rp_id="localhost"), Rig()
    with pins.touching():
        with key.connect() as device:
            rig.attach(device)
            rig.pin.set_pin(PIN)
        run("qey", "backup", "--usb", input=PIN)
        with key.connect() as device:
            made = site.register(device, PIN, resident_key_requirement="required")
            assert stored(rig, device, PIN) == 1

    key.erase(recovery="recovery")
    with pins.touching(hold=7):
        run("qey", "restore", "--usb", input=f"{code}\n{NEW_PIN}\n")
    with pins.touching():
        with key.connect() as device:
            assert stored(rig, device, NEW_PIN) == 0
            assert site.sign_in(device, made, NEW_PIN) == made

        key.power_cycle()
        request = {
            "challenge": websafe_encode(challenge := os.urandom(32)),
            "allowCredentials": [{"type": "public-key", "id": websafe_encode(made.credential_id)}],
        }
        with chromium.blank_site() as origin, chromium.browser(origin, window=True) as page:
            signed = chromium.with_the_pin(NEW_PIN, page.get, request)
    verified = webauthn.verify_authentication_response(
        credential=signed,
        expected_challenge=challenge,
        expected_rp_id="localhost",
        expected_origin=origin,
        credential_public_key=cbor.encode(made.public_key),
        credential_current_sign_count=0,
    )
    assert verified.credential_id == made.credential_id and verified.user_verified


def stored(rig, device, pin):
    """Count the passkeys that the key lists."""
    rig.attach(device)
    credman = rig.credman(rig.token(PERMISSION.CREDENTIAL_MGMT, pin=pin))
    return credman.get_metadata()[credman.RESULT.EXISTING_CRED_COUNT]
