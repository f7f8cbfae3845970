"""The installer's recovery code, with its files in a directory of the test's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from qey.shared.recovery_code import BackupRecipient, RecoveryCode

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the installer needs Linux")

INSTALL = Path(__file__).resolve().parents[2] / "install"
CODE = r"(?:\w{5} ){7}\w{5}"
# This machine need have no group "qey"; tests/usb/test_lifetime.py checks who may read the file.
SCRIPT = """
set -euo pipefail
. "$0/common.sh"; . "$0/recovery.sh"
chgrp() { :; }
settings=qey.toml recovery_file=etc/recovery recovery=$2
offer_recovery
[ -z "$recovery" ] || write_recovery_file "$1"
"""


def command(option):
    return ["bash", "-c", SCRIPT, str(INSTALL), str(Path(sys.executable).with_name("qey")), option]


def install(directory, option, typed="", stdout=subprocess.PIPE):
    streams = {"input": typed, "stdout": stdout, "stderr": subprocess.PIPE}
    return subprocess.run(command(option), cwd=directory, text=True, **streams)


def test_a_code_that_cannot_be_shown_is_not_installed(tmp_path):
    with open("/dev/full", "w") as full:
        assert install(tmp_path, "new", stdout=full).returncode == 1
    assert not (tmp_path / "etc/recovery").exists()


@pytest.mark.parametrize("slip", [False, True])
def test_on_a_terminal_the_code_is_typed_back_first(tmp_path, slip):
    import pexpect

    program, *arguments = command("")
    terminal = pexpect.spawn(program, arguments, cwd=tmp_path, encoding="utf-8", timeout=120)
    terminal.expect("Make one?")
    terminal.sendline("yes")
    terminal.expect(CODE)
    code = RecoveryCode.parse(terminal.after)
    while terminal.expect([pexpect.EOF, "Enter the recovery code"]):
        assert not (tmp_path / "etc/recovery").exists()
        terminal.sendline(str(RecoveryCode.new() if slip else code))
    assert terminal.wait() == slip
    assert (tmp_path / "etc/recovery").exists() != slip


@pytest.mark.parametrize("option", ["new", "existing"])
def test_a_file_that_the_settings_have_lost_is_not_replaced(tmp_path, option):
    (code,) = re.findall(CODE, install(tmp_path, "new").stdout)
    refusal = install(tmp_path, option, f"{RecoveryCode.new()}\n")
    assert refusal.returncode == 1 and "your backups may need" in refusal.stderr
    assert install(tmp_path, "").returncode == 0
    assert BackupRecipient.read(tmp_path / "etc/recovery").belongs_to(RecoveryCode.parse(code))
