"""What the commands do on a key that some site's PIN has unlocked, with a touch and no more."""

import pytest

from tests.host.support import qey
from tests.support import vendor
from tests.support.commands import forget_rights
from tests.support.rig import PERMISSION, PIN, RP

SECRET = "JBSWY3DPEHPK3PXP"


@pytest.fixture
def key(emulate):
    key = emulate()
    qey(key.emulator, "setup", typed=[PIN]).output()
    qey(key.emulator, "challenge", "new", typed=[PIN]).output()
    qey(key.emulator, "otp", "add", "bank", typed=[SECRET, PIN]).output()
    forget_rights()
    key.replug()
    key.token(PERMISSION.GET_ASSERTION, RP)
    return key


@pytest.mark.parametrize("words", ["challenge delete", "challenge new", "otp delete bank"])
def test_deleting_or_replacing_a_secret_takes_the_pin(key, words):
    assert "No PIN was given" in qey(key.emulator, *words.split(), "--yes").refusal()
    assert vendor.is_backed_up(key)
    qey(key.emulator, *words.split(), "--yes", typed=[PIN]).output()


def test_a_new_account_ends_with_a_backup_only_for_the_pin(key, data_folder):
    before = set(data_folder.iterdir())
    done = qey(key.emulator, "otp", "add", "shop", typed=[SECRET])
    assert "is added" in done.output() and "no backup holds that yet" in done.err
    assert "qey backup" in done.err and set(data_folder.iterdir()) == before
    done = qey(key.emulator, "otp", "add", "mail", typed=[SECRET, PIN])
    assert "A new backup" in done.err and vendor.is_backed_up(key)


def test_a_pin_that_cannot_be_tried_does_not_stop_a_new_account(key):
    key.config().set_min_pin_length(force_change_pin=True)
    done = qey(key.emulator, "otp", "add", "shop", typed=[SECRET])
    assert "is added" in done.output() and "no backup holds that yet" in done.err
