"""One key through three real boots. Each test goes on from where the one before left it.

An install is slow under emulation, so the one upgrade also moves the device key from a file to
the OTP drop-in.
"""

import os
import re
import socket
import tomllib
from pathlib import Path

import pytest
from fido2.ctap2 import ClientPin, Ctap2
from fido2.webauthn import AttestedCredentialData

from qey.host.client.person import Person
from qey.host.client.session import Session
from qey.shared.recovery_code import BackupRecipient, RecoveryCode
from tests.usb import key
from tests.usb.relying_party import ML_DSA_44, Site
from tests.usb.system import kernel_release, run, unit_property

CREDENTIAL = Path("/root/credential")
BOOT_CONFIG = Path("/boot/firmware/config.txt")
MAINTENANCE_REQUEST = Path("/boot/firmware/qey-maintenance.txt")
DEVICE_KEY = Path("/etc/device-key")
RECOVERY = Path("/etc/qey/recovery")
NO_RADIOS = Path("/etc/modprobe.d/qey-lockdown.conf")
PIN = "correct horse battery"
INSTALL_TIME = 1100
UNDER_SUDO = os.environ | {"SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"}
SLOW_FSCK = """#!/bin/sh
rm "$0"
timeout 400 sh -c 'until [ -e /run/qey-first-ready ]; do sleep 1; done' &&
    touch /run/ready-before-fsck
exec /usr/sbin/fsck.vfat "$@"
"""


@pytest.mark.boot(1)
def test_a_key_that_was_empty_at_its_boot_has_its_network(finger):
    DEVICE_KEY.write_bytes(os.urandom(32))
    key.erase(touch_timeout=29, protect="pin", device_key=str(DEVICE_KEY))
    with key.connect() as device:
        ClientPin(Ctap2(device)).set_pin(PIN)
        CREDENTIAL.write_bytes(Site(ML_DSA_44).register(device, PIN))
    assert ssh_answers() and not NO_RADIOS.exists()
    MAINTENANCE_REQUEST.touch()
    move_the_boot_files_to_a_partition_with_a_slow_check()
    os.sync()


@pytest.mark.boot(2)
def test_the_key_did_not_wait_for_the_boot_partitions_check():
    assert run("findmnt", "--noheadings", "--output=FSTYPE", "/boot/firmware").stdout == "vfat\n"
    assert Path("/run/ready-before-fsck").exists()


@pytest.mark.boot(2)
def test_a_maintenance_boot_has_ssh_and_no_key():
    assert ssh_answers()
    assert not MAINTENANCE_REQUEST.exists()
    run("systemctl", "start", "qey")
    assert unit_property("ActiveState") == "inactive"
    assert not key.USB_DEVICE.exists()


@pytest.mark.boot(2)
def test_an_upgrade_replaces_the_release_and_keeps_keys_and_settings():
    old = Path("/opt/qey/current").resolve()
    kept = {path: path.read_bytes() for path in (BOOT_CONFIG, *key.STATE.iterdir())}
    with open("qey/__init__.py", "a") as source:
        source.write('__version__ = "99.0"\n')
    burn_otp(DEVICE_KEY.read_bytes().hex())
    DEVICE_KEY.unlink()

    with kernel_release("6.12.47+rpt-rpi-v8"):
        options = "ARGS=--protect pin --device-key otp --recovery"
        installer = run("make", "install", options, timeout=INSTALL_TIME, env=UNDER_SUDO)

    assert "can deadlock" in installer.stderr and "apt full-upgrade" in installer.stderr
    assert "maintenance boot" in installer.stdout
    assert run("qey", "--version").stdout == "qey 99.0\n"
    (only_release,) = Path("/opt/qey/releases").iterdir()
    assert only_release != old
    assert {path: path.read_bytes() for path in kept} == kept
    assert tomllib.loads(key.SETTINGS.read_text()) == {
        "touch_timeout": 29,
        "protect": "pin",
        "device_key": "/run/qey-device-key/key",
        "recovery": str(RECOVERY),
    }
    (code,) = re.findall(r"(?:\w{5} ){7}\w{5}", installer.stdout)
    assert BackupRecipient.read(RECOVERY).belongs_to(RecoveryCode.parse(code))


