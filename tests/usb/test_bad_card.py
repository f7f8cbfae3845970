"""A file system that is really full, or really read-only."""

import contextlib
import errno
import os
from pathlib import Path

import pytest
from fido2.ctap import CtapError

from tests.support.rig import ERR, PIN, CoreRig, descriptor, fails, verify
from tests.usb.card import new_card
from tests.usb.owner import RETRIES, WRONG_PIN, Owner, examine

NEW_PIN = "another long PIN"


@pytest.fixture
def card():
    with new_card() as card:
        yield card


@pytest.fixture
def owner(card):
    """Of a key on the card, which is left unmounted."""
    with card.mounted() as directory, contextlib.closing(CoreRig(directory)) as rig:
        owner = Owner(rig)
        owner.set_pin(PIN)
        owner.register("ann", discoverable=True)
        owner.register("bob", discoverable=False)
        owner.sign_in("bob")
        owner.write_blob(100)
    return owner


def test_a_full_card_refuses_what_needs_room_and_still_counts_wrong_pins(card, owner):
    with powered(card, owner):
        fill(card.root / "ballast")
        owner.replug()
        with fails(ERR.KEY_STORE_FULL):
            owner.register("cy", discoverable=True)
        with fails(ERR.LARGE_BLOB_STORAGE_FULL):
            owner.write_blob(9000)
        owner.sign_in("ann")
        owner.change_pin(NEW_PIN)
        owner.mistype_pin()
        (card.root / "ballast").unlink()
    assert owner.expected.retries == RETRIES - 1
    assert_nothing_is_lost(card, owner)


def test_a_read_only_card_gives_errors_and_no_verdict_on_a_pin(card, owner):
    with powered(card, owner):
        counting = owner.rig.register_u2f()
    with powered(card, owner, read_only=True):
        assert_no_pin_is_judged(owner)
        verify(owner.registrations["bob"], owner.rig.sign_in(owner.registrations["bob"]))
        with fails(ERR.OTHER):  # It cannot reserve a count.
            owner.rig.sign_in(counting)
        with fails(ERR.OTHER):
            owner.reset()
    assert_nothing_is_lost(card, owner)


def test_a_card_that_turns_read_only_in_use_acknowledges_no_change(card, owner):
    with powered(card, owner):
        credman = owner.rig.credman()
        Path("/sys/fs/ext4", Path(card.device).name, "trigger_fs_error").write_text("test")
        with pytest.raises(CtapError):
            credman.delete_cred(descriptor(owner.registrations["ann"]))
        assert_no_pin_is_judged(owner)
        with fails(ERR.OTHER):
            owner.reset()
    assert_nothing_is_lost(card, owner)


@contextlib.contextmanager
def powered(card, owner, read_only=False):
    with card.mounted(read_only), contextlib.closing(owner.rig):
        owner.replug()
        yield


def assert_no_pin_is_judged(owner):
    for pin in (WRONG_PIN, PIN):
        with fails(ERR.OTHER):
            owner.rig.token(pin=pin)
        with fails(ERR.OTHER):
            owner.rig.pin.change_pin(pin, NEW_PIN)


def assert_nothing_is_lost(card, owner):
    with powered(card, owner):
        holdings, lowest_count = examine(owner.rig, [owner.expected.pin], owner.registrations)
    assert holdings == owner.expected
    assert lowest_count > owner.highest_count


def fill(path):
    with path.open("wb", buffering=0) as ballast:
        for size in (1 << 18, 4096):
            with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                while True:
                    ballast.write(bytes(size))
            os.fsync(ballast.fileno())
    assert os.statvfs(path).f_bavail == 0
