"""What the page says of backups and twins is true, and each problem has a button that mends it."""

import shutil

import pytest

from qey.host.backup.restoring import Choices
from qey.host.client import naming
from qey.host.manager.known import MOST_BACKUPS
from qey.shared import modes
from tests.host.backup.test_one_history import damage_a_row
from tests.host.support import PIN, accepts, add_passkey, qey
from tests.properties.kinds import ChallengeSecret
from tests.support.commands import forget_rights
from tests.support.household import delete, make, passkeys
from tests.support.owner import swap

SAFE = "This key is safe"


def plug_in(new_key, key, owner):
    """Move the card of a key in this process to the emulator, and unlock it."""
    key.close()
    swap(new_key, key.directory)
    assert accepts(new_key, PIN)
    owner.looks_away(False)


def stranger_of(home):
    code, home.code = home.code, None
    stranger, home.code = home.set_up(), code
    return stranger


def todo(new_key):
    return [it for it in qey(new_key, "doctor").out.splitlines() if it.startswith("todo")]


def test_the_view_lists_keys_and_backups_and_a_spare_is_dismissed(home, new_key, owner):
    main = home.set_up()
    spare, stranger = home.spare_of(main), stranger_of(home)
    for number in range(MOST_BACKUPS):
        make(main, str(number))
        last = home.back_up(main)
    new_key.unplug()
    said = owner.click("Backup").sees(last.name)
    assert said.count(".backup") == MOST_BACKUPS and "And 4 earlier backups." in said
    assert said.count("Its last backup here") == 3 and "UTC, with 10 passkeys." in said

    plug_in(new_key, stranger, owner)
    assert "behind" not in owner.sees("another key") + owner.click("Home").sees(SAFE)
    plug_in(new_key, spare, owner)
    said = owner.sees("This key may be behind")
    assert "Last brought up to\nthe backup of 'main' of" in said and "spare is behind" not in said
    plug_in(new_key, main, owner)
    assert "Its twin 'spare' lacks" in owner.sees("Your spare is behind")
    assert "Your spare is behind" in todo(new_key)[0]
    owner.click("Backup").sees("behind")
    owner.click("Home", "Dismiss").sees("reminding you of 'spare'")
    owner.click("Go on").sees(SAFE)
    assert "behind" not in owner.click("Backup").sees("dismissed") and not todo(new_key)


def test_a_check_says_whose_backup_it_is_and_what_it_lacks(home, new_key, owner):
    def check(file=None):
        owner.click("Backup", "Check a backup")
        if file:
            owner.click("More choices").choose_file(file)
        assert "newest" not in owner.text()
        owner.click("Go on").enter("Recovery code", str(home.code))
        if not file:
            owner.sees("several keys")
            owner.click("Go on")
            assert owner.step() == "choose"  # since none is chosen for the owner
            owner.click("'main'", "Go on")
        owner.sees("Nothing was changed")
        warns = owner.page.evaluate("Boolean(document.querySelector('.warning'))")
        return owner.done("Nothing was changed"), warns

    main, other = home.set_up(), home.set_up()
    home.do(other, lambda session: naming.rename_key(session, "work"))
    others, old = home.back_up(other), home.back_up(main)
    make(main, "ada")
    home.back_up(main)
    make(other, "bob"), make(other, "cy")
    damage_a_row(other, 1)
    partial = home.back_up(other)
    plug_in(new_key, main, owner)
    for file, words, warns in [
        (None, "is whole. It holds all of the key that is plugged in, 'main'", False),
        (old, "may lack some", True),
        (others, "It is NOT a backup of the key", True),
        (partial, "It is PARTIAL", True),
    ]:
        said, has_warned = check(file)
        assert words in said and has_warned == warns and ("whole" in said) == (file != partial)


def test_a_key_is_not_safe_without_a_whole_backup_here(home, new_key, owner):
    plug_in(new_key, home.set_up(), owner)
    forget_rights()
    owner.sees(SAFE)
    [file] = home.folder.glob("*.backup")
    file.write_bytes(file.read_bytes()[:-40] + bytes(8) + file.read_bytes()[-32:])
    assert "not on this computer" in owner.sees("A file among the backups is unreadable")
    owner.click("Backup").sees("damaged")
    file.unlink()
    assert SAFE not in owner.click("Home").sees("A backup is due")
    assert "A backup is due" in todo(new_key)[0]
    owner.click("Make a backup").enter("PIN", PIN).done("The backup holds")
    owner.sees(SAFE)


