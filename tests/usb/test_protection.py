"""The installed key with ``protect = "pin"``, and its backup."""

import base64
import os
import pwd

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from fido2.cose import ES256
from fido2.ctap1 import ApduError, Ctap1
from fido2.ctap2 import ClientPin, Ctap2

from tests.support.rig import ERR, HASH, PIN, Rig, descriptor, fails, sha256, verify
from tests.usb import key
from tests.usb.relying_party import ML_DSA_65, Site
from tests.usb.system import run, unit_property

RP = "example.org"
PASSPHRASE = "a passphrase for the backup"


@pytest.fixture
def erased_afterwards():
    yield
    key.erase()


@pytest.mark.usefixtures("erased_afterwards", "finger")
def test_after_a_power_cycle_nothing_signs_until_the_pin(tmp_path):
    key.erase(protect="pin")
    site = Site(ML_DSA_65, RP)
    with key.connect() as device:
        ClientPin(Ctap2(device)).set_pin(PIN)
        credential = site.register(device, PIN)
    made = libfido2(tmp_path, ["fido2-cred", "-M"], encoded(HASH), RP, "bob", encoded(b"bob"))
    credential_id, public_key = run("fido2-cred", "-V", "-v", input=made).stdout.split("\n", 1)
    (tmp_path / "key.pem").write_text(public_key)
    pem = load_pem_public_key(public_key.encode())

    key.power_cycle()
    with key.connect() as device:
        assert_locked(device, credential.credential_id, credential.public_key)
        assert_locked(device, base64.b64decode(credential_id), ES256.from_cryptography_key(pem))
        assert site.sign_in(device, credential, PIN) == credential

    key.power_cycle()
    request = encoded(HASH), RP, credential_id
    signed = libfido2(tmp_path, ["fido2-assert", "-G", "-p", "-v"], *request)
    check = ["fido2-assert", "-V", "-p", "-v", tmp_path / "key.pem"]
    assert run(*check, input=signed, check=False).returncode == 0


@pytest.mark.usefixtures("plugged_in", "erased_afterwards", "finger")
def test_root_restores_a_backup_that_the_service_can_use(tmp_path):
    rig, salt = Rig(), os.urandom(32)
    with key.connect() as device:
        rig.attach(device)
        passkey = rig.register(ML_DSA_65, rk=True, extensions={"hmac-secret": True})
        secret = rig.hmac_secret(passkey, salt)
        counting = rig.register_u2f()
        count = rig.sign_in(counting).auth_data.counter

    backup = tmp_path / "backup"
    with key.powered_off():
        assert "1 passkey" in run("qey", "backup", backup, input=PASSPHRASE).stdout
        for path in key.STATE.iterdir():
            path.unlink()
        assert "1 passkey" in run("qey", "restore", backup, input=PASSPHRASE).stdout
        # Checked before the start, because systemd may mend a directory's owners.
        owners = {path.stat().st_uid for path in key.STATE.iterdir()}

    service_user = os.stat(f"/proc/{unit_property('MainPID')}/").st_uid
    assert owners == {service_user} == {pwd.getpwnam("qey").pw_uid}
    with key.connect() as device:
        rig.attach(device)
        signed = rig.sign_in()
        verify(passkey, signed)
        assert rig.sign_in(counting).auth_data.counter > count + 1_000_000
        assert rig.hmac_secret(passkey, salt) == secret


def assert_locked(device, credential_id, public_key):
    """It owns up to its id in a silent probe, but with no signature that verifies."""
    ctap, allowed = Ctap2(device), [descriptor(credential_id)]
    with fails(ERR.PUAT_REQUIRED):
        ctap.get_assertion(RP, HASH, allowed)
    probed = ctap.get_assertion(RP, HASH, allowed, options={"up": False})
    with pytest.raises(InvalidSignature):
        probed.verify(HASH, public_key)
    with fails(ERR.NO_CREDENTIALS):
        ctap.get_assertion("another.example", HASH, allowed, options={"up": False})
    with pytest.raises(ApduError):
        Ctap1(device).authenticate(HASH, sha256(RP), credential_id)


def libfido2(directory, command, *lines):
    """With no terminal, these tools read the PIN from standard input."""
    request = directory / "request"
    request.write_text("".join(f"{line}\n" for line in lines))
    typing = {"input": f"{PIN}\n", "start_new_session": True}
    return run(*command, "-i", request, key.hidraw(), **typing).stdout


def encoded(data):
    return base64.b64encode(data).decode()
