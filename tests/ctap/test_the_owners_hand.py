"""With nobody at the button, nothing happens that cannot be undone."""

import pytest
from fido2.ctap import CtapError
from fido2.ctap2 import LargeBlobs

from qey.shared.kinds import KEYS
from tests.ctap.test_ssh_and_age import make
from tests.support.commands import snapshot
from tests.support.rig import ERR, PERMISSION, PIN, RP, creation, descriptor, fails

SELECTIONS = {
    "selection": lambda core: core.ctap.selection(),
    "an empty pinUvAuthParam": lambda core: core.status(0x01, creation(p8=b"")),
    "a dummy registration": lambda core: core.register(rp=".dummy"),
    "a dummy U2F registration": lambda core: core.register_u2f("make.me.blink"),
}


def refused_unattended(core, status, action):
    core.person.touches, before = False, snapshot(core.directory)
    with fails(status):
        action()
    assert snapshot(core.directory) == before
    core.person.touches = True


def test_the_first_pin_needs_a_touch_only_on_a_key_in_use(blank_core):
    blank_core.register()
    refused_unattended(blank_core, ERR.OPERATION_DENIED, lambda: blank_core.pin.set_pin(PIN))
    blank_core.pin.set_pin(PIN)
    blank_core.ctap.reset()
    blank_core.person.touches = False
    blank_core.pin.set_pin(PIN)


@pytest.mark.parametrize("select", SELECTIONS.values(), ids=SELECTIONS)
def test_the_touch_that_selected_the_key_serves_for_it(blank_core, select):
    core = blank_core
    made = core.register()
    for between in (lambda: setattr(core, "now", core.now + 121), lambda: core.sign_in(made)):
        select(core)
        between()
        refused_unattended(core, ERR.OPERATION_DENIED, lambda: core.pin.set_pin(PIN))
    select(core)
    core.person.touches, core.now = False, core.now + 100
    with fails(ERR.PIN_POLICY_VIOLATION):
        core.pin.set_pin("short")
    with fails(ERR.USER_ACTION_TIMEOUT):
        core.config().toggle_always_uv()
    core.pin.set_pin(PIN)


@pytest.mark.parametrize("request_", [{1: 2}, {1: 3, 2: {1: 63}}, {1: 3, 2: {2: [RP]}}, {1: 4}])
def test_a_setting_needs_a_touch_while_there_is_no_pin(blank_core, request_):
    change = lambda: blank_core.ctap.send_cbor(0x0D, request_)  # noqa: E731
    refused_unattended(blank_core, ERR.USER_ACTION_TIMEOUT, change)
    change()


def test_with_the_pin_only_a_higher_minimum_needs_one(core):
    config = core.config()
    refused_unattended(core, ERR.USER_ACTION_TIMEOUT, lambda: config.set_min_pin_length(9))
    core.person.touches = False
    config.set_min_pin_length(8, [RP])
    config.toggle_always_uv()


@pytest.mark.parametrize("kind", KEYS, ids=lambda kind: kind.word)
def test_deleting_an_ssh_or_age_key_needs_one(core, kind):
    key, passkey, manager = make(core, kind), core.passkey(), core.credman()
    refused_unattended(core, ERR.USER_ACTION_TIMEOUT, lambda: manager.delete_cred(descriptor(key)))
    manager.delete_cred(descriptor(key))
    core.person.touches = False
    manager.delete_cred(descriptor(passkey))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda core, pin: core.token(pin=pin),
        lambda core, pin: core.token(PERMISSION.CREDENTIAL_MGMT, pin=pin),
        lambda core, pin: core.pin.change_pin(pin, PIN),
    ],
    ids=["getPinToken", "with permissions", "changePIN"],
)
def test_a_program_cannot_use_up_the_last_two_tries(core, attempt):
    core.person.touches = False
    for _ in range(12):
        with pytest.raises(CtapError):
            attempt(core, "not the PIN")
        core.replug()
    for left in (2, 1):
        assert core.pin.get_pin_retries()[0] == left
        core.person.touches = True
        core.ctap.selection()  # which is no consent to this
        refused_unattended(core, ERR.OPERATION_DENIED, lambda: attempt(core, PIN))
        if left == 2:
            with fails(ERR.PIN_INVALID):
                attempt(core, "not the PIN")
    attempt(core, PIN)
    assert core.pin.get_pin_retries()[0] == 8


def test_a_sign_in_serves_once_for_its_own_sites_blob(blank_core):
    core, asked = blank_core, {"largeBlobKey": True}
    blobs = LargeBlobs(core.ctap)
    ours, theirs = (core.passkey(rp=rp, extensions=asked).large_blob_key for rp in (RP, "a.org"))
    write = lambda: blobs.put_blob(ours, b"new")  # noqa: E731
    refused_unattended(core, ERR.USER_ACTION_TIMEOUT, write)
    blobs.put_blob(theirs, b"theirs")
    blobs.put_blob(ours, b"old")

    for destroy in (lambda: blobs.put_blob(theirs, b""), lambda: blobs.write_blob_array([])):
        core.sign_in(extensions=asked)
        refused_unattended(core, ERR.USER_ACTION_TIMEOUT, destroy)
    for useless in (core.sign_in, core.ctap.selection):
        useless()
        refused_unattended(core, ERR.USER_ACTION_TIMEOUT, write)
    core.sign_in(extensions=asked)
    core.now += 31
    refused_unattended(core, ERR.USER_ACTION_TIMEOUT, write)

    core.sign_in(extensions=asked)
    core.person.touches = False
    write()
    refused_unattended(core, ERR.USER_ACTION_TIMEOUT, write)
    assert (blobs.get_blob(ours), blobs.get_blob(theirs)) == (b"new", b"theirs")


def test_a_key_in_use_is_reset_only_by_a_hold(blank_core):
    for use in (blank_core.register, lambda: blank_core.pin.set_pin(PIN)):
        use()
        blank_core.person.asked.clear()
        blank_core.ctap.reset()
        blank_core.ctap.reset()
        assert blank_core.person.asked == [2.0, 0.0]
