"""``qey backup``, ``restore`` and ``doctor``, with an emulated key."""

import contextlib
import json
import os
import subprocess
import sys

import pytest
from fido2.ctap2.blob import LargeBlobs
from fido2.hid import CTAPHID

from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from tests.support import vendor
from tests.support.commands import qey, refusal, snapshot
from tests.support.rig import ERR, PERMISSION, PIN, RP, CoreRig, assertion, creation, verify
from tests.support.vendor import NEW_PIN

SALT = b"s" * 32


def on(key, *words, input=""):
    return qey(*words, "--udp", key.emulator.port, input=input)


@pytest.fixture
def start(emulate, paper, tmp_path):
    def start(name, *flags):
        return emulate("--recovery", paper.file, *flags, state=tmp_path / name)

    return start


@pytest.fixture
def saved(paper, tmp_path):
    """The backup of a sealed key with one passkey."""
    with contextlib.closing(CoreRig(tmp_path / "old", "pin", None, paper.code.recipient())) as old:
        old.pin.set_pin(PIN)
        old.passkey(user={"id": b"1", "name": "\x1b[31mred"})
        (tmp_path / "backup").write_bytes(vendor.backup(old))
    return tmp_path / "backup"


@pytest.mark.parametrize(
    ("before", "pin", "after"),
    [("file", None, "pin"), ("file", PIN, "file"), ("pin", PIN, "pin")],
)
def test_everything_comes_back_on_a_new_key(start, paper, tmp_path, before, pin, after):
    old, file, uv = start("old", "--protect", before), tmp_path / "backup", bool(pin)
    if pin:
        old.pin.set_pin(pin)
    made = [old.register(-8, uv=uv), old.passkey(alg=-48)]
    secrets = [old.hmac_secret(each, SALT, uv=uv) for each in made]
    auth = [old.protocol, old.token(PERMISSION.LARGE_BLOB_WRITE)] if pin else []
    LargeBlobs(old.ctap, *auth).put_blob(SALT, b"blob")
    old.replug()
    backup = on(old, "backup", file, input=pin or "")
    assert "1 passkey" in backup.stdout and "Touch" in backup.stderr
    counting = old.register_u2f() if before == "file" else None
    count = counting and old.sign_in(counting).auth_data.counter

    new = start("new", "--protect", after)
    typed = f"\ufeff{str(paper.code).lower()}\r\n{NEW_PIN}\r\n"
    restored = on(new, "restore", file, "--usb", input=typed)
    assert "1 passkey" in restored.stdout and "A new backup is in" in restored.stderr
    new.replug()
    assert new.info.options["alwaysUv"] == (after == "pin")
    new.token(pin=NEW_PIN)
    for each, secret in zip(made, secrets, strict=True):
        signed = new.sign_in(each, token=new.token(pin=NEW_PIN))
        verify(each, signed)
        assert new.hmac_secret(each, SALT, token=new.token(pin=NEW_PIN) if pin else None) == secret
    assert LargeBlobs(new.ctap).get_blob(SALT) == b"blob"
    assert not counting or new.sign_in(counting).auth_data.counter > count
    assert json.loads(on(new, "info", "--json").stdout)["backed_up"] is True
    assert "Warning: presence" in new.emulator.log() and RP not in new.emulator.log()


def test_a_key_without_a_pin_may_stay_so(start, paper, tmp_path):
    old, new = start("old"), start("new")
    made = old.passkey()
    env = os.environ | {"QEY_UDP": str(old.emulator.port)}
    assert "the emulator" in qey("backup", tmp_path / "backup", "--usb", env=env).stderr
    assert (
        on(new, "restore", tmp_path / "backup", "--no-pin", input=str(paper.code)).returncode == 0
    )
    verify(made, new.sign_in())
    assert not new.info.options["clientPin"]


def test_info_and_the_listing_say_what_the_last_backup_lacks(start, tmp_path):
    key = start("key")
    key.pin.set_pin(PIN)
    key.passkey()
    assert "none that the key knows of" in on(key, "info").stdout
    on(key, "backup", tmp_path / "backup", input=PIN)
    assert "up to date" in on(key, "info").stdout
    assert "backup" not in on(key, "passkeys", "list", input=PIN).stderr
    key.passkey()
    assert "lacks 1 passkey" in on(key, "info").stdout
    assert "lacks 1 passkey" in on(key, "passkeys", "list", input=PIN).stderr

    key.emulator.unplug()
    qey("backup", tmp_path / "second", "--state", key.emulator.state, input="a long passphrase")
    key.replug()
    assert json.loads(on(key, "info", "--json").stdout)["backed_up"] is True


def test_backup_refusals_leave_no_file(start, emulate, tmp_path):
    file = tmp_path / "backup"
    assert "no recovery code" in refusal(on(emulate(), "backup", file))
    key = start("sealed", "--protect", "pin")
    assert "is empty" in refusal(on(key, "backup", file))
    key.pin.set_pin(PIN)
    key.replug()
    assert "No PIN" in refusal(on(key, "backup", file))
    assert "Wrong PIN" in refusal(on(key, "backup", file, input="not the right PIN"))
    assert "leave out --state" in refusal(on(key, "backup", file, "--state", tmp_path))
    assert not file.exists()


