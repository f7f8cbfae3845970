"""The emulated key as a HID device of the computer that runs it."""

import os
import subprocess
from pathlib import Path

import pytest
from fido2.hid import CTAPHID, open_device

from tests.usb.relying_party import ML_DSA_65, Site
from tests.usb.system import wait_for
from tests.usb.wire import Wire


@pytest.fixture(scope="module")
def hidraw(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    command = ["qey", "run", "--transport", "uhid", "--presence", "auto", "--state", state]
    with subprocess.Popen(command) as emulator:
        try:
            node = wait_for(lambda: next(Path("/sys/class/misc/uhid").glob("*/hidraw/*"), None))
            wait_for(Path("/dev", node.name).exists)
            yield f"/dev/{node.name}"
        finally:
            emulator.terminate()


def test_the_largest_reply_comes_whole(hidraw):
    message = os.urandom(7609)
    with Wire(hidraw) as wire:
        wire.send(CTAPHID.PING, message, pause=0.005)  # Nothing holds back a client of uhid.
        assert wire.receive() == (CTAPHID.PING, message)


def test_python_fido2_registers_and_signs_in(hidraw):
    site = Site(ML_DSA_65)
    with open_device(hidraw) as device:
        credential = site.register(device)
        assert site.sign_in(device, credential) == credential
