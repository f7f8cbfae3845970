"""These run only under ``make test-image``."""

import itertools
import os

import pytest

from tests.image.card import Card
from tests.image.pi import Pi
from tests.image.usb import HIGH


@pytest.fixture(scope="session")
def flash(tmp_path_factory):
    """A newly flashed card, or a copy of one."""
    directory, numbers = tmp_path_factory.mktemp("cards"), itertools.count()
    yield lambda like=None: Card(directory / f"{next(numbers)}.img", like)
    for card in directory.iterdir():
        card.unlink()


@pytest.fixture(scope="session")
def plug_in():
    kit, speed = os.environ["QEY_KIT"], os.environ.get("QEY_SPEED", HIGH)
    return lambda card, **options: Pi(card, kit, speed=speed, **options)
