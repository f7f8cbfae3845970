"""Counters, backup flags, and the secrets that a silent request does not get."""

import contextlib
import itertools

import pytest
from fido2.ctap1 import Ctap1

from qey.shared.recovery_code import RecoveryCode
from tests.support import vendor
from tests.support.rig import BE, BS, HASH, PIN, RP, UP, CoreRig, descriptor, sha256, until_touched

CODE = RecoveryCode(b"c" * 20)


@pytest.fixture
def make(tmp_path, cheap_pins):
    with contextlib.ExitStack() as running:
        yield lambda name: running.enter_context(
            contextlib.closing(CoreRig(tmp_path / name, recovery=CODE.recipient()))
        )


def test_a_new_credential_sends_0_by_either_protocol(key):
    key.sign_in(key.register_u2f())
    for made in (key.register(), key.passkey()):
        over_u2f = Ctap1(key.device).authenticate
        silent = key.sign_in(made, up=False)
        assert made.auth_data.counter == silent.auth_data.counter == 0
        assert until_touched(over_u2f, HASH, sha256(RP), descriptor(made)["id"]).counter == 0


def test_u2f_credentials_count_far_apart_and_have_no_backup_flag(make):
    core = make("key")
    handles = [core.register_u2f() for _ in range(6)]
    vendor.backup(core)
    first, second = ([core.sign_in(each).auth_data for each in handles] for _ in range(2))
    assert all(a.counter < b.counter and a.flags == UP for a, b in zip(first, second, strict=True))
    gaps = sorted(abs(a.counter - b.counter) for a, b in itertools.pairwise(first))
    assert gaps[2] > 10_000


def test_the_backup_flag_follows_each_credential(make):
    core = make("key")

    def flags(*made, key=core, **more):
        return [key.sign_in(each, **more).auth_data.flags & (BE | BS) for each in made]

    second_factor, passkey = core.register(), core.passkey()
    assert flags(second_factor, passkey) == [BE, BE]
    vendor.backup(core)
    later, newer = core.register(), core.passkey()
    assert [each.auth_data.flags & (BE | BS) for each in (later, newer)] == [BE | BS, BE]
    assert flags(second_factor, passkey, later, newer) == [BE | BS] * 3 + [BE]

    core.pin.set_pin(PIN)  # whose secret that backup lacks
    with_pin = core.register()
    assert flags(second_factor, with_pin) == [BE | BS, BE]
    vendor.restore(restored := make("restored"), vendor.backup(core), CODE)
    assert flags(with_pin, newer) == flags(with_pin, newer, key=restored) == [BE | BS] * 2

    core.recovery = RecoveryCode.new().recipient()
    core.replug()
    assert flags(second_factor, passkey) == [BE, BE]


@pytest.mark.parametrize(("up", "uv"), list(itertools.product([False, True], repeat=2)))
def test_blobs_are_given_only_for_a_touch_or_the_pin(core, up, uv):
    asked = {"credBlob": True, "largeBlobKey": True}
    made = [core.passkey(extensions=asked | {"credBlob": b"blob"}) for _ in range(2)]
    answers = [core.sign_in(up=up, uv=uv, extensions=asked), core.ctap.get_next_assertion()]
    for each, signed in zip(reversed(made), answers, strict=True):
        given = signed.auth_data.extensions, signed.large_blob_key
        assert given == (({"credBlob": b"blob"}, each.large_blob_key) if up or uv else (None, None))
