"""The manager's page in Chromium, with the key on hidraw."""

import pytest

from tests.support.manager import AtPage, manager
from tests.usb import chromium, key, pins
from tests.usb.system import run

PIN = "correct horse battery"


@pytest.mark.usefixtures("plugged_in")
def test_a_key_is_set_up_and_gives_a_code_and_is_free_between_requests():
    key.erase()
    with manager() as server, chromium.browser("about:blank") as page:
        owner = AtPage(page, server.address)
        owner.click("Set up the key", "Go on").new_pin(PIN).take_down_code()
        owner.sees("Hold the key's button for 5 seconds")
        with pins.touching(hold=7):
            owner.done("The key is set up")
        with pins.touching():
            link = "otpauth://hotp/Bank?secret=GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
            owner.click("Codes", "Add an account").enter("Link or secret", link)
            assert "A new backup is in" in owner.done("Added 1")
            owner.click("Get a code").sees("755224")
            assert run("qey", "otp", "code", "Bank").stdout == "287082\n"
        key.unplug()
        owner.sees("No Qey was found")
        key.plug()
        owner.sees("Bank")
    key.erase()
