"""The list of USB devices is replaced, so no test here can reach a real key."""

import contextlib
import dataclasses
import os
import sys
import time

import pytest

from qey.ctap.reset import WINDOW
from qey.host.client import connection, usb
from qey.host.client.emulator import Emulator
from qey.host.client.person import Person
from tests.host.support import PIN, client_pin, finished, info, qey, started

NO_KEY = "from qey.host.client import usb; usb.descriptors = list"
FORBIDDEN = """
from qey.host.client import usb
def refuse(descriptor):
    raise PermissionError
usb.descriptors, usb.connect = lambda: [1], refuse
"""
U2F_ONLY = "import fido2.hid; fido2.hid.CtapHidDevice.capabilities = 0"

PERMISSION = "administrator" if sys.platform == "win32" else "udev rule"


def test_no_key():
    refusal = qey(None, "info", prelude=NO_KEY).refusal()
    assert "plug the Qey in" in refusal or PERMISSION in refusal  # if a key may be hidden from us


@pytest.mark.parametrize("words", [["info"], ["reset", "--yes"]])
def test_a_key_out_of_reach(words):
    assert PERMISSION in qey(None, *words, prelude=FORBIDDEN).refusal()


def test_a_key_without_ctap2_and_a_stopped_emulator(new_key):
    assert "only U2F" in qey(new_key, "info", prelude=U2F_ONLY).refusal()
    new_key.unplug()
    assert "qey run --transport udp" in qey(new_key, "info").refusal()


def on_usb(*keys, foreign=()):
    """A prelude in which emulators are the USB devices. Those in ``foreign`` are not Qeys."""
    return f"""
from qey import AAGUID
from qey.host.client import connection
from qey.host.client import usb
class Foreign(connection.UdpConnection):
    def read_packet(self):
        if not getattr(self, "rest", None):
            first = super().read_packet()
            more = -(-max(int.from_bytes(first[5:7]) - 57, 0) // 59)
            self.rest = [first, *(super(Foreign, self).read_packet() for _ in range(more))]
            self.rest = [
                report.replace(AAGUID[:8], bytes(8)).replace(AAGUID[8:], bytes(8))
                for report in self.rest
            ]
        return self.rest.pop(0)
def connect(descriptor):
    port = int(descriptor.path[4:])
    return (Foreign if port in {[key.port for key in foreign]} else connection.UdpConnection)(port)
usb.descriptors = lambda: list(map(connection.udp_descriptor, {[key.port for key in keys]}))
usb.connect = connect
"""


@pytest.fixture
def other(tmp_path):
    with Emulator(tmp_path / "other", presence="never") as emulator:
        yield emulator


def test_the_qey_is_picked_from_beside_another_makers_key(key, other):
    beside = on_usb(other, key, foreign=[other])
    shown = qey(None, "info", "--json", prelude=beside)
    assert (shown.json()["pin_state"], shown.err) == ("set", "")
    assert not qey(None, "info", "--json", prelude=on_usb(other, foreign=[other])).json()["is_qey"]
    assert "No Qey" in qey(None, "info", prelude=on_usb(other, key, foreign=[other, key])).refusal()

    other.unplug()  # a key that fails does not hide the Qey
    assert qey(None, "info", "--json", prelude=beside).json()["is_qey"]


def test_a_reset_waits_for_the_qey_beside_another_makers_key(key, other):
    client_pin(other).set_pin(PIN)
    time.sleep(WINDOW)
    with started(None, "reset", "--yes", prelude=on_usb(other, key, foreign=[other])) as process:
        assert "in no backup" in process.stderr.readline()
        assert "Unplug the key" in process.stderr.readline()
        key.unplug()
        assert "Waiting for the key" in process.stderr.readline()
        key.plug_in()
        assert finished(process).output() == "The key is erased.\n"
    assert not info(key).options["clientPin"]
    assert info(other).options["clientPin"]


def test_a_touch_chooses_among_qeys(new_key, other):
    chosen = qey(None, "pin", "set", typed=[PIN], prelude=on_usb(other, new_key))
    assert chosen == (0, "The PIN is set.\n", "2 Qeys are plugged in; touch the one to use.\n")
    assert info(new_key).options["clientPin"]
    assert not info(other).options["clientPin"]
    assert "unplug all but" in qey(None, "reset", "--yes", prelude=on_usb(other, new_key)).refusal()


def test_all_qeys_are_opened_without_a_touch(new_key, other, monkeypatch, capsys):
    ports = {connection.udp_descriptor(key.port).path: key.port for key in (other, new_key)}
    monkeypatch.setattr(
        usb, "descriptors", lambda: [*map(connection.udp_descriptor, ports.values())]
    )
    monkeypatch.setattr(usb, "connect", lambda found: connection.UdpConnection(ports[found.path]))
    with connection.all_qeys(None, Person()) as qeys:
        assert [device.descriptor.path for device in qeys] == list(ports)
    assert capsys.readouterr() == ("", "")


def test_the_environment_names_the_emulator(key, other, monkeypatch):
    monkeypatch.setenv("QEY_UDP", str(key.port))
    assert connection.port_from_environment() == key.port
    assert qey(None, "info", "--json", prelude=NO_KEY).json()["pin_state"] == "set"
    assert qey(other, "info", "--json").json()["pin_state"] == "not_set"
    monkeypatch.setenv("QEY_UDP", "70000")
    refused = qey(None, "info", prelude=NO_KEY)
    assert refused.status == 2
    assert "QEY_UDP, is from 1 to 65535" in refused.err


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is a key a file.")
def test_a_silent_key_is_not_waited_for_for_ever(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "hidraw")
    monkeypatch.setattr(usb, "PATIENCE", 0.01)
    descriptor = dataclasses.replace(connection.udp_descriptor(1), path=str(tmp_path / "hidraw"))
    with contextlib.closing(usb.connect(descriptor)) as echo:
        echo.write_packet(b"report")
        assert echo.read_packet() == b"\0report"
        with pytest.raises(TimeoutError):
            echo.read_packet()
