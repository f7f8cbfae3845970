"""Qey claims no backup that its owner cannot open, and names what it erases without one."""

import contextlib
import os
import shutil
import subprocess
import sys
import threading

import pytest
from fido2.ctap2 import Ctap2

from qey.shared.kinds import AGE, SSH
from qey.shared.recovery_code import RecoveryCode
from tests.ctap.test_ssh_and_age import make
from tests.fixtures.write_stores import STORES
from tests.host.backup.test_over_usb import on
from tests.support.commands import forget_rights, qey
from tests.support.rig import PIN, creation
from tests.support.vendor import NEW_PIN


@pytest.fixture
def owned(emulate, paper):
    return emulate("--recovery", paper.file)


def last_backup(key):
    return on(key, "info").stdout.partition("Last backup")[2].strip()


def test_a_backup_counts_only_for_the_code_on_the_card(owned, paper, tmp_path):
    owned.passkey()
    on(owned, "backup", tmp_path / "backup")
    assert last_backup(owned) == "up to date"
    paper.file.write_bytes(RecoveryCode.new().recipient().encode())
    owned.replug()
    shown = on(owned, "info")
    assert "none that is known to open" in shown.stdout and "qey backup" in shown.stderr
    assert "1 passkey" in on(owned, "reset", "--yes").stderr


def test_a_store_that_never_noted_the_code_asks_for_a_new_backup(emulate, tmp_path):
    """Qey 1.1 wrote this one: a passkey, and then a backup for the code of this file."""
    shutil.copytree(STORES.with_name("backed-up-v2"), tmp_path / "key")
    key = emulate("--recovery", STORES / "v2/file/recovery")
    assert "none that is known to open" in last_backup(key)


def test_counts_tell_the_kinds_apart_even_on_a_locked_key(emulate, paper, tmp_path):
    key = emulate("--recovery", paper.file, "--protect", "pin")
    key.pin.set_pin(PIN)
    key.passkey()
    on(key, "ssh", "new", "work", input=PIN)
    saved = on(key, "backup", tmp_path / "backup", input=PIN).stdout
    assert "secrets, 1 passkey and 1 SSH key" in saved
    for kind in SSH, AGE, AGE:
        make(key, kind)
    forget_rights()
    assert "qey backup" in on(key, "passkeys", "list", input=PIN).stderr
    key.replug()
    warning = on(key, "reset").stderr.splitlines()[0]
    assert "in no backup: 1 SSH key and 2 age keys." in warning and "is lost with it" in warning
    assert last_backup(key) == "lacks 1 SSH key and 2 age keys"
    assert "1 passkey, 2 SSH keys and 2 age keys" in on(key, "doctor").stdout
    listing = qey("restore", tmp_path / "backup", "--dry-run", input=str(paper.code)).stdout
    assert "1 passkey and 1 SSH key" in listing and "the computer that made it" in listing
    key.replug()
    assert on(key, "reset", "--yes").stderr.startswith(warning)


def test_a_reset_of_a_key_that_is_backed_up_warns_of_nothing(owned, tmp_path):
    owned.passkey()
    on(owned, "backup", tmp_path / "backup")
    owned.replug()
    assert "Warning" not in on(owned, "reset", "--yes").stderr


def test_the_doctor_fails_a_key_that_cannot_be_backed_up(emulate):
    done = on(emulate(), "doctor")
    assert done.returncode == 1 and "FAIL  backup      It cannot be backed up" in done.stdout


def test_a_damaged_newest_row_is_not_lacking_for_ever(owned, tmp_path):
    owned.passkey(), owned.passkey()
    owned.emulator.unplug()
    path = owned.emulator.state / "passkeys.db"
    data = bytearray(path.read_bytes())
    data[data.index(b"QEYROW" + (2).to_bytes(8)) + 200] ^= 1
    path.write_bytes(data)
    owned.replug()
    assert "damaged: 1 passkey" in on(owned, "backup", tmp_path / "backup").stderr
    assert last_backup(owned) == "has all that can be read; partial, since the card is damaged"


@contextlib.contextmanager
def browser_beside(key):
    done, answers = threading.Event(), []

    def ask(ctap):
        while not done.wait(0.05):
            answers.append(ctap.get_info())

    asking = threading.Thread(target=ask, args=[Ctap2(key.emulator.connect())])
    asking.start()
    try:
        yield
    finally:
        done.set()
        asking.join()
    assert answers


def test_transfers_finish_beside_a_browser(owned, emulate, paper, tmp_path):
    for _ in range(500):
        owned.ctap.send_cbor(0x01, creation(p3={"id": os.urandom(8)}, p7={"rk": True}))
    with browser_beside(owned):
        assert "500 passkeys" in on(owned, "backup", tmp_path / "backup").stdout
    new = emulate("--recovery", paper.file, state=tmp_path / "new")
    with browser_beside(new):
        done = on(new, "restore", tmp_path / "backup", input=f"{paper.code}\n{NEW_PIN}\n")
    assert "500 passkeys" in done.stdout


def after(prelude, *words, input=""):
    program = f"{prelude}\nimport sys, qey.cli\nsys.exit(qey.cli.main())"
    command = [sys.executable, "-c", program, *map(str, words)]
    return subprocess.run(command, input=input, capture_output=True, text=True)


def test_an_interrupted_backup_does_not_block_the_next(owned, tmp_path):
    owned.passkey()
    file, killed = tmp_path / "backup", "import os; os.fsync = lambda _: os._exit(9)"
    assert after(killed, "backup", file, "--udp", owned.emulator.port).returncode == 9
    assert not file.exists() and "none" in last_backup(owned)
    assert on(owned, "backup", file).returncode == 0 and file.stat().st_size


@pytest.mark.parametrize(("days", "warns"), [(0, False), (-30, True), (-9000, True), (9000, True)])
def test_a_restore_says_what_the_clock_does_to_the_counter(owned, paper, tmp_path, days, warns):
    owned.passkey()
    on(owned, "backup", tmp_path / "backup")
    clock = f"import time; time.time = lambda now=time.time: now() + {days} * 86400"
    words = ("restore", tmp_path / "backup", "--state", tmp_path / "new", "--no-pin")
    done = after(clock, *words, input=str(paper.code))
    assert done.stdout.count("\n") == 1  # no remark, since nothing of this key counts
    assert ("may see the counter go back" in done.stderr) == warns
