"""Suspends and resets of the bus, with the image's driver and with Linux's own.

An installed key has Linux's own, which the parameter of ignore-suspend.patch brings back. It also
has an overlay, which only adds a file to sysfs, and a script that writes to that file.
"""

import os
import random
import re
import time

import pytest

from image.common import PROJECT
from qey.ccid.protocol import INSERTED
from qey.hid.framing import BROADCAST, MAX_MESSAGE, Command, Error, error, split
from qey.storage.store import Store
from tests.image.usb import ALWAYS, FULL, HID, HIGH, SMART_CARD, Stall
from tests.image.usb_clients import POWER_ON, TRANSFER_BLOCK, Reports, Slot
from tests.support.card import OATH, apdu
from tests.support.rig import ERR, verify

ML_DSA_87 = -50
SELECT, SUCCESS = apdu(0xA4, 0x0400, OATH), b"\x90\x00"
SELECTION, TOUCH_NEEDED = b"\x0b", b"\x02"
SET_INTERFACE = (0x01, 11, 0)
GET_CONFIGURATION_DESCRIPTOR = (0x80, 6, 0x0200, 0, 255)
ROUNDS = int(os.environ.get("QEY_ROUNDS", 15))


@pytest.fixture(scope="module")
def pi(flash, plug_in, tmp_path_factory):
    card, state = flash(), tmp_path_factory.mktemp("bus") / "store"
    with Store.open(state) as store:
        store.policy.set_smart_card(True)
    card.put_store(state)
    with plug_in(card, overlay=PROJECT / "gadget/role-switch.dts") as pi:
        yield pi.connect()


@pytest.fixture
def usb(pi):
    with pi.bus() as usb:
        reconnect(pi, pi.speed)
        yield usb
    assert not re.search("WARNING|dwc2.*(timeout|failed)", pi.shell("dmesg -c"))


@pytest.fixture(params=["patched", "unpatched", "installed"])
def driver(pi, usb, request):
    """The chip misses a reset while its clocks are stopped, if the key can cope with that."""
    pi.shell(f"echo {request.param != 'patched':d} >/sys/module/dwc2/parameters/heed_suspend")
    usb.let_gated_chip_see_resets(request.param == "unpatched")
    if request.param == "installed":
        pi.shell("sh /ignore-suspend & script=$!")
    yield request.param
    if request.param == "installed":
        pi.shell("kill $script")
    pi.shell("echo 0 >/sys/module/dwc2/parameters/heed_suspend")


def is_suspended(pi):
    return pi.shell("cat /sys/class/udc/*/device/gadget*/suspended") == "1\n"


def await_clocks(pi, driver):
    """Give an installed key's script the moment that a computer's restart would give it."""
    pi.rest()
    pi.wait_for(lambda: driver != "installed" or not is_suspended(pi))


def reconnect(pi, speed):
    """Reset the bus, for long enough that the key has run meanwhile, as a real one would have."""
    pi.usb.reset(speed)
    pi.rest()
    pi.usb.configure()


def open_channel(reports, *, past_old_reports=False):
    """Send INIT until the key is not busy, and return the channel that it gives."""
    nonce = os.urandom(8)
    while True:
        reports.write_packet(*split(BROADCAST, Command.INIT, nonce))
        while (report := reports.read_packet())[:4] != BROADCAST:
            assert past_old_reports, f"A stale report: {report.hex()}"
        if [report] != error(BROADCAST, Error.CHANNEL_BUSY):
            assert report[7:15] == nonce
            return report[15:19]


def require_echo(reports, channel):
    """The message takes more reports than the key has buffers."""
    message = split(channel, Command.PING, os.urandom(500))
    reports.write_packet(*message)
    assert [reports.read_packet() for _ in message] == message


def require_new_session(usb):
    """Both interfaces answer, and neither has anything left to say to an earlier host."""
    reports, slot = Reports(usb), Slot(usb)
    require_echo(reports, open_channel(reports))
    slot.power_on()
    assert slot.transmit(SELECT).endswith(SUCCESS)


@pytest.mark.parametrize(("speed", "one_millisecond"), [(HIGH, 4), (FULL, 1)])
def test_it_signs_at_either_speed_and_is_polled_every_millisecond(pi, speed, one_millisecond):
    with pi.bus() as usb:
        reconnect(pi, speed)
    assert pi.shell("cat /sys/class/udc/*/current_speed") == f"{speed}-speed\n"
    hid = usb.interfaces[HID]
    assert hid.to_key.interval == hid.from_key.interval == one_millisecond
    made = pi.connect().register(ML_DSA_87)
    verify(made, pi.sign_in(made))


def test_the_reader_takes_an_abort_and_stalls_its_other_control_requests(usb):
    abort, get_data_rates, reader = 1, 3, usb.interfaces[SMART_CARD].number
    usb.control(0x21, abort, 0, reader)
    for request in ((0xA1, get_data_rates, 0, reader, 64), (0x21, 0x7F, 0, reader)):
        with pytest.raises(Stall):
            usb.control(*request)
    usb.control(0x21, abort, 0, reader)
    require_new_session(usb)