def test_restore_refusals_say_why(start, saved, paper, tmp_path):
    def restore(key, *flags, file=saved, code=paper.code, pin=NEW_PIN):
        return refusal(on(key, "restore", file, *flags, input=f"{code}\n{pin}\n"))

    key = start("new")
    assert "--allow-weaker" in restore(key)
    assert "another recovery code" in restore(key, code=RecoveryCode.new())
    assert "a slip" in restore(key, code="0" * 40)
    assert "at least 8" in restore(key, "--allow-weaker", pin="abc")
    assert "Only a key that had no PIN" in restore(key, "--allow-weaker", "--no-pin")
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-1])
    assert "altered or cut" in restore(key, file=tmp_path / "cut")

    key.register()
    assert "is in use" in restore(key, "--allow-weaker")


def test_the_new_kind_is_listed_and_restored_with_no_key(saved, paper, tmp_path):
    listing = qey("restore", saved, "--dry-run", input=str(paper.code)).stdout
    assert RP in listing and "\\x1b[31mred" in listing and "\x1b" not in listing
    done = qey("restore", saved, "--state", tmp_path / "new", input=f"{paper.code}\n{NEW_PIN}\n")
    assert done.returncode == 0, done.stderr
    with contextlib.closing(CoreRig(tmp_path / "new")) as new:
        assert new.store.pin.locked and new.sign_in(token=new.token(pin=NEW_PIN)).user["id"] == b"1"


def test_the_doctor_names_no_site(start):
    key = start("key")
    key.passkey(user={"id": b"1", "name": "the-name"})
    done = on(key, "doctor")
    parts = [line.split()[1] for line in done.stdout.splitlines()]
    assert {"version", "boot", "store", "backup", "pace"} <= set(parts) and done.returncode == 0
    assert "1 passkey" in done.stdout and RP not in done.stdout and "the-name" not in done.stdout


def test_the_report_walks_through_the_checklist_and_stores_nothing(start):
    key = start("key")
    before = snapshot(key.emulator.state)
    command = [sys.executable, "-m", "qey", "doctor", "--report", "--udp", str(key.emulator.port)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as doctor:
        print("y\nY\nyes", file=doctor.stdin, flush=True)
        next(line for line in doctor.stderr if "Unplug" in line)
        key.emulator.unplug()
        next(line for line in doctor.stderr if "Press Enter" in line)
        key.emulator.plug_in()
        report = doctor.communicate("\ny\nn\n")[0]
    results = dict(map(str.strip, line.split("|")[1:3]) for line in report.splitlines()[2:])
    assert {results[step] for step in ("button", "longest reply", "plug-in", "LED")} == {"ok"}
    assert (results["held button"], results["hub"], doctor.returncode) == ("FAIL", "not tried", 1)
    assert snapshot(key.emulator.state) == before


def break_database(directory):
    with (directory / "passkeys.db").open("r+b") as database:
        database.write(bytes(512))


@pytest.mark.parametrize("why", ["is damaged", "no device key"])
def test_a_key_out_of_order_says_why_signs_nothing_and_is_rescued(
    saved, start, paper, tmp_path, why
):
    (tmp_path / "device-key").write_bytes(b"k" * 32)
    flags = ["--device-key", tmp_path / "device-key"] * (why == "no device key")
    if why == "is damaged":
        break_database(tmp_path / "old")
    database = (tmp_path / "old/passkeys.db").read_bytes()
    key = start("old", *flags)
    doctor = on(key, "doctor")
    assert doctor.returncode == 1 and why in doctor.stdout and "out of order" in doctor.stdout
    assert "out of order" in refusal(on(key, "restore", saved))
    assert why in refusal(on(key, "reset"))  # before it asks for a yes, which could erase nothing

    auth = key.auth(key.token(PERMISSION.GET_ASSERTION, RP))
    for command, params in [
        (0x01, creation()),
        (0x02, assertion(p6=auth["pin_uv_param"], p7=2)),
        (0x06, {1: 2, 2: 3}),
        (0x07, None),
        (0x51, {1: table.RESTORE.number, 4: b"", 5: 0}),
    ]:
        assert key.status(command, params) == ERR.OTHER
    assert key.device.call(CTAPHID.MSG, b"\0\1\3\0\x40" + bytes(64)) == b"\x6f\x00"

    assert "Wrong PIN" in refusal(on(key, "backup", tmp_path / "rescue", input="not the right PIN"))
    assert "1 passkey" in on(key, "backup", tmp_path / "rescue", input=PIN).stdout
    assert RP in qey("restore", tmp_path / "rescue", "--dry-run", input=str(paper.code)).stdout
    assert (tmp_path / "old/passkeys.db").read_bytes() == database


def test_a_key_with_no_vital_record_still_says_why(saved, start, tmp_path):
    for name in ("vital.0", "vital.1"):
        (tmp_path / "old" / name).write_bytes(b"worn")
    before = snapshot(tmp_path / "old")
    key = start("old")
    doctor = on(key, "doctor")
    assert doctor.returncode == 1 and "Both copies" in doctor.stdout
    assert "Both copies" in refusal(on(key, "backup", tmp_path / "rescue"))
    assert "out of order" in on(key, "info").stderr
    assert key.status(0x01, creation()) == ERR.OTHER
    assert snapshot(tmp_path / "old") == before


def test_a_pin_that_must_change_does_not_stop_a_rescue(start, tmp_path):
    key = start("key")
    key.pin.set_pin(PIN)
    key.config().set_min_pin_length(force_change_pin=True)
    break_database(tmp_path / "key")
    key.replug()
    assert on(key, "pin", "change", input=f"{PIN}\n{NEW_PIN}\n").returncode == 0
    assert on(key, "backup", tmp_path / "rescue", input=NEW_PIN).returncode == 0
