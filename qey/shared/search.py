"""Finds accounts and passkeys by what their owner types of a name.

The key does that, so that it sends only the matches. The computer does the same for a backup, and
for another maker's key.
"""

import unicodedata
from collections.abc import Callable, Sequence

from qey.shared.otp import MAX_TYPED_LENGTH, Account
from qey.shared.words import folded


def is_searchable(query: str) -> bool:
    """Tell whether typed text is Unicode and fits a request. No other text matches anything."""
    return len(query) <= MAX_TYPED_LENGTH and query == query.encode(errors="replace").decode()


def mentions(text: str, credential_id: bytes, *names: str) -> bool:
    """Tell whether folded text begins a passkey's id, in hex, or is a part of one of its names."""
    return credential_id.hex().startswith(text) or any(text in folded(each) for each in names)


def matches(accounts: Sequence[Account], query: str) -> list[Account]:
    """Give the accounts that the query fits best: a looser rule counts only if no stricter does."""
    if not query.strip() or not is_searchable(query):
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


def _bare(text: str) -> str:
    """Drop the letter case and the accents."""
    parts = unicodedata.normalize("NFKD", text).casefold()
    return "".join(each for each in parts if not unicodedata.combining(each))
