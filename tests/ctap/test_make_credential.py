import pytest
from fido2.attestation import PackedAttestation

from qey import AAGUID
from tests.support.rig import (
    AT,
    BE,
    ERR,
    HASH,
    PERMISSION,
    RP,
    UP,
    UV,
    creation,
    descriptor,
    fails,
    sha256,
    verify,
)

ALGORITHMS = [-7, -8, -9, -19, -35, -36, -47, -48, -49, -50]


@pytest.mark.parametrize("alg", ALGORITHMS)
def test_registers_and_signs_in(key, alg):
    made = key.register(alg)
    assert made.fmt == "packed"
    PackedAttestation().verify(made.att_stmt, made.auth_data, HASH)
    data = made.auth_data.credential_data
    assert (made.auth_data.rp_id_hash, made.auth_data.flags) == (sha256(RP), UP | BE | AT)
    assert (bytes(data.aaguid), data.public_key[3]) == (AAGUID, alg)
    assert len(data.credential_id) <= 80
    verify(made, key.sign_in(made))


def test_algorithm_is_the_first_supported_in_the_sites_order(key):
    for offered, chosen in [([-257, -49, -7], -49), ([-7, -48], -7)]:
        assert key.register(offered).att_stmt["alg"] == chosen


BAD_REQUESTS = [
    (creation(p1=None), ERR.MISSING_PARAMETER),
    (creation(p2=None), ERR.MISSING_PARAMETER),
    (creation(p3=None), ERR.MISSING_PARAMETER),
    (creation(p4=None), ERR.MISSING_PARAMETER),
    (creation(p1="text"), ERR.CBOR_UNEXPECTED_TYPE),
    (creation(p1=b"short"), ERR.INVALID_LENGTH),
    (creation(p2={}), ERR.CBOR_UNEXPECTED_TYPE),
    (creation(p2={"id": RP, "name": 1}), ERR.CBOR_UNEXPECTED_TYPE),
    (creation(p3={"id": "text"}), ERR.CBOR_UNEXPECTED_TYPE),
    (creation(p3={"id": bytes(65)}, p7={"rk": True}), ERR.INVALID_LENGTH),
    (creation(p4=[]), ERR.UNSUPPORTED_ALGORITHM),
    (creation(p4=[{"alg": -257, "type": "public-key"}]), ERR.UNSUPPORTED_ALGORITHM),
    (creation(p4=[{"alg": -7, "type": "other"}]), ERR.UNSUPPORTED_ALGORITHM),
    (creation(p4=[{"alg": -7, "type": "public-key"}, {"alg": -7}]), ERR.INVALID_CBOR),
    (creation(p4=[{"alg": True, "type": "public-key"}]), ERR.CBOR_UNEXPECTED_TYPE),
    (creation(p5=[{"type": "public-key"}]), ERR.CBOR_UNEXPECTED_TYPE),
    (creation(p7={"rk": 1}), ERR.CBOR_UNEXPECTED_TYPE),
    (creation(p7={"up": False}), ERR.INVALID_OPTION),
    (creation(p7={"uv": True}), ERR.INVALID_OPTION),
    (creation(p7={"rk": True}), ERR.PUAT_REQUIRED),
    (creation(p8=bytes(32)), ERR.MISSING_PARAMETER),
    (creation(p8=bytes(32), p9=3), ERR.INVALID_PARAMETER),
    (creation(p8=bytes(32), p9=2), ERR.PIN_AUTH_INVALID),
    (creation(p10=1), ERR.INVALID_PARAMETER),
    # An earlier step's error comes before a later one's.
    (creation(p4=[], p8=bytes(32), p9=3), ERR.INVALID_PARAMETER),
    (creation(p4=[], p7={"up": False}), ERR.UNSUPPORTED_ALGORITHM),
    (creation(p7={"rk": True}, p10=1), ERR.PUAT_REQUIRED),
    (creation(p8=bytes(32), p9=2, p10=1), ERR.INVALID_PARAMETER),
]


def test_bad_requests_get_the_specifications_status(key):
    for params, status in BAD_REQUESTS:
        assert key.status(0x01, params) == status, params


def test_bad_requests_ask_for_no_touch(core):
    for params, _ in BAD_REQUESTS:
        core.status(0x01, params)
    assert core.person.asked == []


def test_uv_flag_is_set_only_by_a_token(key):
    assert key.register().auth_data.flags == UP | BE | AT
    assert key.register(uv=True).auth_data.flags == UP | UV | BE | AT


def test_a_token_means_nothing_to_a_key_with_no_pin(blank_key):
    assert blank_key.register(token=bytes(32)).auth_data.flags == UP | BE | AT


def test_token_needs_the_permission_and_the_rp(key):
    for permission, rp in [(PERMISSION.GET_ASSERTION, RP), (PERMISSION.MAKE_CREDENTIAL, "b.org")]:
        token = key.token(permission, rp)
        with fails(ERR.PIN_AUTH_INVALID):
            key.register(token=token)


def test_exclude_list_is_per_site(key):
    excluded = [descriptor(key.register(-48))]
    with fails(ERR.CREDENTIAL_EXCLUDED):
        key.register(exclude_list=excluded)
    assert key.register(rp="other.org", exclude_list=excluded).fmt == "packed"


def test_exclusion_is_told_only_after_a_wait_for_the_user(core):
    excluded = [descriptor(core.register())]
    core.person.touches = False
    with fails(ERR.CREDENTIAL_EXCLUDED):
        core.register(exclude_list=excluded)
    assert len(core.person.asked) == 2


def test_without_a_touch_nothing_is_made(blank_core):
    blank_core.person.touches = False
    with fails(ERR.OPERATION_DENIED):
        blank_core.register(rk=True)
    assert blank_core.store.empty


def test_a_cancelled_request_is_not_saved_by_a_touch(blank_core):
    blank_core.person.cancelled = True
    with fails(ERR.KEEPALIVE_CANCEL):
        blank_core.register(rk=True)
    assert blank_core.store.empty


def test_a_new_passkey_replaces_the_accounts_old_one(key):
    old, new = (key.passkey(user={"id": b"same"}) for _ in range(2))
    with fails(ERR.NO_CREDENTIALS):
        key.sign_in(old)
    signed = key.sign_in()
    verify(new, signed)
    assert signed.number_of_credentials is None


@pytest.mark.parametrize(
    ("preference", "expected"),
    [
        (["none"], "none"),
        (["tpm", "none", "packed"], "none"),
        (["packed", "none"], "packed"),
        (["tpm"], "packed"),
        ([], "packed"),
    ],
)
def test_attestation_formats_preference(key, preference, expected):
    reply = key.ctap.send_cbor(0x01, creation(p11=preference))
    assert reply[1] == expected
    assert bool(reply[3]) == (expected == "packed")


def test_the_largest_registration_fits_one_message(key):
    key.config().set_min_pin_length(min_pin_length=9, rp_ids=[RP])
    extensions = {
        "credBlob": bytes(32),
        "credProtect": 3,
        "hmac-secret": True,
        "largeBlobKey": True,
        "minPinLength": True,
        "thirdPartyPayment": True,
    }
    token = key.token(PERMISSION.MAKE_CREDENTIAL, RP)
    extensions["hmac-secret-mc"] = key.salts(bytes(64))[0]
    made = key.register(-50, rk=True, token=token, extensions=extensions)
    PackedAttestation().verify(made.att_stmt, made.auth_data, HASH)
    assert len(made.auth_data.extensions) == 5
    assert len(made.large_blob_key) == 32
