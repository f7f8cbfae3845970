"""What a key on USB makes of a bad card, where an emulator would stop."""

import contextlib

import pytest

from qey import config
from qey.key.board.base import Fault
from qey.key.startup import Holdings
from qey.storage.errors import StoreError
from qey.storage.medium import disk
from qey.storage.store import Store


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "require_durable", lambda directory: None)
    with contextlib.ExitStack() as opened:

        def start(bad_settings=None, **flags):
            settings = config.load(state=str(tmp_path / "key"), **flags)
            holdings = Holdings(settings, opened, bad_settings)
            holdings.start()
            return holdings

        yield start


def test_a_bad_recovery_file_stops_only_backups(start, paper):
    paper.file.write_bytes(paper.file.read_bytes()[:-1])
    holdings = start(recovery=str(paper.file))
    assert holdings.store and (holdings.fault, holdings.recovery) == (None, None)
    assert "is damaged" in holdings.troubles["recovery"]


def test_bad_settings_make_no_store(start, tmp_path):
    holdings = start("The cause.")
    assert (holdings.store, holdings.fault, holdings.cause) == (None, Fault.SETTINGS, "The cause.")
    assert not (tmp_path / "key").exists()


@pytest.mark.parametrize("bad_settings", [None, "The cause."])
def test_no_pin_is_checked_where_attempts_are_forgotten(start, tmp_path, monkeypatch, bad_settings):
    def forgets(directory):
        raise StoreError("It forgets everything.")

    Store.open(tmp_path / "key").close()
    monkeypatch.setattr(disk, "require_durable", forgets)
    holdings = start(bad_settings)
    assert holdings.fault and holdings.store is None
