"""Formats the wording that the key's screen and the owner's terminal have in common."""

import time
from collections.abc import Callable, Sequence

from qey.shared.limits import normalized

_JOINING_SCRIPTS = [range(0x0620, 0x0E00)]
_EMOJI = [range(0x2190, 0x2C00), range(0xFE0F, 0xFE10), range(0x1F300, 0x1FB00)]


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


def _escape(character: str) -> str:
    return character.encode("unicode_escape").decode()


def visible(text: str, replace: Callable[[str], str] = _escape) -> str:
    """Spell out as escapes what a terminal would obey or hide."""
    return "".join(
        each if each.isprintable() or _is_spelling(text, at) else replace(each)
        for at, each in enumerate(text)
    )


def _is_spelling(text: str, at: int) -> bool:
    """Tell whether a character is a joiner that changes how its two neighbours are drawn.

    That is so in Persian and the other scripts from Arabic to Sinhala, and in joined emoji.
    """
    if text[at] not in "\u200c\u200d" or not 0 < at < len(text) - 1:
        return False
    ranges = _JOINING_SCRIPTS + _EMOJI * (text[at] == "\u200d")
    return all(any(ord(each) in it for it in ranges) for each in (text[at - 1], text[at + 1]))
