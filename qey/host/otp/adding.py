"""Adding the entries of a link or a file, and what their owner is to be told of it."""

from collections.abc import Sequence
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.client.otp import Otp
from qey.host.otp.links import Entry, Unfit
from qey.shared.otp import Account, Outcome
from qey.shared.words import counted, visible

AT_STAKE = "Accounts that are only on this Qey are lost with it."


class Imported(NamedTuple):
    added: int
    known: int
    remarks: list[str]

    def __str__(self) -> str:
        known = f" {self.known:,} were on the key already." * (self.known > 1)
        known += " 1 was on the key already." * (self.known == 1)
        return f"Added {counted(self.added, 'account', 'accounts')}.{known}"


def require_any_fit(entries: Sequence[Entry]) -> None:
    if all(isinstance(each, Unfit) for each in entries):
        raise QeyError(" ".join(_not_taken(entries)[:5]))


def add_all(otp: Otp, entries: Sequence[Entry], *, touch: bool) -> Imported:
    """Those that fit, with one touch."""
    accounts = [each._replace(touch=touch) for each in entries if isinstance(each, Account)]
    outcomes = otp.add(accounts, numbering=True)
    remarks = _not_taken(entries) + [
        f"Another account is named {visible(account.name)}, so this one has a number after that."
        for account, outcome in zip(accounts, outcomes, strict=True)
        if outcome is Outcome.RENAMED
    ]
    new = [
        each for each, outcome in zip(accounts, outcomes, strict=True) if outcome < Outcome.KNOWN
    ]
    if any(each.is_hotp for each in new):
        remarks.append(
            "Some accounts count their codes (HOTP), so stop using them in the other app."
        )
    return Imported(len(new), len(accounts) - len(new), remarks)


def _not_taken(entries: Sequence[Entry]) -> list[str]:
    unfit = (each for each in entries if isinstance(each, Unfit))
    return [f"{visible(each.name[:100])} was not taken: {visible(each.why)}." for each in unfit]
