"""What can be read, at the sizes of a phone, a projector and a laptop."""

import itertools
import re

import pytest

IN_VIEW = """{
    const box = e.getBoundingClientRect();
    return box.height > 0 && box.top >= 0 && box.bottom <= innerHeight;
}"""

UNCOVERED = """{
    const box = e.getBoundingClientRect();
    const shows = (y) => document.elementFromPoint(box.left + 20, y) === e;
    return shows(box.top + 1) && shows(box.bottom - 1);
}"""

# The texts that break across lines, or leave their own cell or the window.
SPOILT = """[...document.querySelectorAll(
    "#chart td, #chart tbody th, #chart th + th, #result > :not(.minor) dd"
)].filter((cell) => cell.checkVisibility()).filter((cell) => {
    const text = new Range();
    text.selectNodeContents(cell);
    const lines = [...text.getClientRects()];
    const edge = Math.min(cell.getBoundingClientRect().right, document.documentElement.clientWidth);
    return lines.length !== 1 || lines[0].right > edge;
}).map((cell) => cell.textContent)"""


def test_a_projector_shows_the_result_and_the_chart_without_scrolling(visitor):
    visitor.press("compare")
    visitor.press("register")
    assert visitor.page.evaluate("scrollY") == 0
    for element in "status", "result", "chart", "compare", "sign-in-nameless":
        assert visitor.ask(element, IN_VIEW), element


# The last is what a browser's own bars leave of a 960 by 720 window.
@pytest.mark.parametrize("size", [(375, 667), (960, 720), (960, 560)])
def test_an_error_is_in_view_from_any_button(visitor, size):
    visitor.resize(*size)
    visitor.plug_in(protocol="u2f", hasResidentKey=False, hasUserVerification=False)
    for button in "compare", "register", "sign-in-nameless":
        visitor.press(button, "error")
        assert visitor.ask("status", IN_VIEW) and visitor.ask(button, UNCOVERED), button


@pytest.mark.parametrize("name", ["ada", "W" * 64], ids=len)
def test_a_phone_shows_who_signed_in(visitor, name):
    visitor.resize(375, 667)
    visitor.enter(name)
    visitor.page.evaluate("scrollTo(0, 0)")
    assert f"Signed in as {name}." in visitor.press("sign-in-nameless")
    for element in "status", "result-user", "result-flags", "sign-in":
        assert visitor.ask(element, UNCOVERED), element
    assert visitor.ask("status", "e.getBoundingClientRect().right") <= 375


@pytest.mark.parametrize("size", [(375, 667), (800, 600), (960, 720)])
def test_tab_goes_along_each_line_and_down_the_page(visitor, size):
    visitor.resize(*size)
    controls = "[...document.querySelectorAll('.card :is(input, select, button)')].map(e => e.id)"
    first, *rest = visitor.page.evaluate(controls)
    visitor.ask(first, "e.focus()")
    assert [visitor.tab() for _ in rest] == rest
    boxes = [visitor.ask(id, "e.getBoundingClientRect().toJSON()") for id in (first, *rest)]
    for before, after in itertools.pairwise(boxes):
        beside = after["left"] > before["left"] and abs(after["top"] - before["top"]) < 5
        assert beside or after["top"] >= before["bottom"], (before, after)


@pytest.mark.parametrize("seconds", [8, 123])
def test_the_chart_is_readable_at_every_width(visitor, seconds):
    visitor.take_seconds(seconds)
    visitor.press("compare")
    assert seconds < 10 or re.fullmatch(r"\d{3}\.\d s", visitor.text("result-time"))
    for width in 375, 560, 920, 960, 1130, 1920:
        visitor.resize(width, 900)
        assert visitor.page.evaluate(SPOILT) == [], width
        assert visitor.ask("chart", "e.getBoundingClientRect().right") <= width
        assert visitor.page.evaluate("document.documentElement.scrollWidth") <= width
        assert max(visitor.bars()) > 60
