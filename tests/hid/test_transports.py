"""The gadget transport, with a pseudo-terminal for a device and a directory for sysfs."""

import math
import os
import select
import sys
import time
from pathlib import Path

import pytest

from qey.errors import QeyError
from qey.hid import gadget
from qey.hid.controller import Controller
from qey.hid.gadget import GadgetTransport
from qey.hid.transport import Disconnected
from qey.hid.uhid import UhidTransport

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these transports need Linux")

REPORT = bytes(range(64))


class Bus:
    def __init__(self, directory, monkeypatch):
        import tty

        self.host, self.far_end = os.openpty()
        tty.setraw(self.far_end)
        self.device = directory / "hidg0"
        self.state = directory / "udc/controller/state"
        self.state.parent.mkdir(parents=True)
        self.state.write_text("not attached\n")
        self.suspended = self.state.parent / "device/gadget.0/suspended"
        self.suspended.parent.mkdir(parents=True)
        self.suspended.write_text("0\n")
        self.announced = False
        self.resets_in_a_pause = False
        monkeypatch.setattr(Controller, "has_changed", lambda *arguments: self._hear(*arguments))
        self.configurations = []
        self.transport = GadgetTransport(
            self.device, lambda: self.configurations.append(True), directory / "udc"
        )

    def plug(self):
        if not self.device.exists():
            self.device.symlink_to(os.ttyname(self.far_end))
        self.announce("configured")

    def announce(self, state):
        self.state.write_text(f"{state}\n")
        self.announced = True

    def _hear(self, controller, timeout=0.0):
        """Stand in for sysfs, since an ordinary file announces no change."""
        if timeout and self.resets_in_a_pause:
            self.resets_in_a_pause = False
            self.announce("not attached")
        announced, self.announced = self.announced, False
        if announced:
            controller._read_state()
        else:
            time.sleep(timeout)
        return announced

    def deliver(self):
        os.write(self.host, REPORT)
        return self.transport.receive(30)


@pytest.fixture
def bus(tmp_path, monkeypatch):
    bus = Bus(tmp_path, monkeypatch)
    yield bus
    bus.transport.close()
    os.close(bus.host)
    os.close(bus.far_end)


def test_it_waits_for_a_host_and_announces_it_without_any_report(bus):
    assert bus.transport.receive(0) is None
    assert bus.transport.receive(0.1) is None
    assert not bus.configurations
    with pytest.raises(Disconnected):
        bus.transport.send([REPORT])

    bus.plug()
    assert bus.transport.receive(0.2) is None
    assert bus.configurations


def test_reports_go_both_ways(bus):
    bus.plug()
    assert bus.deliver() == REPORT
    bus.transport.send([REPORT[::-1]])
    assert os.read(bus.host, 64) == REPORT[::-1]


def test_a_short_report_is_ignored(bus):
    bus.plug()
    os.write(bus.host, REPORT[:10])
    assert bus.transport.receive(30) is None
    assert bus.deliver() == REPORT


def test_a_host_that_goes_is_reported_once_even_if_reads_do_not_fail(bus):
    bus.plug()
    bus.deliver()
    bus.announce("not attached")
    with pytest.raises(Disconnected):
        bus.transport.receive(0)
    assert bus.transport.receive(0.1) is None
    bus.plug()
    assert bus.deliver() == REPORT


@pytest.mark.parametrize(
    "step", [lambda gadget: gadget.receive(0), lambda gadget: gadget.send([REPORT])]
)
def test_a_reset_ends_the_session_even_if_the_host_is_back_already(bus, step):
    bus.plug()
    bus.deliver()
    bus.announce("configured")
    with pytest.raises(Disconnected):
        step(bus.transport)
    assert not select.select([bus.host], [], [], 0)[0]
    assert bus.deliver() == REPORT


