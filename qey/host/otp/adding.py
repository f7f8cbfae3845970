"""Adds what an import has found to the key, and words what its owner must be told of it."""

from typing import NamedTuple

from qey.errors import QeyError
from qey.host.client.otp import Otp
from qey.host.otp.found import Found
from qey.shared.otp import Account, Outcome
from qey.shared.words import counted, listed, visible

AT_STAKE = "Accounts that are only on this Qey are lost with it."
_MOST_NAMED = 5  # in one sentence


class Imported(NamedTuple):
    added: int
    known: int
    remarks: list[str]
    is_whole: bool  # nothing was left behind in the other app
    names: list[str]  # of those that were added

    def __str__(self) -> str:
        return self._summary("")

    def with_names(self) -> str:
        return self._summary(f": {_first_few(list(map(visible, self.names)))}" * bool(self.names))

    def _summary(self, names: str) -> str:
        known = f" {self.known:,} were on the key already." * (self.known > 1)
        known += " 1 was on the key already." * (self.known == 1)
        return f"Added {counted(self.added, 'account', 'accounts')}{names}.{known}"

    def advice(self, files: int) -> str:
        """Say what to do with the files, which is to delete them only if nothing is missing."""
        hold, them = ("file holds", "it") if files == 1 else ("files hold", "them")
        if self.is_whole:
            return f"The {hold} the secrets in the clear; delete {them} once the key's codes work."
        return f"Keep the other app for what is missing. The {hold} the secrets in the clear."


def require_any_account(found: Found) -> None:
    if not found.accounts:
        raise QeyError(" ".join(_left_behind(found)[:_MOST_NAMED]))


def add_all(otp: Otp, found: Found, *, touch: bool) -> Imported:
    """Add the accounts with one touch."""
    accounts = [each._replace(touch=touch) for each in found.accounts]
    outcomes = list(zip(accounts, otp.add(accounts, numbering=True), strict=True))
    new = [each for each, outcome in outcomes if outcome < Outcome.KNOWN]
    remarks = [f"A name was too long, and is now {visible(each)}" for each in found.shortened]
    remarks += [
        f"Another account is named {visible(each.name)}, so this one has a number after that."
        for each, outcome in outcomes
        if outcome is Outcome.RENAMED
    ]
    if any(each.is_hotp for each in new):
        remarks.append(
            "Some accounts count their codes (HOTP), so stop using them in the other app."
        )
    known = [each for each, outcome in outcomes if outcome is Outcome.KNOWN]
    missing = _counts_not_taken(otp, known) + _left_behind(found)
    names = [each.name for each in new]
    return Imported(len(new), len(accounts) - len(new), remarks + missing, not missing, names)


def _counts_not_taken(otp: Otp, known: list[Account]) -> list[str]:
    """Name each HOTP account that the other app has used since the key was given it."""
    counts = {each.id: each.counter for each in known if each.is_hotp}
    held = [each.account for each in otp.accounts()] if counts else []
    return [
        f"The count of {visible(each.name)} is at {each.counter:,} on the key, but at "
        f"{counts[each.id]:,} in this import; if its site refuses the key's codes, delete the "
        "account from the key, and import it again."
        for each in held
        if each.is_hotp and each.counter < counts.get(each.id, 0)
    ]


def _left_behind(found: Found) -> list[str]:
    said = [f"{visible(each.name)} was not taken: {each.why}." for each in found.unfit]
    if found.passkeys:
        some = _first_few([visible(each.name) for each in found.passkeys])
        said.append(
            f"{counted(len(found.passkeys), 'passkey was', 'passkeys were')} not taken ({some}): "
            "a passkey cannot be imported, so add the key at its site."
        )
    for numbers, total in found.missing_pages():
        pages, are = ("Page", "is") if len(numbers) == 1 else ("Pages", "are")
        said.append(
            f"{pages} {_first_few(list(map(str, numbers)))} of the {total} in Google "
            f"Authenticator's export {are} missing from this import, which can take several files."
        )
    return said


def _first_few(parts: list[str]) -> str:
    more = len(parts) - _MOST_NAMED
    return listed([*parts[:_MOST_NAMED], f"{more:,} more"] if more > 1 else parts)
