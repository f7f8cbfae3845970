"""The accounts for one-time codes, over the FIDO interface."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import cbor2
from fido2.ctap import CtapError

from qey.errors import QeyError
from qey.host.client import vendor
from qey.host.client.session import ERR
from qey.host.client.unlocked import Members, Unlocked
from qey.host.otp import names
from qey.host.otp.formatting import format_otp
from qey.host.otp.searching import Choose, matches, the_only
from qey.shared.limits import MAX_NAME_SIZE, normalized
from qey.shared.otp import MAX_ACCOUNTS, Account, Outcome
from qey.shared.wire import Member, Response, Subcommand
from qey.shared.words import folded, visible

_REFUSALS: dict[int, str] = {
    ERR.NO_CREDENTIALS: "That account is no longer on the key.",
    ERR.CREDENTIAL_EXCLUDED: "Another account has that name; nothing was changed.",
    ERR.KEY_STORE_FULL: "The key has no room for that: it holds at most "
    f"{MAX_ACCOUNTS:,} accounts, and its card may be full. Nothing was added.",
    ERR.PIN_NOT_SET: "The codes have a password, for which only a PIN can stand in here; set one "
    "with: qey pin set",
}


class Listed(NamedTuple):
    account: Account  # with no secret
    sealed: bool


class OneTimeCode(NamedTuple):
    digits: str
    seconds_left: float | None  # None if it counts


class Otp(Unlocked):
    def accounts(self) -> list[Listed]:
        with vendor.refusals(_REFUSALS):
            size = self.call(Subcommand.otpList, {})[Response.size]
        rows = cbor2.loads(vendor.download(self._ctap, size, lambda done: None))
        listed = (Listed(Account(*row[:-1]), row[-1]) for row in rows)
        return sorted(listed, key=lambda each: (folded(each.account.name), each.account.id))

    def find(self, query: str, choose: Choose = the_only) -> Account:
        """Find an account by words from its name. ``choose`` is given the best matches."""
        return choose(matches([each.account for each in self.accounts()], query))

    def code(self, query: str, choose: Choose = the_only, *, exactly: bool = False) -> OneTimeCode:
        """A whole name takes no listing, and so costs the same however many accounts there are."""
        try:
            return self._code(query.encode(errors="replace").decode())
        except CtapError as error:
            if error.code not in _REFUSALS:
                raise
        with vendor.refusals(_REFUSALS):
            return self._code(query if exactly else self.find(query, choose).id)

    def _code(self, id: str) -> OneTimeCode:
        def members() -> Members:
            return {Member.account: id, Member.time: int(time.time() * 1000)}

        reply = self.call(Subcommand.otpCode, members, f"for a code of {visible(id)}")
        left = reply.get(Response.millisecondsLeft)
        if isinstance(reply[Response.truncatedMac], str):  # version 2.0 formats it on the key
            return OneTimeCode(reply[Response.truncatedMac], left and left / 1000)
        number, digits = reply[Response.truncatedMac]
        account = Account(id, b"", is_hotp=left is None, digits=digits)
        return OneTimeCode(format_otp(account, number), left and left / 1000)

    def add(self, accounts: Sequence[Account], *, numbering: bool = False) -> list[Outcome]:
        """With ``numbering``, one whose name is taken gets a number after it."""
        if len(accounts) > MAX_ACCOUNTS:
            raise QeyError(_REFUSALS[ERR.KEY_STORE_FULL])
        sealed = b""

        def members() -> Members:
            nonlocal sealed
            order = {Member.accounts: accounts, Member.numbering: numbering}
            sealed = vendor.order(self._ctap, Subcommand.otpAdd, order)[Member.order]
            return {Member.size: len(sealed)}

        with vendor.refusals(_REFUSALS):
            self.call(Subcommand.otpAdd, members)
            reply = vendor.upload(self._ctap, sealed, self._person, "Touch the key to add that.")
        return [Outcome(each) for each in reply[Response.outcomes]]

    def rename(self, account: Account, name: str) -> Account:
        renamed = account.named(checked_name(name))
        if len(renamed.id.encode()) > MAX_NAME_SIZE:
            raise QeyError(f"With its period, an account's name has at most {MAX_NAME_SIZE} bytes.")
        members = {Member.account: account.id, Member.newAccount: renamed.name}
        with vendor.refusals(_REFUSALS):
            self.call(Subcommand.otpRename, members, "to rename the account")
        return renamed

    def delete(self, account: Account) -> None:
        self._person.confirm(f"Delete the account {visible(account.name)} for good?")
        with vendor.refusals(_REFUSALS):
            self.call(Subcommand.otpDelete, {Member.account: account.id}, "to delete the account")


def checked_name(typed: str) -> str:
    if len(typed) > names.MAX_LENGTH:
        raise QeyError(f"An account's name has at most {MAX_NAME_SIZE} bytes.")
    name = normalized(typed).strip()
    if not name or not name.isprintable():
        raise QeyError("An account's name must be one line of visible text.")
    return name
