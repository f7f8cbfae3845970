import contextlib
import os
import subprocess
import sys

import pytest
from fido2.ctap2.blob import LargeBlobs

from qey import process
from qey.cli import main
from qey.host.terminal.person import AtTerminal
from qey.storage.backups import archive
from qey.storage.store import Store
from tests.support.commands import qey, refusal, snapshot
from tests.support.rig import PERMISSION, PIN, RP, CoreRig, sha256, verify

PASSPHRASE = "six random words would be better\n"
SALT = b"s" * 32


@pytest.fixture
def saved(core, tmp_path):
    """A backup of a key with one passkey."""
    core.made = core.passkey()
    core.close()
    file = tmp_path / "backup"
    assert qey("backup", file, "--state", core.directory, input=PASSPHRASE).returncode == 0
    return file


@pytest.mark.parametrize("mode", ["file", "pin"])
def test_a_restore_on_another_pi_brings_everything_back(tmp_path, mode):
    file, old_key, new_key = tmp_path / "backup", tmp_path / "old.key", tmp_path / "new.key"
    old_key.write_bytes(b"o" * 32)
    new_key.write_bytes(b"n" * 32)
    with contextlib.closing(CoreRig(tmp_path / "old", mode, old_key.read_bytes())) as old:
        old.pin.set_pin(PIN)
        made = [old.register(-49, uv=True), old.passkey(user={"id": b"1", "name": "the-name"})]
        secrets = [old.hmac_secret(each, SALT, uv=True) for each in made]
        token = old.token(PERMISSION.LARGE_BLOB_WRITE)
        LargeBlobs(old.ctap, old.protocol, token).put_blob(SALT, b"blob")
        old.close()
        backup = qey(
            "backup", file, "--state", old.directory, "--device-key", old_key, input=PASSPHRASE
        )
        assert "1 passkey" in backup.stdout and backup.stderr == ""
        for _ in range(3):  # the key lives on after its backup
            old.replug()
            count = old.store.counter.next()
    assert not any(each in file.read_bytes() for each in (b"the-name", RP.encode(), sha256(RP)))

    restore = ["restore", file, "--state", tmp_path / "new"]
    assert "--without-device-key" in refusal(qey(*restore, input=PASSPHRASE))
    as_notepad_saves_it = "\ufeff" + PASSPHRASE.replace("\n", "\r\n")
    assert qey(*restore, "--device-key", new_key, input=as_notepad_saves_it).returncode == 0
    with contextlib.closing(CoreRig(tmp_path / "new", None, new_key.read_bytes())) as new:
        assert (
            new.store.protection.mode.name == mode and new.store.counter.next() > count + 1_000_000
        )
        for each, secret in zip(made, secrets, strict=True):
            signed = new.sign_in(each, uv=True)
            verify(each, signed)
            assert new.hmac_secret(each, SALT, uv=True) == secret
        assert new.sign_in(uv=True).user["name"] == "the-name"
        assert LargeBlobs(new.ctap).get_blob(SALT) == b"blob"


def test_a_file_backup_can_be_sealed_under_a_new_pin(saved, core, tmp_path):
    restore = ["restore", saved, "--state", tmp_path / "new", "--protect", "pin"]
    assert "--new-pin" in refusal(qey(*restore, input=PASSPHRASE))
    assert "at least 12" in refusal(qey(*restore, "--new-pin", input=PASSPHRASE + "short\n"))
    assert (
        qey(*restore, "--new-pin", input=f"{PASSPHRASE}a new and long PIN\n{PIN}\n").returncode == 0
    )
    with contextlib.closing(CoreRig(tmp_path / "new")) as new:
        assert new.store.pin.locked
        verify(core.made, new.sign_in(token=new.token(pin="a new and long PIN")))

    sealed = tmp_path / "sealed"
    qey("backup", sealed, "--state", tmp_path / "new", input=PASSPHRASE)
    for flags in (["--new-pin"], ["--protect", "file"]):
        again = qey("restore", sealed, "--state", tmp_path / "third", *flags, input=PASSPHRASE)
        assert "sealed under its PIN" in refusal(again)
    assert "are sealed" in qey("restore", sealed, "--dry-run", input=PASSPHRASE).stdout


def test_a_dry_run_needs_no_key(saved):
    listing = qey("restore", saved, "--dry-run", input=PASSPHRASE).stdout
    assert "1 passkey" in listing and RP not in listing and "are sealed" in listing


def test_no_other_file_is_touched(saved, core, tmp_path):
    (tmp_path / "k.new").write_text("the first")
    assert (
        qey("backup", tmp_path / "k", "--state", core.directory, input=PASSPHRASE).returncode == 0
    )
    assert (tmp_path / "k.new").read_text() == "the first"


