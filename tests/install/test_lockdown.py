"""Who gets a lockdown, and when a boot finds the key in use. tests/usb boots it."""

import subprocess
import sys

import pytest

from qey.storage.store import Store
from tests.install.test_installer import INSTALL, needs_linux, run

pytestmark = needs_linux

SCRIPT = """
. "$0/common.sh"; . "$0/network.sh"
current=current no_radios=no-radios lockdown_pending=pending release=. lockdown=$1
offer_lockdown
apply_lockdown
"""


@pytest.fixture
def pi(tmp_path):
    (tmp_path / "install").mkdir()
    (tmp_path / "install/lockdown").write_text('#!/bin/sh\necho "lockdown $1"\n')
    (tmp_path / "install/lockdown").chmod(0o755)
    return tmp_path


@pytest.mark.parametrize(
    ("present", "option", "said"),
    [
        ([], "", "lockdown auto"),
        ([], "off", "lockdown off"),
        (["current"], "", "Wi-Fi and SSH stay on."),
        (["current"], "auto", "lockdown auto"),
        (["current", "pending"], "", ""),
        (["current", "no-radios"], "", ""),
        (["current", "no-radios"], "auto", ""),
    ],
)
def test_only_a_new_installation_gets_it_unasked(pi, present, option, said):
    for name in present:
        (pi / name).touch()
    done = run("bash", "-ec", SCRIPT, INSTALL, option, cwd=pi, stdin=subprocess.DEVNULL)
    assert done.returncode == 0 and done.stdout.startswith(said) and bool(done.stdout) == bool(said)


@pytest.mark.parametrize("answer", ["Yes", "n"])
def test_an_upgrade_asks(pi, answer):
    import pexpect

    (pi / "current").touch()
    installer = pexpect.spawn("bash", ["-ec", SCRIPT, str(INSTALL), ""], cwd=pi, encoding="utf-8")
    for line in ("", answer):
        installer.expect("yes or no: ")
        installer.sendline(line)
    assert ("lockdown auto" in installer.read()) == (answer == "Yes")


def test_a_key_counts_as_in_use_unless_it_is_known_to_be_empty(tmp_path):
    def is_empty():
        return run(sys.executable, INSTALL / "in_use.py", "--state", tmp_path).returncode == 3

    assert is_empty()
    with Store.open(tmp_path) as store:
        assert is_empty()
        store.credentials.vault_to_write()
        assert not is_empty()
        store.reset()
        assert is_empty()
    for file in tmp_path.glob("vital.*"):
        file.write_bytes(b"worn")
    assert not is_empty()
