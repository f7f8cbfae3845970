"""Collects what the readers find in the files of one import."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.otp import names
from qey.host.otp.entries import Entry, Unfit
from qey.shared.otp import Account

MAX_ENTRIES = 10_000


class Page(NamedTuple):
    """One QR code of the several that Google Authenticator spreads an export over."""

    export: int  # a random number, which the pages of one export share
    total: int
    number: int  # from 1


class Passkey(NamedTuple):
    """A passkey in a password manager's export, which cannot move to the key."""

    name: str


Item = Entry | Page | Passkey


@dataclass
class Found:
    """The accounts to add, and all that their owner must hear of the rest."""

    accounts: list[Account] = field(default_factory=list)
    shortened: list[str] = field(default_factory=list)  # the names as they now are
    unfit: list[Unfit] = field(default_factory=list)
    passkeys: list[Passkey] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.accounts) + len(self.unfit) + len(self.passkeys)

    def extend(self, items: Iterable[Item]) -> None:
        """Sort the items by kind, and stop the reader as soon as there are too many."""
        for item in items:
            if isinstance(item, Account):
                self.accounts.append(fitted := names.fitted(item))
                if fitted != item:
                    self.shortened.append(fitted.name)
            elif isinstance(item, Unfit):
                self.unfit.append(item)
            elif isinstance(item, Passkey):
                self.passkeys.append(item)
            else:
                self.pages.append(item)
            if len(self) > MAX_ENTRIES:
                raise QeyError(f"An import may have at most {MAX_ENTRIES:,} entries.")

    def missing_pages(self) -> list[tuple[list[int], int]]:
        """For each export that lacks pages, give their numbers and how many it has in all."""
        seen: dict[tuple[int, int], set[int]] = {}
        for export, total, number in self.pages:
            seen.setdefault((export, total), set()).add(number)
        gaps = [(set(range(1, total + 1)) - have, total) for (_, total), have in seen.items()]
        return [(sorted(numbers), total) for numbers, total in gaps if numbers]
