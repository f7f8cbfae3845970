"""A key that was installed with ``--protect tpm``, in a machine with a TPM.

Each test goes on from where the one before left it.
"""

import contextlib
import re
import shutil
from pathlib import Path

import pytest
from fido2.ctap2 import ClientPin, Ctap2
from fido2.webauthn import AttestedCredentialData

from qey.shared.recovery_code import RecoveryCode
from tests.support.rig import ERR, fails
from tests.usb import CHIP, TCTI, key, pins
from tests.usb.relying_party import ML_DSA_44, Site
from tests.usb.system import drop_in, run, unit_property

BACKUP, CODE, CREDENTIAL = (Path("/root", name) for name in ("backup", "code", "credential"))
PIN, NEW_PIN = "314159", "271828"

pytestmark = pytest.mark.skipif(not CHIP.exists(), reason="name this file, to get a TPM")


@pytest.fixture(scope="module", autouse=True)
def _patient_watchdog():
    """Under emulation on a busy computer, Argon2id can take more than the unit's minute."""
    with drop_in("[Service]\nWatchdogSec=600"):
        yield


@contextlib.contextmanager
def client_pin():
    with key.connect() as device:
        yield ClientPin(Ctap2(device))


def sign_in(pin):
    credential = AttestedCredentialData(CREDENTIAL.read_bytes())
    with key.connect() as device:
        assert Site().sign_in(device, credential, pin) == credential


def test_it_is_set_up_used_and_backed_up(finger):
    code, recovery = RecoveryCode.new(), key.SETTINGS.with_name("recovery")
    CODE.write_text(str(code))
    recovery.write_bytes(code.recipient().encode())
    shutil.chown(recovery, "root", "qey")
    key.erase(protect="tpm", recovery="recovery")
    assert "/dev/tpmrm0" in unit_property("DeviceAllow")
    assert unit_property("MemoryDenyWriteExecute") == "yes"

    with client_pin() as client:
        client.set_pin(PIN)
    with key.connect() as device:
        CREDENTIAL.write_bytes(Site(ML_DSA_44).register(device, PIN))
    run("qey", "backup", BACKUP, "--usb", input=PIN)
    with client_pin() as client, fails(ERR.PIN_INVALID):
        client.get_pin_token(NEW_PIN)


def test_after_a_replug_it_is_locked_and_the_chip_has_kept_count(finger):
    key.power_cycle()
    assert re.search(r"ok +tpm +IBM .* 7 tries left", run("qey", "doctor", check=False).stdout)
    with key.connect() as device:
        assert Ctap2(device).info.options["alwaysUv"]
    sign_in(PIN)
    with client_pin() as client:
        assert client.get_pin_retries()[0] == 8


def test_once_its_chip_is_cleared_it_is_out_of_order():
    with key.powered_off():
        run("tpm2_clear", f"--tcti={TCTI}")
    doctor = run("qey", "doctor", "--usb", check=False)
    assert re.search("FAIL .* signs nothing.* TPM is not", doctor.stdout), doctor


def test_the_backup_goes_to_a_new_card_and_that_chip():
    key.erase(protect="tpm", recovery="recovery")
    with pins.touching(hold=7):
        run("qey", "restore", BACKUP, "--usb", input=f"{CODE.read_text()}\n{NEW_PIN}\n")
    with pins.touching():
        sign_in(NEW_PIN)


def test_a_reset_needs_no_pin_though_the_firmware_has_locked_the_platform(finger):
    def indices():
        return run("tpm2_getcap", "handles-nv-index", f"--tcti={TCTI}").stdout

    assert run("tpm2_clear", f"--tcti={TCTI}", "-c", "p", check=False).returncode
    assert indices()
    key.power_cycle()
    with key.connect() as device:
        Ctap2(device).reset()
    assert not indices()
