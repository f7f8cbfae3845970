"""Finds accounts by what their owner types of a name."""

import unicodedata
from collections.abc import Callable, Sequence

from qey.errors import QeyError
from qey.host.otp import names
from qey.shared.otp import Account
from qey.shared.words import folded, visible

Choose = Callable[[Sequence[Account]], Account]  # among any number of matches, or it raises


def matches(accounts: Sequence[Account], query: str) -> list[Account]:
    """Give the accounts that the query fits best: a looser rule counts only if no stricter does."""
    if not query.strip() or len(query) > names.MAX_LENGTH:
        return []
    text, words = folded(query), _bare(query).split()
    rules: list[Callable[[Account], bool]] = [
        lambda each: query in (each.name, each.id),
        lambda each: text in (folded(each.name), folded(each.id)),
        lambda each: text in folded(each.name).split(":", 1),
        lambda each: text in folded(each.id),
        lambda each: bool(words) and all(map(_bare(each.name).__contains__, words)),
    ]
    return next(filter(None, (list(filter(rule, accounts)) for rule in rules)), [])


def the_only(found: Sequence[Account]) -> Account:
    """Give the one match, and refuse to guess among several."""
    if not found:
        raise QeyError("No account matches.")
    if len(found) > 1:
        some = ", ".join(visible(each.id) for each in found[:5])
        raise QeyError(f"{len(found):,} accounts match, such as {some}; give more of the name.")
    return found[0]


def _bare(text: str) -> str:
    """Drop the letter case and the accents."""
    parts = unicodedata.normalize("NFKD", text).casefold()
    return "".join(each for each in parts if not unicodedata.combining(each))
