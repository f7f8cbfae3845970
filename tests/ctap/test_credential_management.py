import pytest
from fido2.ctap import CtapError

from qey.storage.medium import database
from tests.support.rig import ERR, PERMISSION, PIN, RP, descriptor, fails, sha256, verify


def test_lists_every_site_and_passkey(key):
    user = {"id": b"1", "name": "one", "displayName": "One"}
    made = key.passkey(alg=-49, user=user, extensions={"credProtect": 3, "largeBlobKey": True})
    key.passkey(rp="other.org"), key.passkey(rp="other.org"), key.register()
    credman = key.credman()
    assert credman.get_metadata() == {1: 3, 2: 9997}
    sites = {site[3]["id"]: site[4] for site in credman.enumerate_rps()}
    assert sites == {RP: sha256(RP), "other.org": sha256("other.org")}
    assert len(credman.enumerate_creds(sha256("other.org"))) == 2
    public_key = made.auth_data.credential_data.public_key
    assert credman.enumerate_creds(sha256(RP)) == [
        {6: user, 7: descriptor(made), 8: public_key, 9: 1, 10: 3, 11: made.large_blob_key}
    ]


def test_a_deleted_passkey_signs_no_more(key):
    gone, kept = key.passkey(), key.passkey()
    credman = key.credman()
    credman.delete_cred(descriptor(gone))
    with fails(ERR.NO_CREDENTIALS):
        credman.delete_cred(descriptor(gone))
    key.replug()
    with fails(ERR.NO_CREDENTIALS):
        key.sign_in(gone)
    verify(kept, key.sign_in(uv=True))


def test_update_replaces_the_names_and_keeps_the_order(key):
    made = key.passkey(user={"id": b"1", "name": "old", "displayName": "Old"})
    key.passkey(user={"id": b"2"})
    credman = key.credman()
    with fails(ERR.INVALID_PARAMETER):
        credman.update_user_info(descriptor(made), {"id": b"2", "name": "new"})
    credman.update_user_info(descriptor(made), {"id": b"1", "name": "new"})
    users = [each[6] for each in credman.enumerate_creds(sha256(RP))]
    assert users == [{"id": b"2"}, {"id": b"1", "name": "new"}]


def test_errors_and_their_order(key):
    for params, status in [
        ({}, ERR.MISSING_PARAMETER),
        ({1: 8}, ERR.INVALID_SUBCOMMAND),
        *[({1: each}, ERR.PUAT_REQUIRED) for each in (1, 2, 4, 6, 7)],
        *[({1: each, 3: 9, 4: b"x"}, ERR.MISSING_PARAMETER) for each in (4, 6, 7)],
        ({1: 1, 4: b"x"}, ERR.MISSING_PARAMETER),
        ({1: 1, 3: 9, 4: b"x"}, ERR.INVALID_PARAMETER),
        ({1: 1, 3: 2, 4: bytes(32)}, ERR.PIN_AUTH_INVALID),
        ({1: 3}, ERR.NOT_ALLOWED),
        ({1: 5}, ERR.NOT_ALLOWED),
    ]:
        assert key.status(0x0A, params) == status, params
    with fails(ERR.NO_CREDENTIALS):
        key.credman().enumerate_rps_begin()


def test_one_listing_cannot_be_continued_as_another(key):
    key.passkey(), key.passkey(), key.passkey(rp="other.org")
    key.credman().enumerate_rps_begin()
    assert key.status(0x0A, {1: 5}) == ERR.NOT_ALLOWED
    key.sign_in()
    assert key.status(0x0A, {1: 5}) == ERR.NOT_ALLOWED


def test_a_token_for_one_site_manages_that_site_alone(key):
    own, other = key.passkey(), key.passkey(rp="other.org")
    credman = key.credman(key.token(PERMISSION.CREDENTIAL_MGMT, RP))
    for forbidden in (
        credman.get_metadata,
        credman.enumerate_rps,
        lambda: credman.enumerate_creds(sha256("other.org")),
        lambda: credman.delete_cred(descriptor(other)),
    ):
        with fails(ERR.PIN_AUTH_INVALID):
            forbidden()
    assert len(credman.enumerate_creds(sha256(RP))) == 1
    credman.delete_cred(descriptor(own))


def test_only_the_preview_command_takes_a_legacy_token(key):
    def metadata(command, token):
        return key.status(command, {1: 1, 3: 2, 4: key.protocol.authenticate(token, b"\1")})

    assert metadata(0x41, key.token()) == 0
    assert metadata(0x0A, key.token()) == ERR.PIN_AUTH_INVALID
    assert metadata(0x41, key.token(PERMISSION.CREDENTIAL_MGMT)) == 0
    assert metadata(0x41, key.token(PERMISSION.LARGE_BLOB_WRITE)) == ERR.PIN_AUTH_INVALID


def test_the_persistent_token_reads_across_replugs_until_the_pin_changes(key):
    token = key.token(PERMISSION.PERSISTENT_CREDENTIAL_MGMT)
    identifier, state = key.info.get_identifier(token), key.info.get_cred_store_state(token)
    made = key.passkey()
    key.replug()
    assert not key.info.options["perCredMgmtRO"]
    with fails(ERR.PUAT_REQUIRED):
        key.credman(token).get_metadata()
    key.token()
    assert key.info.get_identifier(token) == identifier
    assert key.info.get_cred_store_state(token) != state
    assert len(key.credman(token).enumerate_creds(sha256(RP))) == 1
    with fails(ERR.PIN_AUTH_INVALID):
        key.credman(token).delete_cred(descriptor(made))
    with fails(ERR.PIN_AUTH_INVALID):
        key.sign_in(token=token)
    key.pin.change_pin(PIN, PIN)
    with fails(ERR.PIN_AUTH_INVALID):
        key.credman(token).get_metadata()


@pytest.mark.parametrize(
    ("rp_id", "stored"),
    [
        ("a" * 253, "a" * 253),
        ("a" * 300 + ".org", "…" + "a" * 248 + ".org"),
        ("ssh:" + "a" * 300, "ssh:…" + "a" * 248),
        ("p" * 300 + ":x", "p" * 255),
    ],
    ids=["domain", "long", "protocol", "long protocol"],
)
def test_a_long_rp_id_is_truncated_for_display_only(core, rp_id, stored):
    made = core.passkey(rp=rp_id)
    [site] = core.credman().enumerate_rps()
    assert (site[3]["id"], site[4]) == (stored, sha256(rp_id))
    verify(made, core.sign_in(rp=rp_id))


def test_a_full_key_refuses_and_loses_nothing(core, monkeypatch):
    monkeypatch.setattr(database, "CAPACITY", 3)
    made = [core.passkey(user={"id": bytes([n])}) for n in range(3)]
    with fails(ERR.KEY_STORE_FULL):
        core.passkey()
    assert core.info.remaining_disc_creds == 0
    made[0] = core.passkey(user={"id": b"\0"})  # replacing needs no room
    made.append(core.register())
    for each in made:
        verify(each, core.sign_in(each))
    core.credman().delete_cred(descriptor(made[1]))
    core.passkey()


def test_a_blocked_pin_ends_the_persistent_token(core):
    token = core.token(PERMISSION.PERSISTENT_CREDENTIAL_MGMT)
    for _ in range(8):
        with pytest.raises(CtapError):
            core.token(pin="wrong")
        core.power.set_wrong_pins(0)  # a replug would also lock it
    with fails(ERR.PIN_AUTH_INVALID):
        core.credman(token).get_metadata()
