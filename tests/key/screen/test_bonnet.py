"""The bonnet's switches and pixels, and doing without it. tests/image has the bus itself."""

import os
import re
import sys

import pytest
from PIL import Image

from qey import config
from qey.key import hardware
from qey.key.board import pins
from qey.key.screen import drawing, wiring, words
from qey.key.screen.bonnet import Debouncer
from qey.key.screen.flow import Press
from qey.key.screen.pages import Switch
from qey.key.screen.words import COLUMNS, Frame
from tests.support import needs
from tools import screen_picture


def presses(samples, switch=Switch.A):
    """When each began. ``samples`` has a character for every 10 ms: ``_`` is up, and ``v`` down."""
    debouncer = Debouncer(switch)
    events = [debouncer.sample(char == "v", index / 100) for index, char in enumerate(samples)]
    return [round(event.began * 100) for event in events if isinstance(event, Press)]


@pytest.mark.parametrize(
    ("samples", "began"),
    [
        ("_____vvvvvv", [5]),
        ("_____v_v_vvvvvv_vvvvvv_____vvvvv", [5, 27]),
        ("_____" + "v" * 200, [5]),
        ("v" * 50 + "_v" * 9 + "v" * 9, []),
        ("_____vv_____", []),
    ],
    ids=["clean", "bouncing", "held", "stuck", "noise"],
)
def test_a_press_begins_at_its_first_contact(samples, began):
    assert presses(samples) == began


def test_only_up_and_down_repeat():
    assert len(presses("_____" + "v" * 100, Switch.UP)) == 5


@pytest.fixture
def _font():
    if not drawing.FONT.exists():
        needs.unmet("needs Debian's console-setup-linux")


@pytest.mark.usefixtures("_font")
def test_every_character_has_pixels_of_its_own_in_every_place():
    characters = [chr(number) for number in range(32, 127)]
    assert len({drawing.pixels(Frame("t", (" " * (COLUMNS - 1) + c,))) for c in characters}) == 95
    for text in ("gjy_|", "ABC^'"):
        assert len({drawing.pixels(Frame("t", ("",) * row + (text,))) for row in range(4)}) == 4
    assert drawing.pixels(Frame()) == bytes(1024)


@pytest.mark.usefixtures("_font")
def test_every_letter_that_a_name_may_keep_can_be_drawn():
    letters = re.findall(f"[{words.LETTERS}]", "".join(map(chr, range(0x2000))))
    drawn = {letter: drawing.pixels(Frame("t", (letter,))) for letter in [*letters, *"aeEIOu "]}
    assert len(letters) > 300 and list(drawn.values()).count(drawn[" "]) == 1
    for alike in ("aàáâä", "EÈÉÊË", "OÖ", "uüú", "ий"):
        assert len({drawn[letter] for letter in alike}) == len(alike), alike


@pytest.mark.usefixtures("_font")
def test_the_manuals_picture_is_what_the_code_draws():
    with Image.open(screen_picture.PICTURE) as picture:
        assert picture.tobytes() == screen_picture.picture().tobytes()


class Header:
    """In place of RPi.GPIO."""

    BCM = OUT = IN = LOW = PUD_UP = None

    def __init__(self):
        self.claimed, self.down = set(), set()
        self.setwarnings = self.setmode = self.output = lambda *_: None
        self.cleanup = self.claimed.difference_update

    def setup(self, pin, direction, **more):
        self.claimed.add(pin)

    def input(self, pin):
        return pin not in self.down


@pytest.fixture
def header(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "RPi.GPIO", header := Header())
    monkeypatch.setattr(wiring, "BUS", str(tmp_path / "no bus"))
    return header


@pytest.mark.parametrize(
    ("screen", "claimed", "trouble"),
    [("auto", {5, 16, 26}, False), ("ssd1306", {5, 16, 26}, True), ("none", {16, 26}, False)],
)
def test_with_no_display_a_is_a_plain_button(header, screen, claimed, trouble):
    opened = hardware.open_hardware(config.load(screen=screen))
    assert (opened.screen, header.claimed, bool(opened.trouble)) == (None, claimed, trouble)
    opened.close()
    assert header.claimed == set()


def test_a_stuck_a_does_not_hide_the_button(header):
    header.down = {5}
    both = pins.WithSecondButton(pins.open_pins("gpio", 16, 26), pins.open_switches("gpio", [5]))
    seen = []
    for header.down in ({5}, {5, 26}, set(), {5}):
        seen.append(both.pressed())
    assert seen == [False, True, False, True]


@pytest.mark.usefixtures("_font")
@pytest.mark.parametrize(("settings", "used"), [({}, True), ({"button_pin": 5}, False)])
def test_a_display_that_answers_is_used_unless_its_pins_are_taken(
    header, monkeypatch, settings, used
):
    monkeypatch.setattr(wiring, "open_bus", lambda: os.open(os.devnull, os.O_RDWR))
    opened = hardware.open_hardware(config.load(**settings))
    opened.close()
    assert (bool(opened.screen), bool(opened.trouble)) == (used, not used)


def test_an_emulator_never_probes_the_computers_own_bus(monkeypatch):
    monkeypatch.delattr(wiring, "open_bus")
    assert hardware.open_hardware(config.load(transport="udp", presence="never")).screen is None
