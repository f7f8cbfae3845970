"""Several files of a boot drive change together, or not at all."""

import errno
from pathlib import Path

import pytest

from qey.errors import QeyError
from qey.host.card import drive
from tests.support.commands import snapshot

NEW = {"first": b"new 1", "added": b"new 2", "last": b"new 3"}
RENAMES = 5


@pytest.fixture
def card(tmp_path):
    for name in ("first", "last", "other"):
        (tmp_path / name).write_text(f"old {name}")
    return tmp_path


def fail_renames(monkeypatch, numbers, error, *, after=False):
    rename, count = Path.replace, iter(range(100))

    def failing(source, target):
        fails = next(count) in numbers
        if after or not fails:
            rename(source, target)
        if fails:
            raise error

    monkeypatch.setattr(Path, "replace", failing)


def test_all_are_replaced_and_nothing_is_left_over(card):
    before = snapshot(card)
    (card / "last.replaced").write_text("from a card that was pulled")
    drive.replace(card, NEW)
    assert snapshot(card) == before | NEW


@pytest.mark.parametrize("step", range(RENAMES))
def test_a_file_that_cannot_take_its_name_undoes_the_others(card, monkeypatch, step):
    before = snapshot(card)
    fail_renames(monkeypatch, {step}, PermissionError(errno.EACCES, "In use"))
    with pytest.raises(QeyError, match=r"cannot be replaced \(In use\).*nothing was replaced"):
        drive.replace(card, NEW)
    assert snapshot(card) == before


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("step", range(RENAMES))
def test_an_interruption_undoes_all(card, monkeypatch, step, after):
    before = snapshot(card)
    fail_renames(monkeypatch, {step}, KeyboardInterrupt(), after=after)
    with pytest.raises(KeyboardInterrupt):
        drive.replace(card, NEW)
    assert snapshot(card) == before


def test_a_failure_to_undo_is_told_and_a_second_run_mends_it(card, monkeypatch):
    before = snapshot(card)
    fail_renames(monkeypatch, {3, 4}, PermissionError(errno.EACCES, "In use"))
    with pytest.raises(QeyError, match="run this command again"):
        drive.replace(card, NEW)
    assert b"old first" in snapshot(card).values()
    drive.replace(card, NEW)
    assert snapshot(card) == before | NEW


def test_the_advice_outlasts_a_card_that_has_been_pulled(card, monkeypatch):
    fail_renames(monkeypatch, {3, 4}, OSError(errno.EIO, "Gone"))
    monkeypatch.setattr(drive, "_sync", lambda place: (place / "gone").stat())
    with pytest.raises(QeyError, match="run this command again"):
        drive.replace(card, NEW)
