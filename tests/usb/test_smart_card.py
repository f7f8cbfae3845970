"""The smart card on USB, under the service's own sandbox: by libccid, and by gpg's own driver."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fido2.ctap2 import ClientPin, Ctap2

from tests.support.desk import PIN, WithGpg
from tests.support.rig import Rig, verify
from tests.usb import key, pins
from tests.usb.system import run, wait_for

SECRET = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
YKMAN = ["ykman", "--reader", "Qey", "oath", "accounts", "code", "--single"]


def interfaces():
    return sorted(each.read_text().strip() for each in key.USB_DEVICE.glob("*/bInterfaceClass"))


def serial_number():
    return (key.USB_DEVICE / "serial").read_text().strip()


@contextlib.contextmanager
def fido():
    with key.connect() as device:
        rig = Rig()
        rig.attach(device)
        yield rig


@pytest.fixture(scope="module", autouse=True)
def smart_card():
    key.erase()
    with pins.touching():
        assert "plug it in again" in run("qey", "smartcard", "on").stderr
    assert interfaces() == ["03"]
    key.power_cycle()
    assert (interfaces(), serial_number()) == (["03", "0b"], "0-card")
    yield
    key.erase()
    assert (interfaces(), serial_number()) == (["03"], "0")


def test_ykman_reads_a_code_while_a_fido_client_signs_in():
    assert "smartcard driver" in run("qey", "doctor", "--usb", check=False).stdout
    run("qey", "smartcard", "driver")
    assert "smartcard driver" not in run("qey", "doctor", "--usb", check=False).stdout
    with pins.touching():
        run("qey", "otp", "add", "--hotp", "--allow-weaker", "Bank", input=f"{SECRET}\n")
        with fido() as rig:
            made = rig.register()
    with fido() as rig, ThreadPoolExecutor() as pool:
        ykman = subprocess.Popen([*YKMAN, "Bank"], stdout=subprocess.PIPE, text=True)
        wait_for(lambda: not pins.led_is_lit() or ykman.poll() is not None)
        signing = pool.submit(rig.sign_in, made)
        time.sleep(8)  # longer than libccid waits for a card that does not ask for time
        with pins.touching():
            verify(made, signing.result())
            assert ykman.communicate()[0] == "755224\n"
        signing = pool.submit(rig.sign_in, made)
        pins.await_blinks()
        reading = pool.submit(run, *YKMAN, "Bank")
        time.sleep(15)
        with pins.touching():
            verify(made, signing.result())
            assert reading.result().stdout == "287082\n"


@pytest.fixture(scope="module")
def computer():
    """gpg, by its own driver, with keys on the card."""
    run("systemctl", "stop", "pcscd.socket", "pcscd.service")
    with key.connect() as device, pins.touching():
        ClientPin(Ctap2(device)).set_pin(PIN)
    with tempfile.TemporaryDirectory() as home, WithGpg(Path(home)) as computer:
        computer.set_up_gpg(scdaemon="")
        computer.callback(computer.run, "gpgconf", "--kill", "all")
        with pins.touching():
            computer.generate_on_card()
        yield computer


def sign(computer):
    with pins.touching():
        computer.sign_with_gpg()


def ask_scdaemon(computer, command):
    return computer.run("gpg-connect-agent", f"SCD {command}", "/bye").stdout


def lock():
    run("qey", "lock")
    time.sleep(4)  # The card is out for two seconds.


def require_one_pin_after_a_lock(computer):
    asked = computer.read("asked").count("\n")
    lock()
    sign(computer)
    assert computer.read("asked").count("\n") == asked + 1


def test_gpg_works_by_its_own_driver_on_either_side_of_a_replug(computer):
    key.power_cycle()
    with pins.touching():
        computer.use_gpg_keys()


def test_gpgs_own_driver_hears_the_card_leave_at_a_lock(computer):
    sign(computer)
    require_one_pin_after_a_lock(computer)


def test_gpg_does_not_hear_of_a_lock_that_came_before_it_started(computer):
    sign(computer)
    scdaemon = ask_scdaemon(computer, "GETINFO pid").split()[1]
    os.kill(int(scdaemon), signal.SIGKILL)  # which leaves the card powered, and nobody listening
    lock()
    assert "SERIALNO" in ask_scdaemon(computer, "SERIALNO")
    time.sleep(2)  # in which it collects what has waited at the interrupt endpoint
    assert "SERIALNO" in ask_scdaemon(computer, "GETINFO card_list")


def test_libccid_hears_the_card_leave_at_a_lock_and_come_back(computer):
    computer.run("gpgconf", "--kill", "all")
    computer.write(".gnupg/scdaemon.conf", "disable-ccid\n")
    run("qey", "smartcard", "driver")
    run("systemctl", "start", "pcscd.socket")
    sign(computer)
    require_one_pin_after_a_lock(computer)


def test_a_smart_card_that_cannot_start_leaves_a_fido_key():
    with key.powered_off():
        run("umount", "/run/qey-ccid")
        Path("/run/qey-ccid").rmdir()
        Path("/run/qey-ccid").touch()
    try:
        assert interfaces() == ["03"]
        assert "smart card has not started" in run("qey", "doctor", "--usb", check=False).stdout
        with fido() as rig, pins.touching():
            made = rig.register()
            verify(made, rig.sign_in(made))
    finally:
        Path("/run/qey-ccid").unlink()