@pytest.mark.boot(2)
def test_only_the_key_can_read_the_recovery_file_and_it_cannot_change_it():
    def may(user, access):
        return (
            run("runuser", "-u", user, "--", "test", access, RECOVERY, check=False).returncode == 0
        )

    assert may("qey", "-r")
    assert not may("qey", "-w")
    assert not may("nobody", "-r")


@pytest.mark.boot(3)
def test_the_next_boot_has_locked_down_by_itself_and_signs_in_with_the_old_credential(finger):
    assert not ssh_answers() and NO_RADIOS.exists()
    credential = AttestedCredentialData(CREDENTIAL.read_bytes())
    with key.connect() as device:
        assert Site().sign_in(device, credential, PIN) == credential
        with Session(None, Person(), device=device) as session:
            assert session.status().has_recovery
    assert 'protect = "pin", a device key' in run("qey", "doctor", check=False).stdout


@pytest.mark.boot(3)
def test_a_key_that_cannot_read_its_slot_comes_up_to_say_so():
    burn_otp("0" * 64)
    key.stop()
    run("systemctl", "stop", "qey-device-key")
    key.start()
    doctor = run("qey", "doctor", "--usb", check=False)
    assert re.search("FAIL .* signs nothing.* device key", doctor.stdout), doctor


@pytest.mark.boot(3)
def test_the_lockdown_can_be_undone():
    run("qey-lockdown", "off")
    run("systemctl", "daemon-reload")
    run("systemctl", "start", "ssh")
    assert ssh_answers()
    assert not NO_RADIOS.exists()
    run("qey-lockdown", "on")
    run("systemctl", "daemon-reload")
    run("systemctl", "restart", "ssh")
    assert ssh_answers() and NO_RADIOS.exists()  # until the next boot


@pytest.mark.boot(3)
def test_uninstalling_keeps_the_keys_and_undoes_the_rest():
    store = {path: path.read_bytes() for path in key.STATE.iterdir()}
    run("make", "uninstall")
    assert {path: path.read_bytes() for path in store} == store
    assert not key.USB_DEVICE.exists()
    assert BOOT_CONFIG.read_text() == Path("tests/usb/machine/config.txt").read_text()
    assert unit_property("LoadState", "apt-daily.timer") == "loaded"
    left = run("find", "/boot", "/etc", "/opt", "/usr/local", "-name", "*qey*").stdout.split()
    assert set(left) == {"/etc/qey", str(key.SETTINGS), "/etc/qey-test-machine"}


def move_the_boot_files_to_a_partition_with_a_slow_check():
    """Mounted as on Raspberry Pi OS. At the next boot only, fsck waits for the key to be ready."""
    run("mkfs.vfat", "/dev/vdb")
    run("sh", "-ec", "mount /dev/vdb /mnt; cp -r /boot/firmware/* /mnt; umount /mnt")
    with open("/etc/fstab", "a") as fstab:
        fstab.write("/dev/vdb /boot/firmware vfat defaults 0 2\n")
    Path("/usr/local/sbin/fsck.vfat").write_text(SLOW_FSCK)
    Path("/usr/local/sbin/fsck.vfat").chmod(0o755)


def burn_otp(digits):
    """Stand in for Raspberry Pi's tool, which on a Zero 2 W prints a warning and then the slot."""
    tool = Path("/usr/local/bin/rpi-otp-private-key")
    tool.write_text(f"#!/bin/sh\n[ $# = 0 ] && echo WARNING && echo {digits}\n")
    tool.chmod(0o755)


def ssh_answers():
    try:
        with socket.create_connection(("127.0.0.1", 22)) as connection:
            return connection.recv(4) == b"SSH-"
    except ConnectionRefusedError:
        return False
