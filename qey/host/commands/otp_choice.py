"""Settles which account a name on the command line means."""

import sys
from collections.abc import Sequence

from qey.errors import QeyError
from qey.host import terminal
from qey.host.otp import searching
from qey.host.terminal import harmless, tell
from qey.shared.otp import Account

_MOST_CHOICES = 20


def choose(found: Sequence[Account]) -> Account:
    """Give the one match. Among several, a terminal's user chooses, and a script is refused."""
    if not found:
        raise QeyError("No account matches; see them all with: qey otp list")
    if not (sys.stdin.isatty() and 1 < len(found) <= _MOST_CHOICES):
        return searching.the_only(found)
    choices = {str(number): each for number, each in enumerate(found, 1)}
    for number, account in choices.items():
        tell(f"{number:>2}  {harmless(account.id)}")
    tell(f"Which one? [1-{len(found)}] ", end="")
    if (answer := terminal.read_line().decode(errors="replace").strip()) not in choices:
        raise QeyError(f"That is no number from 1 to {len(found)}; nothing was done.")
    return choices[answer]
