"""What ``qey restore``, ``reset``, ``info`` and ``doctor`` make of the backups on a computer."""

import re

import pytest

from qey.errors import QeyError
from qey.shared.vendor import table
from tests.host.backup.test_one_history import damage_a_row
from tests.host.support import Terminal, needs_terminal, plugged_in, qey
from tests.support import vendor
from tests.support.household import make, passkeys
from tests.support.owner import swap
from tests.support.rig import PIN


@pytest.fixture
def office(home, main):
    """Another key with the main key's recovery code."""
    make(main, "ada"), home.back_up(main)
    make(office := home.set_up(), "bob")
    vendor.call(office, table.RENAME_KEY, "office")
    return home.back_up(office)


def dry_run(home, key, *files):
    return qey(key, "restore", "--dry-run", *map(str, files), typed=[home.code]).output()


def test_a_script_must_name_the_file_if_the_code_fits_several_keys(home, office):
    with plugged_in(new := home.empty_key()) as key:
        done = qey(key, "restore", typed=[home.code, PIN])
        assert done.status == 1 and "several keys" in done.err and "'main'" in done.err
        assert re.search(f"'office', .* 1 passkey: {re.escape(str(office))}", done.err)
        done = qey(key, "restore", str(office), typed=[home.code, PIN])
        assert done.output() == "Restored the key's secrets and 1 passkey to the key.\n"
        assert "Warning" not in done.err
    assert passkeys(new) == ["bob"]


@needs_terminal
def test_a_terminal_chooses_among_several_keys(home, office):
    with plugged_in(new := home.empty_key()) as key, Terminal(key, "restore") as terminal:
        terminal.answer("recovery code: ", home.code)
        terminal.answer("nothing to stop: ", "1 2")
        [number] = re.findall(r"(\d) +'office'", terminal.screen)
        terminal.answer("1 2\r\nType its number", number)
        terminal.answer("new PIN: ", PIN)
        terminal.answer("again: ", PIN)
        assert terminal.status() == 0
    assert passkeys(new) == ["bob"]


def test_the_line_of_a_key_has_all_its_files(home, main, spare, office):
    make(spare, "cy")
    files = home.back_up(main), home.back_up(spare)
    [line] = re.findall("  'main'.*", qey(None, "restore", "--dry-run", typed=[home.code]).err)
    assert all(str(each) in line for each in files) and str(office) not in line


def test_twins_that_share_no_proof_are_joined_only_if_the_owner_says_so(home, paper):
    home.code, main = paper.code, home.empty_key(recovery=paper.code.recipient())
    main.register()
    spare = home.spare_of(main)
    main.pin.set_pin(PIN)
    for key, name in (main, "ada"), (spare, "bob"):
        make(key, name), home.back_up(key)
    with pytest.raises(QeyError, match="twins together"):
        home.restore()
    assert passkeys(restored := home.restore(chooses="twins together")) == ["ada", "bob"]
    assert restored.store.name == "main" and passkeys(home.restore()) == ["ada", "bob"]


@needs_terminal
def test_a_dry_run_speaks_of_the_key_that_is_there_when_it_ends(home, main, new_key):
    file, stranger = home.back_up(main), home.set_up()
    main.close(), stranger.close()
    swap(new_key, main.directory)
    with Terminal(new_key, "restore", "--dry-run", str(file)) as terminal:
        terminal.expect("recovery code: ")
        swap(new_key, stranger.directory)
        terminal.answer("recovery code: ", home.code)
        assert terminal.status() == 0
    assert "NOT a backup of the key that is plugged in" in terminal.screen


def test_a_dry_run_compares_the_backup_with_the_key(home, main, office):
    stale = home.back_up(main)
    make(main, "cy")
    last = home.back_up(main)
    with plugged_in(main) as key:
        assert "It holds all of the key that is plugged in, 'main'" in dry_run(home, key, last)
        assert "NOT a backup of the key that is plugged in" in dry_run(home, key, office)
        assert "may lack some of what that holds.\n" in dry_run(home, key, stale)
        last.rename(away := home.folder.with_name("away"))
        assert f"as {last.name}, and not on this computer" in dry_run(home, key, stale)
    make(main, "dee")
    with plugged_in(main) as key:
        assert "'main', and lacks 1 passkey" in dry_run(home, key, away)


def test_a_dry_run_does_not_pass_an_old_paper_for_the_keys(home, main, paper):
    old = home.back_up(main)
    with plugged_in(main, "--recovery", paper.file) as key:
        qey(key, "backup", typed=[PIN]).output()
        done = qey(key, "restore", "--dry-run", typed=[home.code])
        assert done.status == 1 and "has another recovery code" in done.err
        assert "is whole" in dry_run(home, key, old)
        assert "holds all" in qey(key, "restore", "--dry-run", typed=[paper.code]).output()


def test_a_dry_run_calls_a_partial_backup_so_and_joins_it_with_the_whole(home, main):
    make(main, "ada"), home.back_up(main)
    make(main, "bob")
    damage_a_row(main, 1)
    partial = home.back_up(main)
    with plugged_in(main) as key:
        alone, joined = dry_run(home, key, partial), dry_run(home, key)
        assert "partial, since the card is damaged" in qey(key, "info").output()
    assert "PARTIAL" in alone and "whole" not in alone and "ada" not in alone
    assert "together are whole" in joined and "ada" in joined and "bob" in joined


def test_a_computer_without_the_backup_says_so(home, main):
    make(main, "ada")
    file = home.back_up(main)
    missing = rf"made \d{{4}}-.* as {file.name}, and not on this computer"
    with plugged_in(main) as key:
        assert re.search("Last backup +up to date", qey(key, "info").output())
        assert "last backup: up to date" in qey(key, "doctor").output()
        assert f"last backup holds all of it: {file}" in qey(key, "reset").err
        home.at("laptop")
        assert qey(key, "info", "--json").json()["backed_up"] is False
        for command in "info", "doctor", "reset":
            said = "".join(qey(key, command)[1:])
            assert re.search(missing, said) and "qey backup" in said
            assert "up to date" not in said and "holds all" not in said


@needs_terminal
@pytest.mark.parametrize("wanted", [False, True])
def test_a_reset_offers_to_make_a_backup_first(home, main, wanted):
    make(main, "ada"), home.back_up(main)
    home.at("laptop")
    with plugged_in(main) as key, Terminal(key, "reset") as terminal:
        terminal.answer("Make a backup first? [y/N] ", "ny"[wanted])
        if wanted:
            terminal.answer("Enter the PIN", PIN)
        terminal.expect("Erase the key? [y/N] ")
        key.replug()
        terminal.answer("Erase the key? [y/N] ", "y")
        assert terminal.status() == 0
    assert ("holds all of it" in terminal.screen) == home.folder.exists() == wanted
    assert main.store.empty and (not wanted or passkeys(home.restore()) == ["ada"])
