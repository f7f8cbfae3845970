"""A key is replaced while its twins, and other people's keys, go on."""

import pytest

from qey.errors import QeyError
from qey.host.backup import refreshing, saving
from qey.host.backup.spares import forget
from qey.shared.vendor.status import Status
from tests.host.support import plugged_in, qey
from tests.support.commands import forget_rights
from tests.support.household import delete, make, passkeys
from tests.support.rig import PIN


def status_of(home, key):
    return lambda: home.do(key, lambda session: session.qey_status())


def behind(home, key):
    return [each.about.key_name for each in home.standing(key).behind()]


@pytest.fixture
def spare(home, main):
    """It has deleted the main key's two passkeys, and made one of its own."""
    made = [make(main, name) for name in ("ada", "bob")]
    spare = home.spare_of(main)
    for each in made:
        delete(spare, each)
    make(spare, "cy"), home.back_up(spare)
    return spare


@pytest.mark.parametrize("is_given_up", [False, True])
def test_a_restore_asks_before_a_twins_deletion_takes_anything(home, main, spare, is_given_up):
    if is_given_up:
        forget("spare", Status)
    with plugged_in(main) as key:
        checked = qey(key, "restore", "--dry-run", typed=[home.code]).output()
        assert "A restore also takes in what a twin has changed or deleted" in checked
        assert "Name that file to the restore" in qey(key, "reset").err
    restored = home.restore(keeps=["ada"])
    assert home.owner.losses == ["delete  example.com  ada", "delete  example.com  bob"]
    assert passkeys(restored) == ["ada", "cy"]
    assert home.restored.remarks()[0] == "Deleted, as on its twin:\n  example.com  bob"
    home.update(spare)
    assert passkeys(spare) == ["ada", "cy"]


def test_a_restore_asks_nothing_about_what_the_main_key_itself_has_deleted(home, main):
    made = make(main, "ada")
    home.spare_of(main)
    delete(main, made), home.back_up(main)
    with plugged_in(main) as key:
        assert "Name that file" not in qey(key, "reset").err
    assert passkeys(home.restore()) == [] and not home.owner.losses


@pytest.mark.parametrize("command", ["restore", "spare"])
def test_a_script_is_told_what_a_twins_deletion_has_taken(home, spare, command):
    with plugged_in(home.empty_key()) as key:
        done = qey(key, command, typed=[home.code, PIN])
    assert "Deleted, as on its twin:\n  example.com  ada\n  example.com  bob" in done.out + done.err


def test_a_screen_names_a_twins_deletions_and_keeps_them_for_one_who_only_agrees(home, spare):
    key = home.restore(key=home.empty_key(screen=True))
    assert any("deleted:\n- example.com\n  ada\n- example.com" in each for each in key.frames)
    assert not any("DELETES" in each for each in key.frames)
    assert not any("Deleted" in str(each) for each in home.restored.remarks())
    key.fit_screen(False)
    assert passkeys(key) == ["ada", "bob", "cy"]
    home.update(key), home.update(spare)
    assert passkeys(key) == passkeys(spare) == ["ada", "bob", "cy"]


def test_a_screen_follows_a_twins_deletions_if_the_owner_chooses_that(home, spare):
    key = home.restore(key=home.empty_key(screen=True), on_screen={"* Keep": "down"})
    assert any("It DELETES 2." in each for each in key.frames)
    assert "example.com  ada" in home.restored.remarks()[0]
    key.fit_screen(False)
    assert passkeys(key) == ["cy"]


@pytest.mark.parametrize("page", ["On a twin, you have", "On this key"])
def test_a_restore_that_is_stopped_at_a_twins_deletions_leaves_the_key_empty(home, spare, page):
    key = home.empty_key(screen=True)
    with pytest.raises(QeyError, match="declined on the key"):
        home.restore(key=key, on_screen={page: "b"})
    assert key.store.empty


def test_a_screen_names_a_setting_that_a_twin_has_turned_off_and_keeps_it(home, main):
    main.config().toggle_always_uv()
    spare = home.spare_of(main)
    spare.config().toggle_always_uv(), home.back_up(spare)
    key = home.restore(key=home.empty_key(screen=True))
    assert any("weakened:\n- (setting)" in each for each in key.frames)
    assert key.ctap.get_info().options["alwaysUv"]


@pytest.mark.parametrize("is_spare", [False, True])
def test_the_backups_of_a_new_key_refresh_themselves(home, main, is_spare):
    key = home.spare_of(main) if is_spare else home.restore()
    make(key, "ada")
    home.do(key, refreshing.fresh_status)
    assert home.standing(key).backed_up


def test_a_restored_key_beside_the_first_is_reported_when_it_is_behind(home, main):
    second = home.restore()
    make(second, "ada"), home.back_up(second)
    assert behind(home, second) == []  # since the first may well be dead
    home.update(main)
    make(main, "bob"), home.back_up(main)
    assert behind(home, main) == ["main"]
    home.update(second)
    make(second, "cy"), home.back_up(second)
    assert behind(home, main) == [] and behind(home, second) == ["main"]
    assert behind(home, home.restore()) == []


def test_to_forget_a_spare_leaves_that_of_an_unrelated_key(home, main):
    home.spare_of(main)
    home.code = None
    home.spare_of(other := home.set_up())
    for key in main, other:
        make(key, "ada"), home.back_up(key)
    with pytest.raises(QeyError, match="plug in a twin of the one that you mean"):
        forget("spare", Status)
    with plugged_in(other) as key:
        qey(key, "spare", "--forget", "spare").output()
    assert (behind(home, main), behind(home, other)) == (["spare"], [])


def test_a_backup_that_only_the_stick_has_is_copied_to_this_computer(home, main, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    for computer in "desktop", "laptop":
        home.at(computer), saving.copy_to(stick)
    make(main, "ada"), home.back_up(main)
    home.at("desktop")
    forget_rights()  # since to copy a file needs none
    with plugged_in(main) as key:
        assert f"usual folder for backups, {home.folder}, lacks" in qey(key, "doctor").out
        qey(key, "name", "desk", typed=[PIN]).output()
        assert "usual folder" not in qey(key, "doctor").out
    stick.rename(tmp_path / "lost")
    assert passkeys(home.restore()) == ["ada"]


def test_a_wrong_clock_is_named_once_and_before_the_screen_restores(home, main):
    key = home.at("desktop", days_ahead=-400).empty_key(screen=True)
    with pytest.raises(QeyError, match="declined on the key"):
        home.restore(key=key, on_screen={"Restore": "b"})
    assert "set the clock before you restore" in home.told
    home.restore(key=key)
    assert home.told.count("set the clock") == 1


def test_an_update_that_lost_its_backup_is_finished_by_another(home, main, spare, monkeypatch):
    with monkeypatch.context() as cut:
        cut.setattr(saving, "after_new_secret", lambda *arguments: None)
        home.update(main)
    assert home.standing(main).ahead()
    home.update(main)
    assert home.standing(main).backed_up and not home.standing(main).ahead()