def test_a_suspend_just_after_a_cancel_does_not_leave_it_deaf(pi, usb, driver):
    reports = Reports(usb)
    for _ in range(6):
        channel = open_channel(reports, past_old_reports=True)
        reports.write_packet(*split(channel, Command.CBOR, SELECTION))
        while [reports.read_packet()] != split(channel, Command.KEEPALIVE, TOUCH_NEEDED):
            pass
        reports.write_packet(*split(channel, Command.CANCEL, b""), then_suspend=True)
        pi.rest(0.1)
        usb.resume()
        # A long suspend ends the request with no reply, and a busy machine can make any long.
        reports.write_packet(*split(channel, Command.WINK, b""))
        while (report := reports.read_packet())[4] & 0x7F == Command.KEEPALIVE:
            pass
        if report[4] & 0x7F == Command.CBOR:
            assert report[7] == ERR.KEEPALIVE_CANCEL
    require_echo(reports, open_channel(reports, past_old_reports=True))


def test_a_smart_cards_reply_outlasts_a_suspend(pi, usb, driver):
    slot = Slot(usb)
    slot.power_on()
    pi.rest()
    asked = slot.send(TRANSFER_BLOCK, SELECT, then_suspend=True)
    pi.rest(0.1)
    usb.resume()
    assert slot.reply(asked).endswith(SUCCESS)


def test_the_reader_reports_its_card_after_a_reset_and_after_a_resume(pi, usb, driver):
    slot = Slot(usb)
    assert slot.notice() == INSERTED
    pi.rest()
    with pytest.raises(TimeoutError):  # A second would say that the card had been changed.
        slot.notice(0.2)
    usb.suspend()
    pi.rest(0.1)
    usb.resume()
    assert slot.notice() == INSERTED


def test_the_reader_starts_afresh_when_its_interface_is_set(pi, usb):
    """gpg does that first, while a notice of the card is still waiting."""
    pi.rest()
    usb.control(*SET_INTERFACE, usb.interfaces[SMART_CARD].number)
    assert Slot(usb).notice() == INSERTED
    require_new_session(usb)


def test_it_outlasts_a_reboot_on_a_chip_that_misses_resets(pi, usb, driver):
    """Linux's own driver does not by itself. The key stays on the bus, so it wakes no computer."""
    usb.let_gated_chip_see_resets(False)
    usb.suspend()
    await_clocks(pi, driver)
    assert usb.configured
    usb.reset()
    pi.rest(0.1)
    noticed = pi.shell("cat /sys/class/udc/*/state") == "not attached\n"
    assert noticed == (driver != "unpatched")
    if not noticed:
        usb.let_gated_chip_see_resets(True)
        usb.reset()
        pi.rest()
    usb.configure()
    require_new_session(usb)


def test_the_rest_of_a_reply_does_not_follow_a_reset(pi, usb):
    for _ in range(3):
        reports = Reports(usb, polls=6)
        reports.write_packet(*split(open_channel(reports), Command.PING, bytes(MAX_MESSAGE)))
        for _ in range(5):
            reports.read_packet()
        reconnect(pi, pi.speed)
    require_new_session(usb)


def test_a_smart_cards_replies_do_not_follow_a_reset(pi, usb):
    slot = Slot(usb)
    for _ in range(3):
        slot.send(POWER_ON)
    slot.flush()
    pi.rest()
    reconnect(pi, pi.speed)
    require_new_session(usb)


@pytest.mark.parametrize("speed", [HIGH, FULL])
def test_resets_and_suspends_at_any_moment(pi, usb, driver, speed):
    """The seed chooses what is under way, and how far it has come."""
    chance = random.Random(f"{driver} {speed}")
    reconnect(pi, speed)
    for _ in range(ROUNDS):
        reports, slot = Reports(usb), Slot(usb)
        channel = open_channel(reports)
        slot.power_on()
        message = split(channel, Command.PING, chance.randbytes(chance.choice([8, 300, 3000])))
        reports.poll(chance.randint(0, len(message)))
        reports.write_packet(*message[: chance.choice([None, chance.randrange(len(message))])])
        asked = slot.send(TRANSFER_BLOCK, SELECT)
        time.sleep(chance.choice([0, 0.003, 0.03]) * chance.random())

        if suspends := chance.random() < 0.7:
            usb.suspend()
            time.sleep(chance.choice([0, 0.003, 0.1]))
        if suspends and chance.random() < 0.6:
            usb.resume()
            reports.poll(ALWAYS)
            require_echo(reports, open_channel(reports, past_old_reports=True))
            assert slot.reply(asked).endswith(SUCCESS)
            continue
        if not suspends and chance.random() < 0.5:
            usb.begin_control(*GET_CONFIGURATION_DESCRIPTOR)
        for _ in range(chance.randrange(3)):
            usb.reset(speed)
            time.sleep(chance.choice([0, 0.003]))
        if driver == "installed":  # It may have missed those resets, and a host tries again.
            await_clocks(pi, driver)
        reconnect(pi, speed)
    require_new_session(usb)
