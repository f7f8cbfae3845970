"""What a benchmark shows: its progress on standard error, and its tables in Markdown."""

import sys
from collections.abc import Iterator, Sequence

Cell = str | int | float | None


def progress(label: str, count: int) -> Iterator[int]:
    """Count from 0. A terminal shows one line that changes; a log gets one line for each label."""
    if not sys.stderr.isatty():
        print(f"{label}...", file=sys.stderr, flush=True)
        yield from range(count)
        return
    line = ""
    for step in range(count):
        if step % max(count // 50, 1) == 0:  # seldom enough not to disturb what is measured
            line = f"{label}: {step + 1} of {count}"
            print(line, end="\r", file=sys.stderr, flush=True)
        yield step
    print(" " * len(line), end="\r", file=sys.stderr, flush=True)


def table(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    """A Markdown table that also lines up as plain text, with numbers to the right."""
    columns = []
    for heading, *cells in zip(headings, *rows, strict=True):
        texts = [_text(cell) for cell in (heading, *cells)]
        width = max(3, *map(len, texts))
        numeric = any(isinstance(cell, int | float) for cell in cells)
        first, *rest = (text.rjust(width) if numeric else text.ljust(width) for text in texts)
        columns.append([first, "-" * (width - 1) + (":" if numeric else "-"), *rest])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:,.{3 if 0 < cell < 1 else 2 if cell < 10 else 1}f}"
    if isinstance(cell, int):
        return f"{cell:,}"
    return cell or ""
