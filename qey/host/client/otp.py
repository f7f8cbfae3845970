"""Manages the accounts for one-time codes, and gets their codes, over the FIDO interface."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from fido2.ctap import CtapError

from qey.errors import QeyError
from qey.host.client import refusals
from qey.host.client.failures import Remark, Remedy
from qey.host.client.pin import ERR
from qey.host.client.session import Session
from qey.host.otp.formatting import format_otp
from qey.host.otp.searching import Choose, the_only
from qey.shared.limits import MAX_NAME_SIZE, normalized
from qey.shared.otp import MAX_ACCOUNTS, MAX_TYPED_LENGTH, Account, Outcome
from qey.shared.search import is_searchable
from qey.shared.vendor import table
from qey.shared.vendor.messages import (
    AddAccounts,
    DeleteAccount,
    FindAccounts,
    GetOtp,
    ListedAccount,
    Nothing,
    RenameAccount,
)
from qey.shared.words import folded, visible

_NO_ROOM = (
    f"The key has no room for that: it holds at most {MAX_ACCOUNTS:,} accounts, and its card may "
    "be full. Nothing was added."
)
_REFUSALS: refusals.Meanings = {
    ERR.NO_CREDENTIALS: "That account is no longer on the key.",
    ERR.CREDENTIAL_EXCLUDED: "Another account has that name; nothing was changed.",
    ERR.KEY_STORE_FULL: _NO_ROOM,
    ERR.PIN_NOT_SET: Remark(
        "The codes have a password, for which only a PIN can stand in here.", Remedy.SET_PIN
    ),
}


class OneTimeCode(NamedTuple):
    digits: str
    seconds_left: float | None  # None if it counts


class Otp:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.state = session.working_qey()

    def accounts(self) -> list[ListedAccount]:
        with refusals.meaning(_REFUSALS):
            return _by_name(self._session.call(table.LIST_ACCOUNTS, Nothing()).accounts)

    def find(self, query: str, choose: Choose = the_only) -> Account:
        """Have the key find an account by words from its name. ``choose`` gets the best matches."""
        if not is_searchable(query):
            return choose([])
        with refusals.meaning(_REFUSALS):
            found = self._session.call(table.FIND_ACCOUNTS, FindAccounts(query)).accounts
        return choose([each.account for each in _by_name(found)])

    def code(self, query: str, choose: Choose = the_only, *, exactly: bool = False) -> OneTimeCode:
        """Get a one-time code. A whole name takes no search, however many accounts there are."""
        with refusals.meaning(_REFUSALS):
            try:
                if is_searchable(query):
                    return self._code(query)
            except CtapError as error:
                if exactly or error.code != ERR.NO_CREDENTIALS:
                    raise
            return self._code(self.find(query, choose).id)

    def lasting_code(self, id: str, seconds: float) -> OneTimeCode:
        """Get a code that is good for so long: if the present one is not, wait for the next.

        That takes only one touch, since the key is asked for the code of a moment ahead.
        """
        period = Account(id, b"").period
        with refusals.meaning(_REFUSALS):
            code = self._code(id, ahead := min(seconds, period / 2))
        if code.seconds_left is None:
            return code
        time.sleep(max(code.seconds_left + ahead - period, 0))
        return code._replace(seconds_left=min(code.seconds_left + ahead, period))

    def _code(self, id: str, ahead: float = 0) -> OneTimeCode:
        touch = f"Touch the key for a code of {visible(id)}."
        reply = self._session.call(
            table.GET_OTP, lambda: GetOtp(id, int((time.time() + ahead) * 1000)), touch
        )
        left = reply.milliseconds_left
        account = Account(id, b"", is_hotp=left is None, digits=reply.digits)
        return OneTimeCode(format_otp(account, reply.truncated_mac), left and left / 1000)

    def add(self, accounts: Sequence[Account], *, numbering: bool = False) -> list[Outcome]:
        """Add accounts with one touch. With ``numbering``, a name that is taken gets a number."""
        if len(accounts) > MAX_ACCOUNTS:
            raise QeyError(_NO_ROOM)
        self._session.prepare_backup(self.state)
        request, touch = AddAccounts(list(accounts), numbering), "Touch the key to add that."
        with refusals.meaning(_REFUSALS):
            return self._session.call(table.ADD_ACCOUNTS, request, touch).outcomes

    def rename(self, account: Account, name: str) -> Account:
        renamed = account.named(checked_name(name))
        if len(renamed.id.encode()) > MAX_NAME_SIZE:
            raise QeyError(f"With its period, an account's name has at most {MAX_NAME_SIZE} bytes.")
        request = RenameAccount(account.id, renamed.name)
        with refusals.meaning(_REFUSALS):
            self._session.call(
                table.RENAME_ACCOUNT, request, "Touch the key to rename the account."
            )
        return renamed

    def delete(self, account: Account) -> None:
        self._session.person.confirm(f"Delete the account {visible(account.name)} for good?")
        with refusals.meaning(_REFUSALS):
            touch = "Touch the key to delete the account."
            self._session.call(table.DELETE_ACCOUNT, DeleteAccount(account.id), touch)


def _by_name(listed: list[ListedAccount]) -> list[ListedAccount]:
    return sorted(listed, key=lambda each: (folded(each.account.name), each.account.id))


def checked_name(typed: str) -> str:
    if len(typed) > MAX_TYPED_LENGTH:
        raise QeyError(f"An account's name has at most {MAX_NAME_SIZE} bytes.")
    name = normalized(typed).strip()
    if not name or visible(name) != name:
        raise QeyError("An account's name must be one line of visible text.")
    return name
