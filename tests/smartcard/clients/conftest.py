import tempfile
from pathlib import Path

import pytest

from tests.support.computer import require_programs
from tests.support.desk import Desk, require_clients


@pytest.fixture
def desk():
    require_clients()
    require_programs()
    with tempfile.TemporaryDirectory() as home, Desk(Path(home)) as desk:
        yield desk
