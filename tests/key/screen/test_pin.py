"""The PIN: consent before the computer's is tried, and the key's own entry."""

import pytest

from qey.device.pin import COMPUTER_PIN_PERIOD
from qey.shared.kinds import NO_SITE
from qey.shared.vendor import table
from tests.support import vendor
from tests.support.rig import ERR, HASH, PERMISSION, PIN, RP, descriptor, fails, verify

TYPED, WRONG = f"type {PIN}", "type not the right PIN"
SALT = b"s" * 32


def uv_token(key, permission=PERMISSION.GET_ASSERTION, rp=RP):
    return key.pin.get_uv_token(permission, rp)


def sign_in_with_uv(key, made):
    return key.ctap.get_assertion(RP, HASH, [descriptor(made)], options={"uv": True})


def tries(key):
    return key.pin.get_pin_retries()[0], key.pin.get_uv_retries()


def presses(digits):
    """By the shortest way round the wheel."""
    turns = (["up"] * n if n <= 5 else ["down"] * (10 - n) for n in map(int, digits))
    return [press for each in turns for press in (*each, "right")]


def test_uv_is_offered_only_with_a_screen_and_a_pin(make):
    key = make(pin=None)
    assert "uv" not in key.info.options
    with fails(ERR.NOT_ALLOWED):
        uv_token(key)
    with fails(ERR.INVALID_OPTION):
        sign_in_with_uv(key, bytes(64))
    with fails(ERR.OPERATION_DENIED):
        key.will("b").pin.set_pin(PIN)
    key.will("a").pin.set_pin(PIN)
    assert key.info.options["uv"] and key.info.options["clientPin"]
    with key.without_screen():
        assert not {"uv", "uvAcfg"} & set(key.info.options) and not key.info.uv_modality
        for request in (lambda: uv_token(key), key.pin.get_uv_retries):
            with fails(ERR.INVALID_SUBCOMMAND):
                request()


@pytest.mark.parametrize("inputs", [["b"], []], ids=["denied", "ignored"])
def test_the_computers_pin_costs_no_try_without_consent(make, inputs):
    key = make()
    for request in (
        lambda: key.token(pin="a guess"),
        lambda: key.token(PERMISSION.GET_ASSERTION, RP, pin="a guess"),
        lambda: key.pin.change_pin("a guess", "a new PIN"),
    ):
        key.will(*inputs)
        with fails(ERR.OPERATION_DENIED):
            request()
        assert key.frames[0].startswith("PIN from computer")
    assert tries(key) == (8, 8)


@pytest.mark.parametrize(
    ("permission", "rp", "shown"),
    [
        (PERMISSION.GET_ASSERTION, RP, f"Sign in\n>{RP}"),
        (PERMISSION.MAKE_CREDENTIAL, RP, f"Register\n>{RP}"),
        (PERMISSION.GET_ASSERTION | PERMISSION.CREDENTIAL_MGMT, RP, "back up\nSign in"),
        (PERMISSION.GET_ASSERTION | PERMISSION.AUTHENTICATOR_CFG, RP, "settings\nSign in"),
        (PERMISSION.PERSISTENT_CREDENTIAL_MGMT, None, "List passkeys\nuntil a new PIN"),
        (None, None, "any site\nfor 10 min"),
        (PERMISSION.LARGE_BLOB_WRITE, None, "large blobs"),
        (PERMISSION.LARGE_BLOB_WRITE, RP, "large blobs"),
        (0x80, None, "Unlock"),
        (PERMISSION.GET_ASSERTION, NO_SITE, "Unlock"),
        (PERMISSION.GET_ASSERTION, "qey:ssh", "SSH keys"),
    ],
)
def test_consent_names_all_that_the_token_allows(make, permission, rp, shown):
    key = make()
    key.will("a").token(permission, rp)
    assert shown in key.frames[0]


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_the_keys_own_entry_gives_what_the_computers_does(make, protect):
    key = make(protect)
    with key.without_screen():
        made = key.register(uv=True)
        before = key.hmac_secret(made, SALT, uv=True)
    key.replug()
    key.will(TYPED, "a")
    assert key.hmac_secret(made, SALT, token=uv_token(key)) == before
    assert [frame.splitlines()[:2] for frame in key.frames] == [
        ["PIN to sign in", f">{RP}"],
        ["Sign in", f">{RP}"],
    ]
    signed = sign_in_with_uv(key.will(TYPED, "a"), made)
    verify(made, signed)
    assert signed.auth_data.is_user_verified()
    with fails(ERR.OPERATION_DENIED):
        sign_in_with_uv(key.will(TYPED, "b"), made)


