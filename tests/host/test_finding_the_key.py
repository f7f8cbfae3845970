"""python-fido2's list of USB devices is replaced, so no test here can reach a real key."""

import sys

import pytest

from tests.host.support import qey

NO_KEY = "import fido2.hid; fido2.hid.list_descriptors = list"
TWO_KEYS = "import fido2.hid; fido2.hid.list_descriptors = lambda: [1, 2]"
FORBIDDEN = """
import fido2.hid
def refuse(descriptor):
    raise PermissionError
fido2.hid.list_descriptors, fido2.hid.open_connection = lambda: [1], refuse
"""
U2F_ONLY = "import fido2.hid; fido2.hid.CtapHidDevice.capabilities = 0"

PERMISSION = "administrator" if sys.platform == "win32" else "udev rule"


def test_no_key():
    refusal = qey(None, "info", prelude=NO_KEY).refusal()
    assert "plug the Qey in" in refusal or PERMISSION in refusal  # if a key may be hidden from us


@pytest.mark.parametrize(("usb", "advice"), [(TWO_KEYS, "unplug all but"), (FORBIDDEN, PERMISSION)])
def test_a_key_out_of_reach(usb, advice):
    assert advice in qey(None, "reset", "--yes", prelude=usb).refusal()


def test_a_key_without_ctap2_and_a_stopped_emulator(new_key):
    assert "only U2F" in qey(new_key, "info", prelude=U2F_ONLY).refusal()
    new_key.unplug()
    assert "qey run --transport udp" in qey(new_key, "info").refusal()
