"""The parts of the installer that change nothing on the computer that runs them."""

import os
import re
import shutil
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
    without_defaults = r"(?m)^(protect|device_key|usb_interval) .*"
    (tmp_path / "qey.toml").write_text(re.sub(without_defaults, "", uncommented))
    assert "\nled_pin = " in uncommented
    assert config.load(tmp_path / "qey.toml") == config.load(INSTALL / "qey.toml") == config.load()


@needs_linux
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--protect", "strong"], "--protect must be file or pin."),
        (["--protect="], "--protect must be file or pin."),
        (["--device-key"], "--device-key must be otp."),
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
    ],
    ids=["as installed", "added to", "end mark deleted", "CRLF"],
)
def test_only_qeys_own_lines_leave_the_boot_configuration(tmp_path, before, after):
    (tmp_path / "config.txt").write_bytes(before.encode())
    script = '. "$0"; boot_config=config.txt; boot_config_without_qey'
    assert run("bash", "-c", script, INSTALL / "common.sh", cwd=tmp_path).stdout == after


def read_otp_key(directory, tool):
    stand_in = directory / "rpi-otp-private-key"
    stand_in.write_text(f"#!/bin/sh\n[ $# = 0 ] && {tool}\n")
    stand_in.chmod(0o755)
    environment = {"PATH": f"{directory}:{os.environ['PATH']}"}
    return run(INSTALL / "read-otp-key", directory / "key", env=environment)


@needs_linux
def test_the_otp_key_becomes_32_private_bytes(tmp_path):
    key = bytes(range(0, 256, 8))
    done = read_otp_key(tmp_path, f"echo {key.hex()}")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (tmp_path / "key").read_bytes() == key
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0


@needs_linux
@pytest.mark.parametrize(
    ("tool", "message"),
    [
        (f"echo {'0' * 64}", "slot is blank"),
        (f"echo {'1' * 62}", "32 bytes"),
        (f"echo {'x' * 64}", "32 bytes"),
        ("false", "could not read"),
    ],
)
def test_a_blank_or_unreadable_otp_slot_is_refused(tmp_path, tool, message):
    refusal = read_otp_key(tmp_path, tool)
    assert refusal.returncode == 1
    assert message in refusal.stderr
    assert not (tmp_path / "key").exists()


def preflight(state, *options):
    return run(sys.executable, INSTALL / "preflight.py", "--state", state, *options)


def test_a_protection_can_be_chosen_only_while_the_key_is_empty(tmp_path):
    state, key = tmp_path / "state", tmp_path / "key"
    key.write_bytes(os.urandom(32))
    with Store(state) as store:
        assert preflight(state, "--protect", "pin", "--device-key", key).returncode == 0
        store.ensure_vault()
        assert preflight(state, "--protect", "file").returncode == 0
        assert 'in use with protect = "file"' in preflight(state, "--protect", "pin").stderr
        assert "in use with no device key" in preflight(state, "--device-key", key).stderr


def test_an_upgrade_that_cannot_read_the_settings_is_refused(tmp_path):
    (tmp_path / "qey.toml").write_text("colour = 1\n")
    refusal = preflight(tmp_path, "--config", tmp_path / "qey.toml")
    assert refusal.returncode == 1
    assert "Nothing was installed." in refusal.stderr and "'colour'" in refusal.stderr


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_the_shell_scripts_pass_shellcheck():
    folders = (".ci", "gadget", "install", "tests/usb/image", "tests/usb/machine")
    files = [path for folder in folders for path in (CHECKOUT / folder).iterdir() if path.is_file()]
    scripts = [path for path in files if path.read_bytes().startswith((b"#!/bin/", b"# shellch"))]
    assert len(scripts) > 10
    report = run("shellcheck", "--external-sources", *scripts, cwd=CHECKOUT)
    assert report.returncode == 0, report.stdout