def test_each_unreadable_file_has_a_button_that_mends_it(home, new_key, owner, tmp_path):
    main = home.set_up()
    [cut], emptied = home.folder.glob("*.backup"), home.folder / "emptied.backup"
    make(main, "ada")
    flipped = home.back_up(main)
    plug_in(new_key, main, owner)
    forget_rights()
    owner.sees(SAFE)
    flipped.write_bytes(flipped.read_bytes()[:-40] + bytes(8) + flipped.read_bytes()[-32:])
    cut.write_bytes(cut.read_bytes()[:9]), emptied.touch()
    before = {each: each.read_bytes() for each in (cut, emptied, flipped)}
    for each in before:
        owner.sees(each.name)
        owner.click(f"Dismiss ({each}").sees(each.name)
        owner.click("Go on").is_back().until(lambda it=each: f"{it} is" not in owner.text())
    assert SAFE not in owner.sees("A backup is due")  # since to dismiss a file brings none back
    owner.click("Make a backup").enter("PIN", PIN).done("The backup holds")
    assert owner.sees(SAFE) and not todo(new_key)
    assert {each: each.read_bytes() for each in before} == before
    assert str(emptied) in qey(new_key, "restore", "--dry-run", typed=[home.code]).err

    cut.unlink(), emptied.unlink(), flipped.unlink()
    for has_second_place in False, True:
        (home.folder / "places.json").write_text("{")
        assert SAFE not in owner.sees("The second place is unknown")
        if has_second_place:
            owner.click("Choose a second place").enter("Folder", str(tmp_path)).done("from now on")
        else:
            owner.click("Dismiss", "Go on")
        owner.sees(SAFE)


@pytest.mark.parametrize("has_earlier", [True, False])
def test_a_key_from_a_partial_file_is_not_safe(home, new_key, owner, has_earlier):
    main = home.at("old").set_up()
    make(main, "ada"), make(main, "bob")
    whole = home.back_up(main)
    damage_a_row(main, 1)
    partial = home.back_up(main)
    home.at("desktop")
    owner.click("Restore a backup").choose_file(partial).click("Go on")
    owner.enter("Recovery code", str(home.code)).new_pin(PIN).done("lacks what was unreadable")
    assert SAFE not in owner.sees("This key came from a partial backup")
    assert "partial backup" in todo(new_key)[0]
    if has_earlier:
        owner.click("Update this key", "More choices").choose_file(whole).click("Go on")
        owner.enter("PIN", PIN).done("1 added")
    else:
        owner.click("Dismiss").sees("stays lost")
        owner.click("Go on")
    owner.sees(SAFE)


def test_a_new_computer_restores_from_a_folder_and_asks_what_to_keep(home, new_key, owner):
    ada = make(main := home.at("stick").set_up(), "ada")
    spare, stick = home.spare_of(main), home.folder
    delete(spare, ada), make(spare, "bob"), home.back_up(spare)
    home.at("desktop")
    owner.click("Restore a backup").enter("The folder with", str(stick / "no")).sees("no folder")
    owner.enter("The folder with", str(stick)).enter("Recovery code", str(home.code))
    owner.click("Do not delete example.com ada", "Update").new_pin(PIN).done("2 passkeys")
    add_passkey(new_key, "shop.example", "cy")
    assert SAFE in owner.click("Home").sees("up to date")
    owner.until(lambda: qey(new_key, "info", "--json").json()["backed_up"])  # by itself


def test_twins_with_different_codes_are_not_safe(home, new_key, owner, paper):
    spare = home.spare_of(main := home.set_up())
    main.close(), spare.close()
    new_key.flags = ["--recovery", str(paper.file)]
    plug_in(new_key, main, owner)
    qey(new_key, "backup", typed=[PIN]).output()
    assert SAFE not in owner.sees("its twin 'spare' needs another recovery code")
    new_key.flags = []
    plug_in(new_key, spare, owner)
    assert SAFE not in owner.sees("its twin 'main' needs another recovery code")
    owner.click("Backup", "Check a backup", "Go on").enter("Recovery code", str(paper.code))
    owner.done("The key that is plugged in has another recovery code")
    new_key.flags = ["--recovery", str(paper.file)]
    plug_in(new_key, spare, owner)
    qey(new_key, "backup", typed=[PIN]).output()
    assert not todo(new_key)


