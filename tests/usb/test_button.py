"""The real GPIO code, on a simulated chip."""

import time

import pytest
from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2
from fido2.hid import CTAPHID

from tests.support.rig import Rig
from tests.usb import key, pins
from tests.usb.system import wait_for
from tests.usb.wire import Wire

pytestmark = pytest.mark.usefixtures("plugged_in")


def test_the_led_blinks_during_a_wait_and_a_press_approves():
    pins.await_steady_light()
    with Wire() as wire:
        wire.ask_for_touch()
        pins.await_blinks(2)
        pins.press()
        assert wire.status() == CtapError.ERR.SUCCESS
    pins.await_steady_light()


def test_a_held_button_approves_nothing():
    pins.press()
    with Wire() as wire:
        wire.ask_for_touch()
        pins.await_blinks(3)
        wire.send(CTAPHID.CANCEL)
        assert wire.status() == CtapError.ERR.KEEPALIVE_CANCEL


def test_one_press_approves_one_request():
    with Wire() as wire:
        wire.ask_for_touch()
        pins.await_blinks()
        pins.press()
        assert wire.status() == CtapError.ERR.SUCCESS

        wire.ask_for_touch()
        pins.await_blinks(2)
        pins.release()
        pins.await_blinks(2)
        wire.send(CTAPHID.CANCEL)
        assert wire.status() == CtapError.ERR.KEEPALIVE_CANCEL


def test_a_key_in_use_is_reset_only_by_a_hold():
    rig = Rig()
    with key.connect() as device, pins.touching():
        rig.attach(device)
        rig.register()
    key.power_cycle()
    with Wire() as wire:
        wire.send(CTAPHID.CBOR, bytes([Ctap2.CMD.RESET]))
        for _ in range(2):
            pins.await_blinks()
            pins.press()
            time.sleep(0.3)
            pins.release()
        pins.await_blinks(4)
        pins.press()
        assert wire.status() == CtapError.ERR.SUCCESS


def test_a_wink_flickers_and_ends(device):
    assert wait_for(lambda: device.wink() or not pins.led_is_lit())
    pins.await_steady_light()


def test_an_unreadable_store_shows_a_fault_and_is_not_replaced():
    try:
        with key.powered_off():
            for path in key.STATE.iterdir():
                path.write_bytes(b"noise")
        pins.await_blinks(4)
        with Wire() as wire:
            wire.send(CTAPHID.CBOR, bytes([Ctap2.CMD.RESET]))
            assert wire.status() == CtapError.ERR.OTHER
        assert {path.read_bytes() for path in key.STATE.iterdir()} == {b"noise"}
    finally:
        key.erase()