def test_a_report_is_left_unread_during_a_suspend_and_causes_no_spinning(bus):
    bus.plug()
    bus.deliver()
    bus.suspended.write_text("1\n")
    os.write(bus.host, REPORT)
    assert bus.transport.receive(30) is None
    assert not bus.transport.wait().readable and 0 < bus.transport.wait().seconds < 0.1
    bus.suspended.write_text("0\n")
    assert bus.transport.receive(30) == REPORT
    assert bus.transport.wait().readable


def test_a_reset_is_heard_in_the_pause_before_the_device_is_opened_again(bus, monkeypatch):
    monkeypatch.setattr(gadget, "_SHORTEST_PAUSE", 60)
    bus.announce("configured")  # with no device to open
    assert bus.transport.receive(0) is None
    assert bus.transport.wait().changed and bus.transport.wait().seconds <= 60

    bus.resets_in_a_pause = True
    assert bus.transport.receive(0.5) is None
    assert bus.transport.wait().seconds == math.inf


def test_a_reset_is_heard_while_a_report_waits_for_a_resume(bus):
    bus.plug()
    bus.deliver()
    bus.suspended.write_text("1\n")
    bus.resets_in_a_pause = True
    with pytest.raises(Disconnected):
        bus.deliver()


def test_a_reset_is_heard_while_a_reply_waits_for_a_resume(bus, monkeypatch):
    def refuse(file, report):
        attempts.append(report)
        raise BlockingIOError

    bus.plug()
    bus.deliver()
    attempts, bus.resets_in_a_pause = [], True
    with monkeypatch.context() as patch, pytest.raises(Disconnected):
        patch.setattr(gadget.os, "write", refuse)
        bus.transport.send([REPORT])
    assert attempts == [REPORT]


def test_a_key_that_has_lost_every_buffer_stops_once_the_host_is_awake(bus, monkeypatch):
    def refuse(file, size):
        raise BlockingIOError

    def lose(count):
        with monkeypatch.context() as patch:
            patch.setattr(gadget.os, "read", refuse)
            for _ in range(count):
                assert bus.deliver() is None
                bus.transport.wait()

    bus.plug()
    lose(3)
    bus.announce("configured")  # which gives it new ones
    bus.transport.receive(0)
    lose(3)
    with pytest.raises(QeyError, match="all its buffers"):
        lose(1)
    bus.suspended.write_text("1\n")
    bus.transport.wait()


def test_a_stale_state_with_failing_reads_causes_no_spinning(bus, monkeypatch):
    bus.plug()
    bus.deliver()
    os.write(bus.host, REPORT)
    reads = []

    def shut_down(file, size):
        reads.append(file)
        raise BrokenPipeError

    with monkeypatch.context() as patch:
        patch.setattr(gadget.os, "read", shut_down)
        with pytest.raises(Disconnected):
            bus.transport.receive(30)
        end = time.monotonic() + 0.5
        while time.monotonic() < end:
            assert bus.transport.receive(0.1) is None
    assert len(reads) < 10
    assert bus.transport.receive(30) == REPORT


def test_a_host_that_stops_reading_ends_the_reply(bus):
    bus.plug()
    bus.deliver()
    with pytest.raises(Disconnected):
        bus.transport.send([REPORT] * 100_000)
    assert bus.deliver() == REPORT


def test_a_suspended_controller_that_polls_as_writable_causes_no_spinning(bus, monkeypatch):
    bus.plug()
    bus.deliver()
    attempts = []

    def refuse(file, report):
        attempts.append(select.select([], [file], [], 0)[1] == [file])
        raise BlockingIOError

    with monkeypatch.context() as patch, pytest.raises(Disconnected):
        patch.setattr(gadget.os, "write", refuse)
        bus.transport.send([REPORT])
    assert all(attempts) and len(attempts) < 50


def test_a_computer_with_no_controller_is_told_what_to_use(tmp_path):
    with pytest.raises(QeyError, match="--transport udp"):
        GadgetTransport(Path("hidg0"), lambda: None, tmp_path)


def test_a_missing_uhid_names_its_module(tmp_path):
    with pytest.raises(QeyError, match="modprobe uhid"):
        UhidTransport(1, 1, tmp_path / "uhid")
