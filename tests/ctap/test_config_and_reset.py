import pytest
from fido2.ctap1 import ApduError, Ctap1

from tests.support.rig import (
    BE,
    ERR,
    INITIAL_BLOBS,
    PERMISSION,
    PIN,
    RP,
    descriptor,
    fails,
    verify,
)


def test_config_needs_a_token_with_its_permission(key):
    for params, status in [
        ({}, ERR.MISSING_PARAMETER),
        ({1: 1}, ERR.INVALID_PARAMETER),
        ({1: 0x102}, ERR.INVALID_PARAMETER),
        ({1: 2}, ERR.PUAT_REQUIRED),
        ({1: 2, 4: b"x"}, ERR.MISSING_PARAMETER),
        ({1: 2, 3: 3, 4: b"x"}, ERR.INVALID_PARAMETER),
    ]:
        assert key.status(0x0D, params) == status, params
    mac = key.protocol.authenticate(key.token(), b"\xff" * 32 + b"\x0d\x02")
    assert key.status(0x0D, {1: 2, 3: 2, 4: mac}) == ERR.PIN_AUTH_INVALID


def test_always_uv(key):
    made = key.register()
    key.config().toggle_always_uv()
    info = key.info
    assert (info.options["alwaysUv"], info.options["makeCredUvNotRqd"]) == (True, False)
    assert "U2F_V2" not in info.versions
    with fails(ERR.PUAT_REQUIRED):
        key.register()
    with fails(ERR.PUAT_REQUIRED):
        key.sign_in(made)
    with pytest.raises(ApduError, match=str(0x6986)):
        Ctap1(key.device).authenticate(bytes(32), made.auth_data.rp_id_hash, descriptor(made)["id"])
    assert key.sign_in(made, up=False).auth_data.flags == BE
    verify(made, key.sign_in(made, uv=True))
    key.config().toggle_always_uv()
    verify(made, key.sign_in(made))


def test_always_uv_with_no_pin_stops_all_but_turning_it_off(blank_core):
    blank_core.config().toggle_always_uv()
    with fails(ERR.PUAT_REQUIRED):
        blank_core.register(token=bytes(32))
    with fails(ERR.PUAT_REQUIRED):
        blank_core.config().set_min_pin_length(min_pin_length=6)
    blank_core.config().toggle_always_uv()
    assert blank_core.info.options["alwaysUv"] is False


def test_minimum_pin_length_only_rises_and_forces_a_change(core):
    persistent = core.token(PERMISSION.PERSISTENT_CREDENTIAL_MGMT)
    core.config().set_min_pin_length(min_pin_length=len(PIN))
    assert not core.info.force_pin_change
    for refused in (len(PIN) - 1, 64):
        with fails(ERR.PIN_POLICY_VIOLATION):
            core.config().set_min_pin_length(min_pin_length=refused)

    config = core.config()
    config.set_min_pin_length(min_pin_length=len(PIN) + 1)
    for ended in (config.toggle_always_uv, core.credman(persistent).get_metadata):
        with fails(ERR.PIN_AUTH_INVALID):
            ended()
    core.replug()
    assert core.info.force_pin_change
    with fails(ERR.PIN_INVALID):
        core.token()
    with fails(ERR.PIN_POLICY_VIOLATION):
        core.token(PERMISSION.GET_ASSERTION, RP)
    core.pin.change_pin(PIN, PIN + "!")
    assert not core.info.force_pin_change


def test_a_forced_change_needs_a_pin_and_a_new_one(blank_core):
    with fails(ERR.PIN_NOT_SET):
        blank_core.config().set_min_pin_length(min_pin_length=9, force_change_pin=True)
    assert blank_core.info.min_pin_length == 8
    blank_core.pin.set_pin(PIN)
    blank_core.config().set_min_pin_length(force_change_pin=True)
    with fails(ERR.PIN_POLICY_VIOLATION):
        blank_core.pin.change_pin(PIN, PIN)


def test_only_listed_sites_learn_the_minimum_pin_length(blank_core):
    most = blank_core.info.max_rpids_for_min_pin
    sites = [f"{n}.org" for n in range(most)]
    assert blank_core.status(0x0D, {1: 3, 2: {2: [*sites, RP]}}) == ERR.KEY_STORE_FULL
    blank_core.config().set_min_pin_length(min_pin_length=9, rp_ids=sites)
    blank_core.config().set_min_pin_length(min_pin_length=10)
    asked = {"minPinLength": True}
    assert blank_core.register(rp="0.org", extensions=asked).auth_data.extensions == {
        "minPinLength": 10
    }
    assert blank_core.register(extensions=asked).auth_data.extensions is None


def test_reset_erases_everything(key):
    made = [key.register(), key.passkey()]
    made.append(key.register_u2f())
    key.config().set_min_pin_length(min_pin_length=9)
    key.config().toggle_always_uv()
    key.replug()
    key.ctap.reset()
    info = key.info
    assert not info.options["clientPin"] and not info.options["alwaysUv"]
    assert (info.min_pin_length, info.remaining_disc_creds) == (8, 10_000)
    assert key.ctap.large_blobs(0, get=99)[1] == INITIAL_BLOBS
    for credentials in (made, []):
        with fails(ERR.NO_CREDENTIALS):
            key.sign_in(*credentials)


def test_reset_ends_the_tokens(core):
    tokens = core.token(PERMISSION.PERSISTENT_CREDENTIAL_MGMT), core.token(PERMISSION(4))
    core.ctap.reset()
    core.pin.set_pin(PIN)
    for token in tokens:
        with fails(ERR.PIN_AUTH_INVALID):
            core.credman(token).get_metadata()


def test_reset_needs_a_touch_within_ten_seconds_of_power_up(core):
    core.person.touches = False
    assert core.status(0x07) == ERR.USER_ACTION_TIMEOUT
    core.person.touches = True
    core.now += 10.1
    core.restart()
    assert core.status(0x07) == ERR.NOT_ALLOWED
    assert core.info.options["clientPin"]
    core.replug()
    core.now += 9.9
    assert core.status(0x07) == 0


def test_long_touch_for_reset(blank_core):
    assert blank_core.status(0x0D, {1: 4}) == 0
    assert blank_core.info.long_touch_for_reset
    blank_core.ctap.reset()
    blank_core.ctap.reset()
    assert blank_core.person.asked == [0.0, 5.0, 0.0]


def test_selection(blank_core):
    assert blank_core.status(0x0B) == 0
    blank_core.person.touches = False
    assert blank_core.status(0x0B) == ERR.USER_ACTION_TIMEOUT


def test_unknown_commands(key):
    for command in (0x00, 0x03, 0x09, 0x40, 0xFF):
        assert key.status(command) == ERR.INVALID_COMMAND
