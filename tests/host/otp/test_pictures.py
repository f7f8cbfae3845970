"""QR codes in pictures as people really have them."""

import pytest
from PIL import Image, ImageOps

from qey.errors import QeyError
from tests.host.otp.samples import LINKS, ODD, USUAL, parsed, picture, qr_code, saved


def on_glass(colour):
    """Keep the code's modules in this colour, on a transparent ground of the same."""
    image = Image.new("RGB", qr_code(LINKS[0]).size, colour)
    image.putalpha(ImageOps.invert(qr_code(LINKS[0])))
    return image


PICTURES = {
    **{kind: lambda kind=kind: picture(LINKS[0], kind) for kind in ("JPEG", "GIF", "WEBP", "BMP")},
    "light on dark": lambda: saved(
        ImageOps.invert(ImageOps.expand(qr_code(LINKS[0]), (700, 90, 300, 500), "white"))
    ),
    "dark on transparent": lambda: saved(on_glass("black")),
    "light on transparent": lambda: saved(on_glass("white")),
    "grey on transparent": lambda: saved(on_glass("grey")),
    "turned": lambda: saved(qr_code(LINKS[0]).rotate(30, expand=True, fillcolor="white")),
}


@pytest.mark.parametrize("kind", PICTURES)
def test_the_account_is_found_once(kind):
    assert parsed(PICTURES[kind]()).accounts == [USUAL]


def test_each_code_of_a_picture_is_taken_or_named():
    page = Image.new("L", (900, 300), "white")
    page.paste(qr_code("https://example.com/get-the-app"), (10, 10))
    page.paste(qr_code(LINKS[0]), (300, 10))
    page.paste(ImageOps.invert(qr_code(LINKS[1])), (600, 10))
    result = parsed(saved(page))
    assert set(result.accounts) == {USUAL, ODD}
    assert [each.name for each in result.unfit] == ["A QR code in file"]


REFUSED = {
    "damaged picture": lambda: picture(LINKS[0])[:200],
    "No QR code": lambda: saved(Image.new("L", (99, 99))),
    "on a side": lambda: saved(Image.new("1", (70_000, 100))),
    "50,000,000 pixels": lambda: saved(Image.new("1", (8000, 7000))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_picture_that_gives_nothing_gets_its_cause(cause):
    with pytest.raises(QeyError, match=cause):
        parsed(REFUSED[cause]())