def test_both_share_one_count_of_tries(make):
    key = make()
    with fails(ERR.PIN_INVALID):
        key.will("a").token(pin="a guess")
    with fails(ERR.OPERATION_DENIED):
        uv_token(key.will("type abc", WRONG, "b"))
    assert tries(key) == (6, 6) and "Wrong PIN, 6 left" in key.frames[-1]
    assert "7 tries left" in key.frames[0]
    with fails(ERR.UV_BLOCKED):
        uv_token(key.will(WRONG, TYPED))
    assert tries(key) == (5, 0)
    key.replug()
    uv_token(key.will(WRONG, TYPED))
    assert tries(key) == (8, 8)


def test_a_blocked_pin_is_not_asked_for(make):
    key = make()
    for _ in range(3):
        with fails(ERR.UV_BLOCKED):
            uv_token(key.will(*[WRONG] * 3))
        key.replug()
    with fails(ERR.UV_BLOCKED):
        uv_token(key.will(TYPED))
    assert tries(key) == (0, 0) and key.frames == []


def test_the_owner_can_choose_the_computer(make):
    key = make()
    made = key.will("a").register()
    with fails(ERR.UV_BLOCKED):
        uv_token(key.will("left"))
    assert "uv" not in key.info.options and tries(key) == (8, 0)
    with fails(ERR.PUAT_REQUIRED):
        sign_in_with_uv(key, made)
    with fails(ERR.PIN_INVALID):
        key.will("a").token(pin="a guess")
    assert "uv" not in key.info.options
    key.will("a").token()
    assert key.info.options["uv"]
    with fails(ERR.PUAT_REQUIRED):
        sign_in_with_uv(key.will("left"), made)
    key.now += COMPUTER_PIN_PERIOD
    assert key.info.options["uv"]


def test_a_pin_that_must_change_verifies_nobody(make):
    key = make()
    key.will("a", "a").config().set_min_pin_length(force_change_pin=True)
    with fails(ERR.UV_BLOCKED):
        uv_token(key.will(TYPED))
    with fails(ERR.OPERATION_DENIED):
        vendor.call(key.will(TYPED, TYPED, "b"), table.NEW_PIN_ON_KEY)
    assert "Take another PIN" in key.frames[-1]
    vendor.call(key.will(TYPED, "type a new one", "type a new one"), table.NEW_PIN_ON_KEY)
    assert uv_token(key.will("type a new one"))


def test_a_new_pin_on_the_key_waits_for_the_replug_that_wrong_ones_need(make):
    key = make()
    for status in (ERR.UV_BLOCKED, ERR.PIN_AUTH_BLOCKED):
        with fails(status):
            vendor.call(key.will(WRONG, WRONG, WRONG), table.NEW_PIN_ON_KEY)
    assert key.pin.get_pin_retries() == (5, True)


def test_six_digits_take_about_twenty_presses(make):
    key = make(pin="402817", pin_floor=4)
    inputs = [*presses("402817")[:-1], "a"]
    assert uv_token(key.will(*inputs)) and len(inputs) == 18
    assert len(presses("0123456789")) * 6 / 10 == 21


def test_letters_and_slips_and_a_slow_hand(make):
    key = make(pin="1aB 0", pin_floor=4)

    def dawdle():
        key.now += 100

    one, a, b = ["up", "right"], ["press", "right"], ["press", "up", "right"]
    slip = ["up", "right", "left", "up", "left"]
    space, zero = ["press", "right"], ["press", "a"]
    assert uv_token(key.will(*one, dawdle, *a, dawdle, *slip, *b, dawdle, *space, *zero))
    with fails(ERR.USER_ACTION_TIMEOUT):
        uv_token(key.will(*one))
    assert tries(key) == (8, 8)


def test_always_uv_is_met_on_the_key_and_a_lock_alone_changes_no_secret(make):
    key = make("pin")
    made = key.will(TYPED, "a").register()
    assert made.auth_data.is_user_verified()
    assert key.will(TYPED, "a").sign_in(made).auth_data.is_user_verified()

    key.will("a", "a").config().toggle_always_uv()
    unlocked = key.will("a").hmac_secret(made, SALT)
    key.replug()
    assert key.will(TYPED, "a").hmac_secret(made, SALT) == unlocked
    assert key.frames[0].startswith("PIN to unlock")
    assert key.will("a").hmac_secret(made, SALT) == unlocked
