"""Manages the accounts for one-time codes, and gives their codes."""

from qey.errors import QeyError
from qey.host.backup import saving
from qey.host.client.first_secret import set_up_first
from qey.host.client.otp import Otp
from qey.host.manager import lists
from qey.host.manager.request import Request
from qey.host.otp import adding, entries, exports, formatting
from qey.host.otp.found import Found
from qey.host.web import Json
from qey.shared.otp import Account

_TIME_TO_USE_A_CODE = 3.0  # seconds


def accounts(request: Request) -> Json:
    return request.listed(lists.accounts)


def code(request: Request) -> Json:
    with request.as_listed() as session:
        return Otp(session).lasting_code(request.get("id", str), _TIME_TO_USE_A_CODE)._asdict()


def add_accounts(request: Request) -> Json:
    text, name = request.get("text", str).strip(), request.get("name", str).strip()
    if files := request.files():
        found = exports.parse(files)
    elif "://" in text:
        found = exports.parse([("That text", text.encode(errors="replace"))])
    elif text and name:
        found = Found()
        found.extend([entries.entry("", name, "totp", entries.base_32(text), {})])
    else:
        raise QeyError("Give a link or a picture, or else a secret and a name for it.")
    adding.require_any_account(found)
    with set_up_first(request.session(), saving.after_new_secret) as session:
        otp = Otp(session)
        request.agree_to_no_backup(otp.state, adding.AT_STAKE)
        imported = adding.add_all(otp, found, touch=True)
        if imported.added or saving.is_due(session):  # as after an interrupted import
            saving.after_new_secret(session)
    advice = [imported.advice(len(files))] if files else []
    return request.done(imported.with_names(), imported.remarks + advice)


def rename_account(request: Request) -> Json:
    with request.as_listed() as session:
        renamed = Otp(session).rename(account := _meant(request), request.get("name", str))
    warning = formatting.warning_of_rename(account, renamed)
    said = request.done("The account is renamed.", [warning]) if warning else {}
    return said | {"item": lists.account(renamed)}


def delete_account(request: Request) -> Json:
    with request.as_listed() as session:
        request.person.tell("Its site goes on asking for codes, until you turn them off there.")
        Otp(session).delete(_meant(request))
    return {}


def _meant(request: Request) -> Account:
    return Account(request.get("id", str), b"", is_hotp=request.get("kind", str) == "HOTP")


ACTIONS = [accounts, code, add_accounts, rename_account, delete_account]
