from cryptography import x509
from fido2.cose import ES256
from fido2.ctap1 import Ctap1
from fido2.hid import CTAPHID

from tests.support.rig import HASH, RP, descriptor, sha256, until_touched

APP = sha256(RP)


def status(key, apdu):
    return int.from_bytes(key.device.call(CTAPHID.MSG, apdu)[-2:])


def authenticate(control, handle, app=APP):
    data = HASH + app + bytes([len(handle)]) + handle
    return bytes([0, 2, control, 0, 0]) + len(data).to_bytes(2) + data


def test_a_u2f_credential_signs_over_both_protocols(key):
    u2f = Ctap1(key.device)
    made = until_touched(u2f.register, HASH, APP)
    made.verify(APP, HASH)
    signed = until_touched(u2f.authenticate, HASH, APP, made.key_handle)
    signed.verify(APP, HASH, made.public_key)
    assert signed.user_presence == 1
    over_ctap2 = key.sign_in(made.key_handle)
    over_ctap2.verify(HASH, ES256.from_ctap1(made.public_key))
    assert over_ctap2.auth_data.counter > signed.counter


def test_certificates_share_nothing_that_could_link_them(key):
    first, second = (
        x509.load_der_x509_certificate(
            until_touched(Ctap1(key.device).register, HASH, app).certificate
        )
        for app in (APP, sha256("other.org"))
    )
    assert first.public_key() != second.public_key()
    assert first.serial_number != second.serial_number
    assert first.not_valid_before_utc == second.not_valid_before_utc
    assert first.subject.rfc4514_string() == "CN=Qey,OU=Authenticator Attestation,O=Qey,C=ZZ"


def test_check_only_and_silent_signing(key):
    handle = descriptor(key.register())["id"]
    assert status(key, authenticate(0x07, handle)) == 0x6985
    assert status(key, authenticate(0x07, handle, sha256("other.org"))) == 0x6A80
    silent = key.device.call(CTAPHID.MSG, authenticate(0x08, handle))
    assert (silent[0], silent[-2:]) == (0, b"\x90\x00")


def test_u2f_cannot_use_protected_deleted_or_other_algorithms_credentials(key):
    deleted = key.passkey()
    key.credman().delete_cred(descriptor(deleted))
    for made in (key.register(extensions={"credProtect": 3}), key.register(-48), deleted):
        for control in (0x03, 0x07, 0x08):
            assert status(key, authenticate(control, descriptor(made)["id"])) == 0x6A80


def test_apdu_forms(blank_core):
    for tail in ("", "00", "0000", "000000", "0000000000", "000100"):
        assert blank_core.call(CTAPHID.MSG, bytes.fromhex("00030000" + tail)) == b"U2F_V2\x90\x00"
    for before, after in [("40", ""), ("40", "00"), ("000040", ""), ("000040", "0000")]:
        apdu = bytes.fromhex("00010300" + before) + HASH + APP + bytes.fromhex(after)
        assert status(blank_core, apdu) == 0x9000


def test_errors(key):
    for apdu, expected in [
        (b"\0\3", 0x6700),
        (b"\1\3\0\0", 0x6E00),
        (b"\0\4\0\0", 0x6D00),
        (b"\0\3\0\0\1x", 0x6700),
        (b"\0\1\0\0\0\0\x3f" + bytes(63), 0x6700),
        (b"\0\1\0\0\0\0\x40" + bytes(63), 0x6700),
        (authenticate(0x03, bytes(64))[:-1], 0x6700),
        (authenticate(0x03, b""), 0x6A80),
        (authenticate(0x05, bytes(64)), 0x6A86),
    ]:
        assert status(key, apdu) == expected, apdu


def test_without_a_touch_u2f_neither_registers_nor_signs(core):
    handle = descriptor(core.register())["id"]
    core.person.touches = False
    assert status(core, authenticate(0x03, handle)) == 0x6985
    assert status(core, b"\0\1\3\0\x40" + HASH + APP) == 0x6985


def test_a_registration_that_only_collects_a_touch_keeps_nothing(blank_core):
    app = sha256("make.me.blink")
    Ctap1(blank_core).register(HASH, app).verify(app, HASH)
    assert blank_core.store.empty
