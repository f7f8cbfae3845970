"""``qey backup``, ``restore`` and ``doctor`` over hidraw, with the installed key."""

import contextlib
import os
import re
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fido2.ctap2 import LargeBlobs
from fido2.hid import CTAPHID

from qey import __version__
from tests.support.computer import Computer, output, require_programs
from tests.support.rig import ERR, PERMISSION, PIN, RP, Rig, fails, verify
from tests.usb import key, pins
from tests.usb.relying_party import ES256, ML_DSA_44
from tests.usb.system import run
from tests.usb.wire import Wire

NEW_PIN = "a new and long PIN"
SALT = b"s" * 32


@pytest.fixture
def computer():
    require_programs()
    Path("/var/empty").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home, Computer(Path(home)) as computer:
        yield computer


def test_everything_outlives_the_card_and_the_pin(code, computer):
    with pins.touching():
        with connected() as rig:
            rig.pin.set_pin(PIN)
            made = [rig.passkey(alg=ES256), rig.passkey(alg=ML_DSA_44), rig.register(uv=True)]
            secrets = [rig.hmac_secret(each, SALT, uv=True) for each in made]
            token = rig.token(PERMISSION.LARGE_BLOB_WRITE)
            LargeBlobs(rig.ctap, rig.protocol, token).put_blob(SALT, blob := os.urandom(3000))
        computer.new("ssh", "work", pin=PIN)
        classical = [
            "ssh-keygen",
            "-t",
            "ed25519-sk",
            "-O",
            "verify-required",
            "-N",
            "",
            "-f",
            "id",
        ]
        output(computer.run(*classical, typed=f"{PIN}\n"))

        assert "2 passkeys and 1 SSH key" in output(
            computer.run("qey", "backup", "backup", "--usb", typed=PIN)
        )
        with connected() as rig:
            counting = rig.register_u2f()
            count = rig.sign_in(counting).auth_data.counter

    key.erase(recovery="recovery", protect="pin")
    with pins.touching(hold=7):
        restored = computer.run("qey", "restore", "backup", "--usb", typed=f"{code}\n{NEW_PIN}\n")
    assert "2 passkeys and 1 SSH key" in output(restored)
    key.power_cycle()

    with pins.touching():
        with connected() as rig:
            for each, secret in zip(made, secrets, strict=True):
                token = rig.token(PERMISSION.GET_ASSERTION, RP, NEW_PIN)
                request, decrypt = rig.salts(SALT)
                signed = rig.sign_in(each, token=token, extensions={"hmac-secret": request})
                verify(each, signed)
                assert decrypt(signed.auth_data.extensions["hmac-secret"]) == secret
            assert rig.sign_in(counting).auth_data.counter > count
            assert LargeBlobs(rig.ctap).get_blob(SALT) == blob

        sign = ["ssh-keygen", "-Y", "sign", "-n", "file", "-f", "id", "letter"]
        output(computer.run(*sign, typed=f"{NEW_PIN}\n"))
        computer.write("signers", f"owner {computer.read('id.pub')}")
        check = ["ssh-keygen", "-Y", "verify", "-n", "file", "-I", "owner", "-f", "signers"]
        output(computer.run(*check, "-s", "letter.sig", typed=computer.read("letter")))

        computer.write("pin", NEW_PIN)
        computer.start_agent()
        assert output(computer.log_in("work")) == "welcome\n"


def test_a_backup_and_a_restore_finish_while_another_program_polls_the_key(code, tmp_path):
    with pins.touching():
        with connected() as rig:
            made = [rig.passkey() for _ in range(6)]  # so that there are several fragments
        with polled():
            assert "6 passkeys" in run("qey", "backup", tmp_path / "backup", "--usb").stdout
    key.erase(recovery="recovery")
    with pins.touching(hold=7), polled():
        run("qey", "restore", tmp_path / "backup", "--usb", "--no-pin", input=str(code))
    with pins.touching(), connected() as rig:
        verify(made[0], rig.sign_in(made[0]))


def test_a_damaged_store_is_named_signs_nothing_and_is_rescued(code, finger, tmp_path):
    with connected() as rig:
        passkey = rig.passkey(rp="private.example", user={"id": b"1", "name": "alice"})
    healthy = run("qey", "doctor", "--usb").stdout
    for told in f"Qey {__version__}", os.uname().release, "ready ", "1 passkey", "ms a report":
        assert told in healthy
    assert "private.example" not in healthy and "alice" not in healthy

    with key.powered_off(), (key.STATE / "passkeys.db").open("r+b") as database:
        database.write(bytes(4096))
        database.flush()
        card = read_card()
    assert_out_of_order("passkeys.db", passkey)
    assert "1 passkey" in run("qey", "backup", tmp_path / "backup", "--usb").stdout
    listing = run("qey", "restore", tmp_path / "backup", "--dry-run", input=str(code)).stdout
    assert "private.example" in listing
    assert read_card() == card


def test_bad_settings_are_named_under_the_default_identity(plugged_in, finger):
    with connected() as rig:
        passkey = rig.passkey(rp="private.example")
    with key.powered_off():
        key.SETTINGS.write_text("usb_product_id = 2\ncolour = 1\n")
        card = read_card()
    assert (key.USB_DEVICE / "idProduct").read_text().strip() == "0001"
    assert_out_of_order("'colour' is not a setting", passkey)
    assert read_card() == card


@contextlib.contextmanager
def connected():
    rig = Rig()
    with key.connect() as device:
        rig.attach(device)
        yield rig


@contextlib.contextmanager
def polled():
    """Another program asks for getInfo, 50 ms after each answer. It reads no reply to its end."""
    done = threading.Event()

    def poll(wire):
        asked = 0
        while not done.wait(0.05):
            wire.send(CTAPHID.CBOR, b"\x04")
            wire.await_answer()
            asked += 1
        return asked

    with Wire() as wire, ThreadPoolExecutor() as pool:
        polling = pool.submit(poll, wire)
        try:
            yield
        finally:
            done.set()
        assert polling.result() > 1


def assert_out_of_order(cause, passkey):
    doctor = run("qey", "doctor", "--usb", check=False)
    assert doctor.returncode == 1
    assert re.search(f"FAIL .* signs nothing.*{cause}", doctor.stdout), doctor
    with connected() as rig, fails(ERR.OTHER):
        rig.sign_in(passkey, rp="private.example")


def read_card():
    return {path.name: path.read_bytes() for path in key.STATE.iterdir()}