def test_a_file_that_appears_during_the_prompt_is_kept(saved, core, tmp_path, monkeypatch, capsys):
    def ask(what):
        (tmp_path / "k").write_text("another program's")
        return PASSPHRASE

    monkeypatch.setattr(process, "guard_memory", lambda: None)
    monkeypatch.setattr(AtTerminal, "ask_new_secret", staticmethod(ask))
    assert main(["backup", str(tmp_path / "k"), "--state", str(core.directory)]) == 1
    assert "exists" in capsys.readouterr().err
    assert (tmp_path / "k").read_text() == "another program's"


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="It needs root.")
def test_under_sudo_the_backup_is_the_owners(saved, core, tmp_path):
    env = os.environ | {"SUDO_UID": "1234", "SUDO_GID": "5678"}
    qey("backup", tmp_path / "k", "--state", core.directory, input=PASSPHRASE, env=env)
    found = (tmp_path / "k").stat()
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (1234, 5678, 0o600)


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="It needs root.")
def test_a_card_in_a_reader_stays_its_services(saved, core, tmp_path):
    """Its owner cannot reach it, since tmp_path is as private as a desktop's /media/USER."""
    (tmp_path / "new").mkdir(0o700)
    for path in (tmp_path / "new", core.directory, *core.directory.iterdir()):
        os.chown(path, 999, 998)
    qey("backup", tmp_path / "k", "--state", core.directory, input=PASSPHRASE)
    done = qey("restore", tmp_path / "k", "--state", tmp_path / "new", input=PASSPHRASE)
    assert "1 passkey" in done.stdout
    files = [*core.directory.iterdir(), *(tmp_path / "new").iterdir()]
    assert {(path.stat().st_uid, path.stat().st_gid) for path in files} == {(999, 998)}


@pytest.mark.skipif(sys.platform != "linux", reason="It limits memory, and needs a sparse file.")
@pytest.mark.parametrize("start", [b"", archive.MAGIC])
def test_a_huge_wrong_file_is_not_read(tmp_path, start):
    with (tmp_path / "film").open("wb") as file:
        file.write(start)
        file.truncate(2 << 30)
    command = ["sh", "-c", 'ulimit -v 1000000; exec "$@"', "sh", sys.executable, "-m", "qey"]
    command += ["restore", tmp_path / "film", "--state", tmp_path / "new"]
    assert "not a Qey backup" in refusal(subprocess.run(command, capture_output=True, text=True))


def test_a_passphrase_is_measured_in_one_normal_form(saved, core, tmp_path):
    backup = ["backup", tmp_path / "k", "--state", core.directory]
    assert "at least 12" in refusal(qey(*backup, input="e\u0301" * 6))
    assert qey(*backup, input="e\u0301" * 12).returncode == 0
    assert qey("restore", tmp_path / "k", "--dry-run", input="\xe9" * 12).returncode == 0


def test_a_store_in_use_is_not_overwritten(saved, core):
    before = snapshot(core.directory)
    assert "is in use" in refusal(
        qey("restore", saved, "--state", core.directory, input=PASSPHRASE)
    )
    assert snapshot(core.directory) == before


def test_a_restore_does_not_weaken_a_fresh_store(saved, tmp_path):
    Store.open(tmp_path / "new", "pin").close()
    assert "weaker" in refusal(qey("restore", saved, "--state", tmp_path / "new", input=PASSPHRASE))


def test_bad_backups_are_refused(saved, tmp_path):
    whole = saved.read_bytes()
    for content, passphrase, message in [
        (whole, "not the passphrase\n", "passphrase is wrong"),
        (whole, "", "No passphrase"),
        (whole[:-1], PASSPHRASE, "is damaged"),
        (whole[:27] + b"\xff" + whole[28:], PASSPHRASE, "is damaged"),  # a ruinous memory cost
        (whole[:10] + b"\4" + whole[11:], PASSPHRASE, "format version 4"),
        (b"", PASSPHRASE, "not a Qey backup"),
    ]:
        saved.write_bytes(content)
        assert message in refusal(
            qey("restore", saved, "--state", tmp_path / "new", input=passphrase)
        )
    assert not (tmp_path / "new").exists()


def test_backup_refusals(saved, core, tmp_path):
    def backup(file=tmp_path / "second", state=core.directory, passphrase=PASSPHRASE):
        return refusal(qey("backup", file, "--state", state, input=passphrase))

    assert "exists" in backup(file=saved)
    assert "no directory" in backup(file=tmp_path / "absent" / "file")
    assert "at least 12" in backup(passphrase="short\n")
    assert "no store" in backup(state=tmp_path)
    core.replug()
    assert "in use by another" in backup()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "key"]


def test_backup_rescues_a_store_that_the_key_cannot_open(saved, core, tmp_path):
    with (core.directory / "passkeys.db").open("r+b") as database:
        database.write(bytes(512))
    result = qey("backup", tmp_path / "rescue", "--state", core.directory, input=PASSPHRASE)
    assert "1 passkey" in result.stdout and "database is damaged" in result.stderr
    qey("restore", tmp_path / "rescue", "--state", tmp_path / "new", input=PASSPHRASE)
    with contextlib.closing(CoreRig(tmp_path / "new")) as new:
        verify(core.made, new.sign_in(uv=True))
