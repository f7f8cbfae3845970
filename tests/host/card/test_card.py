"""``qey card`` and the card's settings, on a directory that stands for the boot drive."""

import shutil
from pathlib import Path

import pytest

from qey.errors import QeyError
from qey.host.card import drive as files
from qey.host.card.upgrade import upgrade
from qey.shared.card import read_settings, salvage
from qey.shared.recovery_code import BackupRecipient, RecoveryCode
from tests.support.commands import qey, refusal, snapshot
from tests.support.upgrades import signer_file, zipped

BOOT = Path(__file__).parents[3] / "image/boot"
NEW = {name: f"Qey 9 {name}\n".encode() for name in files.SOFTWARE}
NEW[files.CHECKSUMS] = files.checksums(NEW)


@pytest.fixture
def drive(tmp_path):
    drive = shutil.copytree(BOOT, tmp_path / "QEY")
    for name in files.SOFTWARE:
        (drive / name).write_text("old")
    (drive / files.SIGNER).write_bytes(signer_file()[files.SIGNER])
    return drive


def test_a_flashed_card_has_the_defaults_and_every_example_is_a_setting(drive):
    flashed = read_settings(drive)
    assert (flashed.presence, flashed.protect, flashed.recovery) == ("gpiod", None, None)
    text = (drive / "qey.toml").read_text().replace("\n# ", "\n## ").replace("\n#", "\n")
    (drive / "qey.toml").write_text("\ufeff" + text, encoding="utf-8", newline="\r\n")
    recovery = drive / "qey-recovery.bin"
    assert read_settings(drive) == flashed._replace(protect="file", recovery=recovery)
    (drive / "qey.toml").unlink()
    assert read_settings(drive) == flashed


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("qey.toml", b'presence = "auto"', "presence cannot be set on a card"),
        ("qey.toml", b'state = "/run/qey"', "state cannot be set on a card"),
        ("qey.toml", b'transport = "udp"', "transport cannot be set on a card"),
        ("qey.toml", b'device = "/dev/null"', "device cannot be set on a card"),
        ("qey.toml", b'recovery = "../elsewhere"', "a file beside it"),
        ("qey.toml", b"protect = pin", "not valid TOML"),
        ("qey.toml", 'protect = "pin"'.encode("utf-16"), "save it as UTF-8"),
        ("qey.toml.txt", b'protect = "pin"', "rename it to qey.toml"),
    ],
)
def test_bad_settings_are_named(drive, name, content, cause):
    (drive / name).write_bytes(content)
    with pytest.raises(QeyError, match=cause):
        read_settings(drive)


def test_a_bad_file_keeps_its_pins_but_moves_nothing(drive):
    flashed = read_settings(drive)
    (drive / "qey.toml").write_text('transport = "udp"\ndevice = "/x"\nbutton_pin = 20\nslip\n')
    assert salvage(drive) == flashed._replace(button_pin=20)


def test_setup_writes_the_answers_and_keeps_the_rest(drive):
    with (drive / "qey.toml").open("a") as file:
        file.write("button_pin = 20 # mine\n")
    done = qey("card", "setup", drive, input="PIN\r\nnew\r\n")
    settings = read_settings(drive)
    assert (done.returncode, settings.protect, settings.button_pin) == (0, "pin", 20)
    assert BackupRecipient.read(settings.recovery).belongs_to(RecoveryCode.parse(done.stdout))
    assert b"20 # mine\r\n" in (drive / "qey.toml").read_bytes()

    before = snapshot(drive)
    assert qey("card", "setup", drive).returncode == 0
    assert snapshot(drive) == before


def test_setup_takes_an_existing_code(drive):
    code = RecoveryCode.new()
    done = qey("card", "setup", drive, input=f"\nexisting\n{str(code).lower()}\n")
    assert (done.returncode, done.stdout) == (0, "")
    assert BackupRecipient.read(read_settings(drive).recovery).belongs_to(code)


@pytest.mark.parametrize(
    ("answers", "cause"), [("pun\n", "one of file, pin"), ("pin\nexisting\nABCDE\n", "40 letters")]
)
def test_setup_changes_nothing_after_a_bad_answer(drive, answers, cause):
    before = snapshot(drive)
    done = qey("card", "setup", drive, input=answers)
    assert done.returncode == 1 and cause in done.stderr.splitlines()[-1]
    assert snapshot(drive) == before


def test_another_drive_is_refused(drive, tmp_path):
    (drive / files.MARK).unlink()
    before, file = snapshot(drive), zipped(tmp_path / "new.zip", NEW)
    for arguments in (("setup", drive), ("upgrade", drive, file)):
        assert "is not a Qey's boot drive" in refusal(qey("card", *arguments))
    assert snapshot(drive) == before


def test_an_upgrade_replaces_the_software_and_nothing_else(drive, tmp_path):
    (drive / "qey-system.img.new").write_text("from an interrupted upgrade")
    before = snapshot(drive)
    del before["qey-system.img.new"]
    file = zipped(tmp_path / "new.zip", NEW | {"qey.toml": "", "qey-recovery.bin": ""})
    assert "now holds Qey 9" in qey("card", "upgrade", drive, file).stdout
    assert snapshot(drive) == before | NEW


@pytest.mark.parametrize("damage", ["cut", "missing", "altered"])
def test_a_damaged_upgrade_changes_nothing(drive, tmp_path, damage):
    members = NEW | ({"qey-system.img": "other"} if damage == "altered" else {})
    if damage == "missing":
        del members["qey-kernel.img"]
    file, before = zipped(tmp_path / "new.zip", members), snapshot(drive)
    if damage == "cut":
        file.write_bytes(file.read_bytes()[:-100])
    assert "nothing was changed" in refusal(qey("card", "upgrade", drive, file))
    assert snapshot(drive) == before


def test_a_card_that_garbles_a_write_keeps_its_software(drive, tmp_path, monkeypatch):
    def garble(path, content):
        path.write_bytes(content[::-1] if "system" in path.name else content)

    monkeypatch.setattr(files, "_write", garble)
    before = snapshot(drive)
    with pytest.raises(QeyError, match=r"gave back another qey-system\.img"):
        upgrade(drive, zipped(tmp_path / "new.zip", NEW))
    assert snapshot(drive) == before
