"""Settles which of the accounts that match a name is meant."""

from collections.abc import Callable, Sequence

from qey.errors import QeyError
from qey.shared.otp import Account
from qey.shared.words import visible

Choose = Callable[[Sequence[Account]], Account]  # among any number of matches, or it raises


def the_only(found: Sequence[Account]) -> Account:
    """Give the one match, and refuse to guess among several."""
    if not found:
        raise QeyError("No account matches.")
    if len(found) > 1:
        some = ", ".join(visible(each.id) for each in found[:5])
        raise QeyError(f"{len(found):,} accounts match, such as {some}; give more of the name.")
    return found[0]
