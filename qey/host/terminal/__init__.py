"""Talks to the owner. Results go to standard output, all else to standard error."""

import io
import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Self

from qey.errors import QeyError
from qey.shared.words import visible

Cell = str | int | float | None

MAX_LINE = 4096  # bytes


def harmless(text: str) -> str:
    """Spell out as escapes what a terminal would obey, hide or fail to encode."""
    encoding = sys.stdout.encoding or "ascii"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


def print_table(rows: Sequence[Sequence[Cell]]) -> None:
    for line in _table(rows, (), "plain").splitlines():
        print(line.rstrip())


def markdown_table(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    """Format a Markdown table that also lines up as plain text."""
    return _table(rows, headings, "pipe")


def _table(rows: Sequence[Sequence[Cell]], headings: Sequence[str], style: str) -> str:
    """Format a table in one of tabulate's styles.

    Numbers go to the right. Text stays text, however much it looks like a number.
    """
    from tabulate import tabulate  # which takes longer to load than most commands to run

    numeric = [
        any(isinstance(cell, int | float) for cell in each) for each in zip(*rows, strict=True)
    ]
    texts = [[_text(cell) for cell in row] for row in rows]
    sides = ["right" if each else "left" for each in numeric]
    return str(tabulate(texts, headings, style, disable_numparse=True, colalign=sides))


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:,.{3 if 0 < cell < 1 else 2 if cell < 10 else 1}f}"
    if isinstance(cell, int):
        return f"{cell:,}"
    return harmless(cell or "")


def print_json(value: object) -> None:
    """Print JSON as printable ASCII, which is faithful and harmless at once."""
    print(json.dumps(value, indent=2, ensure_ascii=True))


def tell(sentence: str, end: str = "\n") -> None:
    print(sentence, end=end, file=sys.stderr, flush=True)


def read_line() -> bytes:
    """Read a line of standard input, and refuse one that is too long."""
    line = sys.stdin.buffer.readline(MAX_LINE + 1)
    if len(line) > MAX_LINE:
        raise QeyError(f"A line of the input is longer than {MAX_LINE:,} bytes.")
    return line


def has_piped_input() -> bool:
    """Tell whether input is piped in. It waits for the first byte, or for the end."""
    stream = sys.stdin.buffer
    return not sys.stdin.isatty() and isinstance(stream, io.BufferedReader) and bool(stream.peek(1))


def says_yes(question: str) -> bool:
    tell(f"{question} [y/N] ", end="")
    return read_line().strip().lower() in (b"y", b"yes")


def require_way_to_confirm(*, yes: bool) -> None:
    if not yes and not sys.stdin.isatty():
        raise QeyError("This cannot be undone and there is no terminal to ask on; add --yes.")


def confirm(question: str, *, yes: bool) -> None:
    require_way_to_confirm(yes=yes)
    if not (yes or says_yes(question)):
        raise QeyError("Not confirmed; nothing was changed.")


class Progress:
    """Shows progress, such as "Read 5 of 50 passkeys."

    A terminal gets a bar, and anything else gets ``log_lines`` lines.
    """

    def __init__(self, label: str, total: int, unit: str = "", *, log_lines: int = 10) -> None:
        self._label = label
        self._total = total
        self._unit = unit
        self._log_lines = log_lines
        self._logged = 0
        self._bar: Any = None

    def show(self, done: int) -> None:
        if sys.stderr.isatty():
            self._bar = self._new_bar() if self._bar is None else self._bar
            self._bar.update(done - self._bar.n)
        elif (
            due := min(done, self._total) * self._log_lines // max(self._total, 1)
        ) > self._logged:
            self._logged = due
            tell(f"{self._label} {done:,} of {self._total:,} {self._unit}".rstrip() + ".")

    def _new_bar(self) -> Any:
        from tqdm import tqdm

        words = "{desc} {n:,} of {total:,} {unit}" if self._unit else "{desc} {n:,} of {total:,}"
        return tqdm(
            desc=self._label,
            total=self._total,
            unit=self._unit,
            bar_format=f"[{{bar:20}}] {words}.",
            ascii=" #",
            leave=False,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()


def progress(label: str, count: int) -> Iterator[int]:
    """Yield ``range(count)``, and show the loop's progress. A log gets the label alone."""
    if not sys.stderr.isatty():
        tell(f"{label}...")
    with Progress(f"{label}:", count, log_lines=0) as display:
        for done in range(count):
            display.show(done)
            yield done
