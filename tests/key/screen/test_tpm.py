"""Setting up protect = "tpm" on the screen, and unlocking it there."""

import contextlib

import pytest

from tests.support.screen import ScreenRig

TYPED = "type 123456"
TO_TPM = "a", "a", "a"


@pytest.fixture
def key(tmp_path, chip):
    with contextlib.closing(ScreenRig(tmp_path / "key", tpm=chip.tcti)) as key:
        yield key


def test_set_up_warns_of_no_backups_and_the_chip_counts_what_is_entered(key, chip):
    key.alone(*TO_TPM, key.pick("No backups"), "a", TYPED, TYPED, "a")
    assert any("dead chip is the end" in frame for frame in key.frames)
    assert any(frame.startswith("No backups?") for frame in key.frames)
    chip.cut()
    key.replug()
    assert key.store.protection.mode.name == "tpm" and key.store.pin.locked
    key.alone("type 654321", "b")
    assert key.store.pin.retries == 7
    assert key.alone(TYPED).startswith("Qey: ready")


def test_a_chip_in_use_is_erased_only_by_a_long_hold(key, chip):
    chip.tool("startup", "--clear")
    assert chip.tool("changeauth", "-c", "o", "secret").returncode == 0
    theirs = chip.state
    key.alone(*TO_TPM, "a", "b")
    assert (key.store.protection.mode.name, chip.state) == ("file", theirs)
    key.alone(*TO_TPM, "hold", *[None] * 20)
    assert key.store.protection.mode.name == "tpm"


def test_a_missing_chip_is_named_and_the_mode_stays(key, chip):
    assert "The TPM does not" in key.alone("a", "a", chip.stop, "a", None)
    assert key.store.protection.mode.name == "file"


def test_it_is_offered_only_where_a_chip_answers(make, key, chip):
    assert "* tpm:" in key.alone("a")
    chip.stop()
    assert "tpm:" not in key.alone("a") + make(pin=None).alone("a")
