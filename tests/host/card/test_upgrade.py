"""What ``qey card upgrade`` does with an older version, and with a damaged zip."""

import random
import sys

import pytest

from qey.errors import QeyError
from qey.host.card import drive, upgrade
from tests.support.commands import qey, refusal, snapshot
from tests.support.upgrades import signer_file, zipped


def software(version):
    files = {name: f"Qey {version}\n{name}\n".encode() for name in drive.SOFTWARE}
    return files | {drive.CHECKSUMS: drive.checksums(files)}


@pytest.fixture
def card(tmp_path):
    (card := tmp_path / "QEY").mkdir()
    for name, content in (software("1.10.0") | {drive.MARK: b""} | signer_file()).items():
        (card / name).write_bytes(content)
    return card


@pytest.mark.parametrize("version", ["1.9.9", "1.1.0", "unknown"])
def test_an_older_version_needs_a_yes(card, tmp_path, version):
    before, file = snapshot(card), zipped(tmp_path / "old.zip", software(version))
    reason = refusal(qey("card", "upgrade", card, file, input="y\n"))
    assert f"Qey {version} is older than the card's Qey 1.10.0" in reason and "--yes" in reason
    assert snapshot(card) == before
    assert qey("card", "upgrade", card, file, "--yes").returncode == 0
    assert snapshot(card) == before | software(version)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "version"), [("", "1.10.0"), ("y", "1.1.0")])
def test_a_terminal_is_asked(card, tmp_path, answer, version):
    import pexpect

    file = zipped(tmp_path / "old.zip", software("1.1.0"))
    command = ["-m", "qey", "card", "upgrade", str(card), str(file)]
    with pexpect.spawn(sys.executable, command, timeout=120) as terminal:
        terminal.expect_exact("may not open its keys. Install it? [y/N]")
        terminal.sendline(answer)
        terminal.expect(pexpect.EOF)
    assert snapshot(card).items() >= software(version).items()


@pytest.mark.parametrize("version", ["1.10.0", "1.10.1", "2.0"])
def test_the_same_or_a_newer_version_is_not_asked_about(card, tmp_path, version):
    upgrade.upgrade(card, zipped(tmp_path / "new.zip", software(version)))
    assert snapshot(card).items() >= software(version).items()


def test_a_card_that_has_lost_its_manifest_is_mended(card, tmp_path):
    (card / drive.MANIFEST).unlink()
    upgrade.upgrade(card, zipped(tmp_path / "new.zip", software("1.2.0")))
    assert snapshot(card).items() >= software("1.2.0").items()


def test_any_damage_is_harmless_or_named(card, tmp_path, monkeypatch):
    def install(place, files):
        assert files == software("2.0") | signer_file()

    monkeypatch.setattr(drive, "replace", install)
    file = zipped(tmp_path / "new.zip", software("2.0"))
    whole, chance, refused = file.read_bytes(), random.Random(1), 0
    for at in range(len(whole)):
        rest = whole[at + chance.choice([1, 1, 1, 20]) :]
        file.write_bytes(whole[:at] + chance.randbytes(1) + rest)
        try:
            upgrade.upgrade(card, file)
        except QeyError:
            refused += 1
    assert refused > len(whole) / 2


def test_a_zip_that_no_card_could_hold_is_refused(card, tmp_path, monkeypatch):
    monkeypatch.setattr(upgrade, "_MAX_SIZE", 10_000)
    files = software("2.0") | {"qey-system.img": bytes(10_000)}
    file = zipped(tmp_path / "big.zip", files | {drive.CHECKSUMS: drive.checksums(files)})
    with pytest.raises(QeyError, match="not a qey-upgrade"):
        upgrade.upgrade(card, file)


def test_a_missing_zip_is_called_missing(card, tmp_path):
    assert "No such file" in refusal(qey("card", "upgrade", card, tmp_path / "absent.zip"))
