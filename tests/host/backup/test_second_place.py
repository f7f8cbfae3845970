"""The second place for backups, on the command line."""

import json

import pytest

from qey.errors import QeyError
from qey.host.folders import places
from qey.host.folders.places import Places
from tests.host.support import Terminal, needs_terminal, plugged_in, qey
from tests.support.household import make, passkeys
from tests.support.rig import PIN


@pytest.fixture
def stick(tmp_path):
    (tmp_path / "a stick").mkdir()
    return tmp_path / "a stick"


def backups(folder):
    return {each.name: each.read_bytes() for each in folder.glob("*.backup")}


def back_up(key, *flags):
    return qey(key, "backup", *map(str, flags), typed=[PIN])


def test_copy_to_is_remembered_until_no_copy(home, main, spare, stick):
    make(spare, "ada")
    of_spare = home.back_up(spare)
    with plugged_in(main) as key:
        assert "There is no folder" in back_up(key, "--copy-to", stick / "absent").refusal()
        assert "the usual folder" in back_up(key, "--copy-to", home.folder).refusal()
        for flags in ("--copy-to", stick), ():
            done = back_up(key, *flags)
            [file] = (each for each in home.folder.iterdir() if done.output() == f"{each}\n")
            assert f"A copy is in {stick / file.name}" in done.err
        copied = backups(stick)
        assert copied.items() <= backups(home.folder).items() and of_spare.name in copied
        assert "A copy" not in back_up(key, "--no-copy").err + back_up(key).err
    assert backups(stick) == copied
    assert passkeys(home.at(stick.name).restore()) == ["ada"]


def test_a_place_that_is_absent_is_reported_and_stops_nothing(main, stick):
    with plugged_in(main) as key:
        back_up(key, "--copy-to", stick).output()
        stick.rename(stick.with_name("away"))
        for done in back_up(key), qey(key, "info"), qey(key, "doctor"):
            assert f"{stick}, is not there" in done.output() + done.err
    assert not stick.exists()


@needs_terminal
@pytest.mark.parametrize("wanted", [False, True])
def test_set_up_offers_a_second_place(home, paper, stick, wanted):
    with plugged_in(home.empty_key()) as key, Terminal(key, "setup", "--existing-code") as terminal:
        terminal.answer("recovery code: ", paper.code)
        terminal.answer("new PIN: ", PIN)
        terminal.answer("again: ", PIN)
        terminal.answer("a stick, or nothing: ", stick / "absent")
        terminal.answer("There is no folder", f'"{stick}"' * wanted)
        assert terminal.status() == 0
    assert Places.read().second == (stick if wanted else None)
    assert backups(stick) == (backups(home.folder) if wanted else {})
    assert ("--copy-to" in terminal.screen) != wanted


def test_an_unreadable_note_of_the_places_is_reported_kept_and_stops_nothing(home, main, stick):
    (note := home.folder / "places.json").write_text('{"second": ')
    make(main, "ada")
    with plugged_in(main) as key:
        checked = qey(key, "restore", "--dry-run", typed=[home.code])
        for done in checked, back_up(key), back_up(key, stick / "named"), qey(key, "info"):
            assert done.status == 0 and f"{note} cannot be read" in done.err
        back_up(key, "--copy-to", stick / "absent").refusal()
        with pytest.raises(QeyError, match="cannot be read"):
            places.dismiss(b"a spare")
        assert note.read_text() == '{"second": ' and passkeys(home.restore()) == ["ada"]
        assert "cannot be read" not in back_up(key, "--copy-to", stick).err
    assert Places.read().second == stick
    assert note.with_name("places.json.unreadable").read_text() == '{"second": '


@pytest.mark.parametrize(
    "wrong",
    [
        {"second": 1},
        {"second": "not/a/whole/path"},
        {"named": "/"},
        {"named": ["/a\0b"]},
        {"named": ["/\ud800"]},
        {"dismissed": "00"},
        {"dismissed": [[]]},
        "[" * 100_000,
    ],
    ids=lambda wrong: ascii(wrong)[:30],
)
def test_a_note_of_another_form_is_unreadable(home, wrong):
    home.folder.mkdir()
    empty = {"second": None, "named": [], "dismissed": []}
    text = wrong if isinstance(wrong, str) else json.dumps(empty | wrong)
    (home.folder / "places.json").write_text(text)
    with pytest.raises(QeyError, match="cannot be read"):
        Places.read()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_note_that_notepad_has_saved_is_read(home, stick, encoding):
    home.folder.mkdir()
    noted = {"second": str(stick / "Bü"), "named": [], "dismissed": []}
    text = json.dumps(noted, indent=2, ensure_ascii=False)
    (home.folder / "places.json").write_text(text, encoding, newline="\r\n")
    assert Places.read() == Places(stick / "Bü")
