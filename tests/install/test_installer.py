"""The parts of the installer that change nothing on the computer that runs them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from qey import config
from qey.storage.store import Store

CHECKOUT = Path(__file__).resolve().parents[2]
INSTALL = CHECKOUT / "install"

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="the installer needs Linux")


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def test_the_shipped_settings_show_the_defaults(tmp_path):
    uncommented = re.sub(r"(?m)^#(?=\w)", "", (INSTALL / "qey.toml").read_text())
    without_defaults = r"(?m)^(protect|device_key|recovery|usb_interval) .*"
    (tmp_path / "qey.toml").write_text(re.sub(without_defaults, "", uncommented))
    assert "\nled_pin = " in uncommented
    assert config.load(tmp_path / "qey.toml") == config.load(INSTALL / "qey.toml") == config.load()


@needs_linux
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--protect", "strong"], "--protect must be file, pin or tpm."),
        (["--protect="], "--protect must be file, pin or tpm."),
        (["--device-key"], "--device-key must be otp."),
        (["--recovery", "old"], "old is not an option;"),
        (["--fast"], "--fast is not an option;"),
    ],
)
def test_a_bad_option_is_one_sentence(arguments, message):
    refusal = run(INSTALL / "install", *arguments)
    assert refusal.returncode == 1
    assert refusal.stderr.startswith(message) and refusal.stderr.count("\n") == 1


OURS = (CHECKOUT / "gadget/config.txt").read_text()


@needs_linux
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"[cm5]\ndtoverlay=dwc2\n{OURS}", "[cm5]\ndtoverlay=dwc2\n"),
        (f"[cm5]\n{OURS}dtparam=spi=on\n", "[cm5]\n[all]\ndtparam=spi=on\n"),
        (OURS.replace("# Qey ends.", "dtparam=spi=on"), "[all]\ndtparam=spi=on\n"),
        (f"a=1\n{OURS}".replace("\n", "\r\n"), "a=1\n"),
        ("a=1\n" + OURS.replace("# Qey ends", "dtoverlay=tpm-slb9670\n# Qey ends"), "a=1\n"),
        (f"dtparam=i2c_arm=on\n{OURS}", "dtparam=i2c_arm=on\n"),
    ],
    ids=["as installed", "added to", "end mark deleted", "CRLF", "with a TPM", "the owner's I2C"],
)
def test_only_qeys_own_lines_leave_the_boot_configuration(tmp_path, before, after):
    (tmp_path / "config.txt").write_bytes(before.encode())
    script = '. "$0"; boot_config=config.txt; boot_config_without_qey'
    assert run("bash", "-c", script, INSTALL / "common.sh", cwd=tmp_path).stdout == after


def test_turning_usb_networking_off_spares_qeys_overlay():
    """'rpi-usb-gadget off' deletes each line that is exactly this one."""
    (line,) = (line for line in OURS.splitlines() if line.startswith("dtoverlay=dwc2"))
    assert line.startswith("dtoverlay=dwc2,dr_mode=peripheral,")


# What the real tool prints first on a Zero 2 W.
WARN = "echo 'WARNING: Secure-boot is only supported on Pi4 and newer models' &&"


def read_otp_key(directory, tool, argument="key", mailbox="false"):
    for name, script in {
        "rpi-otp-private-key": f"[ $# = 0 ] && {tool}",
        "vcmailbox": mailbox,
    }.items():
        (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)
    environment = {"PATH": f"{directory}:{os.environ['PATH']}"}
    return run(INSTALL / "read-otp-key", argument, env=environment, cwd=directory)


@needs_linux
@pytest.mark.parametrize("first", ["", WARN], ids=["Pi 4", "Zero 2 W"])
def test_the_otp_key_becomes_32_private_bytes(tmp_path, first):
    key = bytes(range(0, 256, 8))
    done = read_otp_key(tmp_path, f"{first} echo {key.hex()}")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (tmp_path / "key").read_bytes() == key
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0


@needs_linux
@pytest.mark.parametrize(
    ("tool", "message"),
    [
        (f"echo {'0' * 64}", "slot is blank"),
        (f"{WARN} echo {'0' * 64}", "slot is blank"),
        (f"echo {'1' * 62}", "32 bytes"),
        (f"echo {'x' * 64}", "32 bytes"),
        ("false", "apt install rpi-eeprom"),
    ],
)
def test_a_blank_or_unreadable_otp_slot_is_refused(tmp_path, tool, message):
    refusal = read_otp_key(tmp_path, tool)
    assert refusal.returncode == 1
    assert message in refusal.stderr
    assert not (tmp_path / "key").exists()


@needs_linux
@pytest.mark.parametrize(
    ("digit", "tag_code", "status", "message"),
    [
        ("0", "0x80000028", 0, "can be read, and is blank"),
        ("0", "0x00000028", 1, "do not program it"),
        ("7", "0x80000028", 0, "holds a key"),
    ],
    ids=["blank", "ignored by the firmware", "programmed"],
)
def test_a_read_is_proved_without_showing_the_key(tmp_path, digit, tag_code, status, message):
    mailbox = f"echo 0x00000040 0x80000000 0x00030081 0x00000028 {tag_code} 0x00000000"
    done = read_otp_key(tmp_path, f"{WARN} echo {digit * 64}", "--check", mailbox)
    assert done.returncode == status
    assert message in done.stdout + done.stderr
    assert digit * 8 not in done.stdout + done.stderr
    assert not (tmp_path / "--check").exists()


def preflight(state, *options):
    return run(sys.executable, INSTALL / "preflight.py", "--state", state, *options)


def test_a_protection_can_be_chosen_only_while_the_key_is_empty(tmp_path):
    state, key = tmp_path / "state", tmp_path / "key"
    key.write_bytes(os.urandom(32))
    with Store.open(state) as store:
        assert preflight(state, "--protect", "pin", "--device-key", key).returncode == 0
        store.credentials.vault_to_write()
        assert preflight(state, "--protect", "file").returncode == 0
        assert "qey protect pin" in preflight(state, "--protect", "pin").stderr
        assert "qey protect tpm" in preflight(state, "--protect", "tpm").stdout
        assert "in use with no device key" in preflight(state, "--device-key", key).stderr


def test_an_upgrade_that_cannot_read_the_settings_is_refused(tmp_path):
    (tmp_path / "qey.toml").write_text("colour = 1\n")
    refusal = preflight(tmp_path, "--config", tmp_path / "qey.toml")
    assert refusal.returncode == 1
    assert "Nothing was installed." in refusal.stderr and "'colour'" in refusal.stderr


def test_the_shell_scripts_pass_shellcheck():
    folders = (".ci", "gadget", "image", "install", "tests")
    files = [path for name in folders for path in (CHECKOUT / name).rglob("*") if path.is_file()]
    scripts = [path for path in files if re.match(rb"#!.*sh\n|# shellcheck", path.read_bytes())]
    assert len(scripts) > 20
    report = run("shellcheck", "--external-sources", *scripts, cwd=CHECKOUT)
    assert report.returncode == 0, report.stdout
