"""Formats the wording that the key's screen and the owner's terminal have in common."""

import time
from collections.abc import Sequence

from qey.shared.limits import normalized


def counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def listed(parts: Sequence[str]) -> str:
    """Join words as a sentence does, such as "a, b and c"."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def dated(unix_time: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(unix_time))


def folded(text: str) -> str:
    """Fold text, so that it compares equal whatever its case and however an accent is encoded."""
    return normalized(normalized(text).casefold())


def visible(text: str) -> str:
    """Spell out as escapes what a terminal would obey or hide."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
