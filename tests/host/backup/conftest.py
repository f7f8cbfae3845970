import contextlib

import pytest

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
