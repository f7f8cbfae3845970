"""A touch that lasts: for one SSH or age key, for its time, and until a lock or an unplug."""

import contextlib

import pytest

from qey.shared.kinds import SSH, client_data_hash
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from tests.ctap.test_ssh_and_age import ask, both_kinds, inputs_for, make
from tests.support import vendor
from tests.support.rig import ERR, PERMISSION, PIN, CoreRig, descriptor, fails

CODE = RecoveryCode(b"c" * 20)


def lasting(core, kind, seconds=60, **more):
    return make(core, kind, **{kind.extension: {1: seconds}}, **more)


def touches(core, kind, made, pin=False):
    """How many one use takes."""
    token = core.token(PERMISSION.GET_ASSERTION, kind.rp_id) if pin else None
    core.person.asked.clear()
    assert ask(core, kind, made, inputs_for(kind, made), token=token).signature
    return len(core.person.asked)


def lock(core):
    vendor.call(core, table.LOCK)


@both_kinds
def test_it_serves_that_key_alone_and_does_not_grow(blank_core, kind):
    core = blank_core
    first, other, usual = lasting(core, kind), lasting(core, kind), make(core, kind)
    assert [touches(core, kind, each) for each in (first, first, other, usual, usual)] == [
        1,
        0,
        1,
        1,
        1,
    ]
    core.now += 59
    assert touches(core, kind, first) == 0
    core.now += 1
    assert touches(core, kind, first) == 1


def test_it_does_not_pass_to_a_key_that_is_listed_beside_it(blank_core):
    first, other = lasting(blank_core, SSH), lasting(blank_core, SSH)
    touches(blank_core, SSH, first)
    vault = blank_core.store.credentials.vault()
    vault.delete(vault.passkey_by_id(descriptor(first)["id"]))
    blank_core.person.touches = False
    inputs = inputs_for(SSH, other)
    request = {1: SSH.rp_id, 2: client_data_hash(inputs[1]), 4: {SSH.extension: inputs}}
    assert blank_core.status(2, request | {3: [descriptor(first), descriptor(other)]}) == 0x27


def test_a_touch_that_never_came_starts_none(blank_core):
    made = lasting(blank_core, SSH)
    blank_core.person.touches = False
    for _ in range(2):
        with fails(ERR.OPERATION_DENIED):
            touches(blank_core, SSH, made)


ENDS = {
    "lock": lock,
    "replug": CoreRig.replug,
    "new PIN": lambda core: core.pin.change_pin(PIN, PIN),
    "time": lambda core: setattr(core, "now", 60),
}


@both_kinds
@pytest.mark.parametrize("end", ENDS)
@pytest.mark.parametrize(("protect", "more"), [("pin", {}), ("file", {"credProtect": 3})])
def test_it_stands_for_the_pin_too_until_it_ends(tmp_path, kind, protect, more, end):
    with contextlib.closing(CoreRig(tmp_path, protect)) as core:
        core.pin.set_pin(PIN)
        made = lasting(core, kind, **more)
        assert [touches(core, kind, made, pin) for pin in (True, False)] == [1, 0]
        ENDS[end](core)
        assert core.store.pin.locked == (end in ("lock", "replug"))
        with fails(ERR.PUAT_REQUIRED):
            touches(core, kind, made)


def test_one_without_the_pin_does_not_meet_always_uv(core):
    made = lasting(core, SSH)
    touches(core, SSH, made)
    core.config().toggle_always_uv()
    with fails(ERR.PUAT_REQUIRED):
        touches(core, SSH, made)


def test_webauthn_never_gets_it_and_300_s_is_the_most(blank_core):
    with fails(ERR.INVALID_PARAMETER):
        blank_core.passkey(extensions={SSH.extension: {1: 60}})
    with fails(ERR.INVALID_PARAMETER):
        lasting(blank_core, SSH, 301)
    assert blank_core.person.asked == []
    assert lasting(blank_core, SSH, 300)


def test_it_survives_a_backup(tmp_path):
    with contextlib.closing(CoreRig(tmp_path, recovery=CODE.recipient())) as core:
        made = lasting(core, SSH, 299)
        touches(core, SSH, made)
        file = vendor.backup(core)
        core.ctap.reset()
        vendor.restore(core, file, CODE, pin=None)
        assert ask(core, SSH, None, {}, up=False).auth_data.extensions[SSH.extension][4] == 299
        assert [touches(core, SSH, made) for _ in range(2)] == [1, 0]


def test_a_lock_ends_the_token_and_gives_back_no_tries(core):
    token = core.token()
    lock(core)
    with fails(ERR.PIN_AUTH_INVALID):
        core.register(token=token)
    for status in (ERR.PIN_INVALID, ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED):
        with fails(status):
            core.token(pin="a guess")
        lock(core)


def test_an_empty_user_id_is_left_out_where_it_may_be(blank_core):
    made = blank_core.passkey(user={"id": b""})
    assert blank_core.sign_in(made).user is None
    assert blank_core.sign_in().user == {"id": b""}