def test_a_weaker_twin_is_named_and_protected(home, new_key, owner):
    main = home.set_up(modes.PIN)
    spare = home.spare_of(main, Choices("file", allow_weaker=True))
    plug_in(new_key, main, owner)
    assert SAFE not in owner.sees("'spare' has the weaker protection file")
    owner.click("Protect the twin", "Go on").sees("not the weaker one")
    plug_in(new_key, spare, owner)
    owner.click("Go on").sees("Second factors will need the PIN")
    owner.click("Go on").enter("Current PIN", PIN).new_pin("dove jilu pesu niko")
    owner.done("protection is pin")
    plug_in(new_key, main, owner)
    assert "weaker" not in owner.sees("Plugged in: main") + owner.sees("Last backup")


def test_a_form_that_named_no_protection_makes_no_weaker_spare(home, new_key, owner, tmp_path):
    plug_in(new_key, home.set_up(modes.PIN), owner)
    owner.click("Backup", "Update the spare", "More choices", "Allow weaker")
    swap(new_key, tmp_path / "empty")
    owner.click("Go on").enter("Recovery code", str(home.code)).new_pin(PIN).done("a spare now")
    assert qey(new_key, "info", "--json").json()["protect"] == "pin"


def test_an_update_asks_first_and_keeps_what_is_ticked(home, new_key, owner):
    main = home.set_up()
    made = [make(main, name) for name in ("ada", "bob")]
    spare = home.spare_of(main)
    for each in made:
        delete(main, each)
    home.back_up(main)
    plug_in(new_key, spare, owner)
    owner.click("Backup", "Check a backup", "Go on").enter("Recovery code", str(home.code))
    owner.done("what a twin has changed or deleted since")
    owner.click("Home", "Update this key", "Go on").enter("PIN", PIN).sees("example.com ada")
    owner.press("Enter").is_back()  # which cancels
    owner.click("Update this key", "Go on").enter("PIN", PIN).click("Keep all")
    said = owner.click("Do not delete example.com ada", "Update").done("1 deleted")
    assert "ada" in said and "bob" not in said
    owner.click("Update the main key").sees("Plug in the main key")
    plug_in(new_key, main, owner)
    owner.click("Go on").enter("PIN", PIN).done("1 added")
    new_key.unplug(), spare.replug()
    assert passkeys(spare) == ["bob"]


def test_a_reset_offers_a_backup_first(home, new_key, owner):
    make(main := home.set_up(), "ada")
    forget_rights()
    plug_in(new_key, main, owner)
    assert "1 passkey" in owner.click("Settings", "Reset the key").sees("Make a backup first?")
    assert "in no backup" not in owner.click("Yes").enter("PIN", PIN).sees("holds all of it")
    owner.click("Cancel").is_back()
    assert passkeys(home.restore()) == ["ada"]


def test_a_key_is_renamed_and_a_key_that_was_kept_aside_is_chosen(home, new_key, owner):
    kind, main = ChallengeSecret(2), home.set_up()
    spare = home.spare_of(main)
    kind.make(main, PIN, "main's")
    theirs = kind.make(spare, PIN, "spare's")
    home.carry(spare, main)
    plug_in(new_key, main, owner)
    owner.click("Choose a key", "Challenge secret", "Go on").enter("PIN", PIN).done("is now")
    owner.click("Settings", "Rename the key").enter("Name", "n" * 33)
    assert owner.step() == "form"
    owner.enter("Name", "<b>Büro").sees("This key is now named <b>Büro.")
    assert "Plugged in: <b>Büro" in owner.click("Home").sees("Name\n<b>Büro")
    new_key.unplug(), main.replug(), main.token()
    kind.prove(main, PIN, "", theirs)


def test_set_up_offers_a_second_place_which_is_seen_moved_and_ended(new_key, owner, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    (synced := tmp_path / "synced").mkdir()
    owner.click("Set up the key").enter("A second place", "stick").sees("Give the folder's whole")
    owner.enter("A second place", str(stick)).new_pin(PIN).take_down_code()
    owner.done(f"Backups go to {stick} too")
    assert f"and to {stick}." in owner.click("Backup").sees("two copies")
    shutil.rmtree(stick)
    owner.sees("which is not there now")
    assert SAFE not in owner.click("Home").sees("The second place is missing")
    owner.click("Choose a second place", "Go on").sees("There is no folder")
    owner.enter("Folder", f'"{synced}"').done("from now on")
    owner.sees(SAFE)
    owner.click("Backup", "End the second place", "Go on").sees("lost with this computer")
    assert len([*synced.glob("*.backup")]) == 1
