"""Talking to the owner. Results go to standard output, all else to standard error."""

import json
import sys
import unicodedata
from collections.abc import Sequence
from typing import Self

from qey.errors import QeyError

_LONG_LISTING = 50


def harmless(text: str) -> str:
    """Spell out as escapes what a terminal would obey, hide or fail to encode."""
    visible = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = sys.stdout.encoding or "ascii"
    return visible.encode(encoding, "backslashreplace").decode(encoding)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[harmless(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (c + " " * (width - _width(c)) for c, width in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.category(c) == "Mn" for c in text)


def print_json(value: object) -> None:
    """As printable ASCII, which is faithful and harmless at once."""
    print(json.dumps(value, indent=2, ensure_ascii=True))


def tell(message: str, end: str = "\n") -> None:
    print(message, end=end, file=sys.stderr, flush=True)


def counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def require_way_to_confirm(*, yes: bool) -> None:
    if not yes and not sys.stdin.isatty():
        raise QeyError("This cannot be undone and there is no terminal to ask on; add --yes.")


def confirm(question: str, *, yes: bool) -> None:
    require_way_to_confirm(yes=yes)
    if not yes:
        tell(f"{question} [y/N] ", end="")
        if sys.stdin.buffer.readline().strip().lower() not in (b"y", b"yes"):
            raise QeyError("Not confirmed; nothing was changed.")


class Progress:
    """Of a long listing: one line that changes on a terminal, elsewhere a line for each tenth."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._on_terminal = sys.stderr.isatty()
        self._step = 0

    def show(self, done: int) -> None:
        if self._total < _LONG_LISTING:
            return
        step = done if self._on_terminal else done * 10 // self._total
        if step > self._step:
            self._step = step
            end = "\r" if self._on_terminal else "\n"
            tell(f"Read {done:,} of {self._total:,} passkeys.", end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._on_terminal and self._step:
            tell("")
