"""Turns a frame into pixels, in the Terminus font of Debian's console-setup-linux.

A drawing library would cost more of the boot than all the rest of the screen.
"""

import functools
import struct
import zlib
from pathlib import Path

from qey.key.screen.words import ROWS, Frame

FONT = Path("/usr/share/consolefonts/Uni2-Terminus12x6.psf.gz")
WIDTH, HEIGHT = 128, 64

_PSF2 = struct.Struct("<8xI4xII8x")  # the header's size, the number of glyphs, and each one's size
_GLYPH_WIDTH, _BLANK_ROWS = 6, 2  # two of a glyph's twelve rows are left out
_PITCH, _BAR = 10, 11


def pixels(frame: Frame) -> bytes:
    """Draw a frame as the SSD1306 holds it.

    That is 8 pages of 128 columns, with the lowest bit at the top.
    """
    columns = [0] * WIDTH
    if frame.title:
        body_top = _BAR + 1
        hint_top = body_top + ROWS * _PITCH + 1
        rows = [(1, frame.title), (hint_top + 1, frame.hint)]
        rows += [(body_top + index * _PITCH, text) for index, text in enumerate(frame.body)]
        for top, text in rows:
            strokes = (stroke for character in text for stroke in _glyph(character))
            for x, stroke in zip(range(1, WIDTH), strokes, strict=False):
                columns[x] |= stroke << top
        bars = (1 << _BAR) - 1 | (1 << HEIGHT) - (1 << hint_top)
        columns = [column ^ bars for column in columns]
    by_column = b"".join(column.to_bytes(HEIGHT // 8, "little") for column in columns)
    return b"".join(by_column[page :: HEIGHT // 8] for page in range(HEIGHT // 8))


@functools.cache
def font() -> bytes:
    """Read and unpack the font's file, or raise OSError."""
    return zlib.decompress(FONT.read_bytes(), wbits=31)


@functools.cache
def _glyph(character: str) -> tuple[int, ...]:
    """Return a character's columns of pixels.

    The font has ASCII in its own places, with a byte for each row.
    """
    header, _, size = _PSF2.unpack_from(font())
    place = ord(character) if character.isascii() else _places()[character]
    rows = font()[header + place * size :][:size]
    # A letter with an accent moves down, as far as it has room below.
    above, below = len(rows) - len(rows.lstrip(b"\0")), len(rows) - len(rows.rstrip(b"\0"))
    rows = rows[max(min(above, _BLANK_ROWS), _BLANK_ROWS - below) :][:_PITCH]
    return tuple(
        sum((row >> 7 - x & 1) << y for y, row in enumerate(rows)) for x in range(_GLYPH_WIDTH)
    )


@functools.cache
def _places() -> dict[str, int]:
    """Map each character to its glyph's place.

    The table after the glyphs lists the characters that each stands for.
    """
    header, count, size = _PSF2.unpack_from(font())
    entries = font()[header + count * size :].split(b"\xff")
    singles = (entry.partition(b"\xfe")[0].decode() for entry in entries)
    return {character: place for place, each in enumerate(singles) for character in each}
