import contextlib

import pytest

from tests.support.household import Household
from tests.support.sessions import SessionRig
from tests.support.twins import Twins


@pytest.fixture
def twins(tmp_path, cheap_pins):
    with (
        contextlib.closing(SessionRig(tmp_path / "main")) as main,
        contextlib.closing(SessionRig(tmp_path / "spare")) as spare,
    ):
        twins = Twins(main, spare)
        twins.update(code=twins.code)
        yield twins


@pytest.fixture
def home(tmp_path, monkeypatch, cheap_pins):
    with Household(tmp_path, monkeypatch) as household:
        yield household


@pytest.fixture
def main(home):
    return home.set_up()


@pytest.fixture
def spare(home, main):
    return home.spare_of(main)
