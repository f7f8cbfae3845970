"""The shipped units: the sandbox, the order of boot, what a restart keeps, and the doctor."""

import os
import pwd
import re
import shutil
import time
from pathlib import Path

import pytest
from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2

from tests.usb import key, pins
from tests.usb.relying_party import ML_DSA_44, Site
from tests.usb.system import run, unit_property, wait_for

pytestmark = pytest.mark.usefixtures("plugged_in")

LIBOQS = Path("/results/liboqs.so")
PIN = "correct horse battery"
RESET_WINDOW = 10


def test_systemd_rates_the_sandbox_2_or_lower():
    report = run("systemd-analyze", "security", "qey.service").stdout
    assert float(re.search(r"exposure level for qey.service: (\S+)", report)[1]) <= 2.0


def test_the_key_is_unprivileged_offline_and_locked_in_memory():
    process = Path("/proc", unit_property("MainPID"))
    status = dict(line.split(":\t") for line in (process / "status").read_text().splitlines())
    assert set(status["Uid"].split()) == {str(pwd.getpwnam("qey").pw_uid)}
    assert int(status["CapBnd"], 16) == 0
    assert int(status["VmLck"].split()[0]) > 0
    assert os.readlink(process / "ns/net") != os.readlink("/proc/1/ns/net")


@pytest.mark.skipif(not LIBOQS.exists(), reason="liboqs has not been built; .ci/run does that.")
def test_liboqs_works_in_the_sandbox(finger, request):
    """Its seed comes through a ctypes callback, in a process that may make no memory executable."""
    site, prefix = Site(ML_DSA_44), Path("/opt/qey/liboqs")
    with key.connect() as device:
        credential = site.register(device)

    run("install", "-D", "-t", prefix / "lib", LIBOQS)
    request.addfinalizer(key.restart)
    request.addfinalizer(lambda: shutil.rmtree(prefix))
    key.restart()
    assert str(prefix) in Path("/proc", unit_property("MainPID"), "maps").read_text()
    with key.connect() as device:
        assert site.sign_in(device, credential) == credential


def test_the_key_waits_for_no_later_stage_of_boot():
    later = {"sysinit.target", "basic.target", "network.target", "network-online.target"}
    assert not later & set(unit_property("After").split())


def test_a_restart_does_not_reopen_the_reset_window(finger):
    time.sleep(RESET_WINDOW)
    key.restart()
    with key.connect() as device, pytest.raises(CtapError) as refusal:
        Ctap2(device).reset()
    assert refusal.value.code == CtapError.ERR.NOT_ALLOWED

    key.power_cycle()
    with key.connect() as device:
        Ctap2(device).reset()


def test_a_restart_does_not_lift_the_lock_after_three_wrong_pins():
    with key.connect() as device:
        ClientPin(Ctap2(device)).set_pin(PIN)
    assert [try_pin("wrong") for _ in range(3)][-1] == CtapError.ERR.PIN_AUTH_BLOCKED
    key.restart()
    assert try_pin(PIN) == CtapError.ERR.PIN_AUTH_BLOCKED
    key.power_cycle()
    assert try_pin(PIN) == CtapError.ERR.SUCCESS


def test_the_usb_identity_is_a_setting():
    key.erase(usb_vendor_id=0x1209, usb_product_id=0x0002, usb_serial="blue", usb_interval=1)
    identity = [(key.USB_DEVICE / name).read_text().strip() for name in ("idProduct", "serial")]
    assert identity == ["0002", "blue"]


def test_the_controllers_role_is_set_while_the_bus_is_suspended():
    """dummy_hcd has no role switch, so files stand in for sysfs. The image's tests have dwc2's."""
    unit, classes = "qey-ignore-suspend.service", Path("/run/classes")
    assert unit_property("ActiveState", unit) == "inactive"
    role = classes / "usb_role/dwc2-role-switch/role"
    suspended = classes / "udc/dwc2/device/gadget.0/suspended"
    drop_in = Path(f"/run/systemd/system/{unit}.d/test.conf")
    files = {
        role: "",
        suspended: "0\n",
        drop_in: f"[Unit]\nConditionPathExistsGlob=\n[Service]\nBindPaths={classes}:/sys/class\n",
    }
    for file, text in files.items():
        file.parent.mkdir(parents=True)
        file.write_text(text)
    try:
        run("systemctl", "daemon-reload")
        key.restart()
        assert (unit_property("ActiveState", unit), role.read_text()) == ("active", "")
        suspended.write_text("1\n")
        wait_for(lambda: role.read_text() == "device\n")
    finally:
        drop_in.unlink()
        run("systemctl", "daemon-reload")
        key.restart()
    assert unit_property("ActiveState", unit) == "inactive"


def test_the_doctor_finds_nothing_wrong_but_the_board(finger):
    doctor = run("qey", "doctor", "--test-button", check=False)
    verdicts = {line.split()[1]: line.split()[0] for line in doctor.stdout.splitlines()}
    parts = (
        "kernel",
        "overlay",
        "controller",
        "swap",
        "service",
        "gadget",
        "GPIO",
        "store",
        "engine",
    )
    assert verdicts["board"] == "FAIL", doctor
    assert [verdicts[part] for part in (*parts, "button")] == ["ok"] * 10, doctor
    assert re.search(r"first ready \d+\.\d s after", doctor.stdout)
    assert doctor.returncode == 1
    assert unit_property("ActiveState") == "active"
    pins.await_steady_light()


def try_pin(pin):
    with key.connect() as device:
        try:
            ClientPin(Ctap2(device)).get_pin_token(pin, ClientPin.PERMISSION.GET_ASSERTION, "a.org")
        except CtapError as error:
            return error.code
    return CtapError.ERR.SUCCESS
