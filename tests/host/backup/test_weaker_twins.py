"""A key is not made weaker than its twin unasked, and says so while one has its secrets."""

import pytest

from qey.host.backup.restoring import Choices
from qey.host.backup.spares import forget
from qey.shared import modes
from qey.shared.vendor.status import Status
from tests.host.support import plugged_in, qey
from tests.support.rig import PIN
from tests.support.swtpm import Swtpm

NEW_PIN = "dove jilu pesu niko"


@pytest.fixture
def blank_chip(tmp_path):
    with Swtpm(tmp_path / "blank") as chip:
        yield chip


def weaker_spare_of(home, main, mode):
    return home.spare_of(main, Choices(mode.name, allow_weaker=True))


@pytest.mark.parametrize("is_spare", [False, True])
def test_a_key_with_a_screen_gets_the_backups_protection(home, chip, is_spare):
    main = home.set_up(modes.PIN)
    key = home.empty_key(screen=True, tpm=chip.tcti)
    home.update(key) if is_spare else home.restore(key=key)
    assert key.store.protection.mode == modes.PIN and home.standing(main).seals
    assert not any("WEAKER" in each for each in key.frames)


def test_a_key_with_a_screen_keeps_a_stronger_protection_than_the_backups(home, main):
    key = home.empty_key(screen=True)
    key.store.protection.choose(modes.PIN)
    key.replug()
    assert key.store.protection.chosen is None
    assert home.restore(key=key).store.protection.mode == modes.PIN


def test_a_key_with_a_screen_uses_its_chip_for_the_backup_of_one_that_did(home, chip, blank_chip):
    home.set_up(modes.TPM, tpm=chip.tcti)
    key = home.restore(key=home.empty_key(screen=True, tpm=blank_chip.tcti))
    key.replug()
    assert key.store.protection.mode == modes.TPM and key.store.pin.locked


def test_a_key_with_a_screen_and_no_chip_loses_the_least_and_says_what(home, chip):
    home.set_up(modes.TPM, tpm=chip.tcti)
    key = home.restore(key=home.empty_key(screen=True))
    assert key.store.protection.mode == modes.PIN
    pages = [" ".join(each.split()) for each in key.frames]
    assert any("WEAKER key Protection: pin, and it was tpm." in each for each in pages)


@pytest.mark.parametrize("by_flag", [False, True])
def test_a_protection_that_the_owner_chose_holds_on_the_screen(home, by_flag):
    home.set_up(modes.PIN)
    key = home.empty_key(screen=True)
    if not by_flag:
        key.store.protection.choose(modes.FILE)
    home.restore(key=key, choices=Choices("file") if by_flag else None)
    assert key.store.protection.mode == modes.FILE


def test_a_key_that_has_heard_from_a_weaker_twin_says_so_on_any_computer(home, chip):
    main = home.set_up(modes.TPM, tpm=chip.tcti)
    home.carry(weaker_spare_of(home, main, modes.PIN), main)
    standing = home.at("laptop").standing(main)
    assert not standing.seals and standing.weaker_twin.endswith("weaker protection pin")


@pytest.mark.parametrize("has_heard", [False, True])
def test_a_forgotten_weaker_twin_counts_until_the_key_has_a_fresh_secret(home, has_heard):
    main = home.set_up(modes.PIN)
    spare = weaker_spare_of(home, main, modes.FILE)
    if has_heard:
        home.carry(spare, main)
    with plugged_in(main) as key:
        assert "run: qey protect pin" in qey(key, "doctor").out
        forget("spare", Status)
        assert qey(key, "info", "--json").json()["sealed"] is False
        assert "a weaker protection and back" in qey(key, "doctor").out
        qey(key, "protect", "file", "--allow-weaker", "--yes", typed=[PIN]).output()
        qey(key, "protect", "pin", "--yes", typed=[PIN, NEW_PIN]).output()
        assert qey(key, "info", "--json").json()["sealed"] is True


@pytest.mark.parametrize("is_updated", [False, True])
def test_a_forgotten_twin_counts_only_if_it_got_the_stronger_keys_secret(home, main, is_updated):
    spare = home.spare_of(main)
    with plugged_in(main) as key:
        qey(key, "protect", "pin", "--yes", typed=[PIN, NEW_PIN]).output()
    if is_updated:
        home.update(spare, choices=Choices(allow_weaker=True))
    forget("spare", Status)
    assert home.standing(main).seals is not is_updated


def test_a_forgotten_twin_counts_where_only_its_own_backup_is(home):
    main = home.set_up(modes.PIN)
    spare = weaker_spare_of(home, main, modes.FILE)
    home.at("laptop").back_up(spare)
    forget("spare", Status)
    assert not home.standing(main).seals


def test_a_forgotten_twin_does_not_count_for_a_key_restored_with_a_fresh_secret(home, main):
    home.spare_of(main)
    key = home.restore(choices=Choices("pin"))
    forget("spare", Status)
    assert home.standing(key).seals
