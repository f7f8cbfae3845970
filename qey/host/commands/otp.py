"""Defines ``qey otp``, which manages the accounts for one-time codes and prints their codes."""

import argparse
from pathlib import Path

from qey import process
from qey.errors import QeyError, Slip
from qey.host import terminal
from qey.host.backup import saving
from qey.host.client.entries import patiently
from qey.host.client.features import has_pin
from qey.host.client.otp import Otp, checked_name
from qey.host.client.session import Session
from qey.host.commands import otp_export
from qey.host.commands.arguments import NO_SET_UP, add_action, add_allow_weaker, add_json, add_yes
from qey.host.commands.otp_choice import choose
from qey.host.otp import adding, entries, exports, formatting, links, names
from qey.host.otp.found import Found
from qey.host.terminal import harmless, tell
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.new_secret import session_for_new_secret
from qey.host.terminal.person import AtTerminal, agree_to_no_backup, session_for
from qey.shared.limits import MAX_NAME_SIZE
from qey.shared.otp import ALGORITHMS, DIGITS, Account, Outcome
from qey.shared.vendor.messages import ListedAccount

_WHICH = "words from its name"


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add = add_action(actions, "add", "add one account; it asks for the secret or the link", _add)
    add.add_argument(
        "name", nargs="?", metavar="NAME", help="such as Site:user; a link has its own"
    )
    add.add_argument("--issuer", default="", metavar="TEXT", help="the site, if NAME is the user")
    add.add_argument("--hotp", action="store_true", help="count the codes, in place of the time")
    add.add_argument("--algorithm", type=str.upper, choices=ALGORITHMS, help="default: SHA1")
    add.add_argument("--digits", type=int, choices=DIGITS, help="default: 6")
    add.add_argument("--period", type=int, metavar="SECONDS", help="default: 30")
    add.add_argument("--counter", type=int, metavar="N", help="the first, with --hotp")
    importing = add_action(actions, "import", "add those of an export or a QR code", _import)
    importing.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="text, JSON, CSV or a picture"
    )
    otp_export.add_to(actions)
    for each in (add, importing):
        each.add_argument("--no-touch", action="store_true", help="give codes without a touch")
        add_allow_weaker(each, NO_SET_UP)
    add_json(add_action(actions, "list", "list the accounts", _list))
    code = add_action(actions, "code", "print one code", _code)
    rename = add_action(actions, "rename", "give an account another name", _rename)
    delete = add_action(actions, "delete", "delete one account", _delete)
    for each in (code, rename, delete):
        each.add_argument("name", metavar="NAME", help=_WHICH)
    rename.add_argument("new_name", metavar="NEW_NAME", help="such as Site:user")
    add_yes(delete)


def _add(args: argparse.Namespace) -> None:
    process.guard_memory()
    person, name = AtTerminal(), None if args.name is None else checked_name(args.name)
    account = patiently(person, lambda: _typed(person.ask_secret("secret or link"), name, args))
    with session_for_new_secret(args) as session:
        otp = Otp(session)
        agree_to_no_backup(session, adding.AT_STAKE, otp.state)
        [outcome] = otp.add([account._replace(touch=not args.no_touch)])
        if outcome is Outcome.NAME_TAKEN:
            raise QeyError(
                f"Another account is named {harmless(account.name)}; choose another name."
            )
        if outcome is Outcome.ADDED:
            _end_with_backup(session)
    known = outcome is Outcome.KNOWN
    print(f"{harmless(account.name)} {'was on the key already' if known else 'is added'}.")


def _typed(text: str, name: str | None, args: argparse.Namespace) -> Account:
    given = {each: getattr(args, each) for each in ("algorithm", "digits", "period", "counter")}
    found = Found()
    if links.begins_with_link(text):
        if args.hotp or any(value is not None for value in given.values()):
            raise QeyError("A link says itself how its codes are made, so leave out those flags.")
        found.extend(links.read(text))
    elif name is None:
        raise QeyError("A bare secret needs a name, as in: qey otp add Site:user")
    elif given["period" if args.hotp else "counter"] is not None:
        raise QeyError("--counter goes with --hotp, and --period without it.")
    else:
        kind = "hotp" if args.hotp else "totp"
        found.extend([entries.entry(args.issuer, name, kind, entries.base_32(text), given)])
    if len(found) > 1 or found.missing_pages():
        raise QeyError("That is more than one account; save it in a file for: qey otp import")
    if found.unfit:
        raise Slip(f"The account was not taken: {found.unfit[0].why}.")
    [account] = found.accounts
    if name:
        name = ":".join(filter(None, (args.issuer, name)))
        account = account.named(names.under_steam(name) if formatting.is_steam(account) else name)
    if len(account.id.encode(errors="replace")) > MAX_NAME_SIZE:
        raise QeyError(f"An account's name has at most {MAX_NAME_SIZE} bytes.")
    return account.named(checked_name(account.name))


def _import(args: argparse.Namespace) -> None:
    process.guard_memory()
    adding.require_any_account(found := exports.read(args.files))
    with session_for_new_secret(args) as session:
        otp = Otp(session)
        agree_to_no_backup(session, adding.AT_STAKE, otp.state)
        imported = adding.add_all(otp, found, touch=not args.no_touch)
        if imported.added or saving.is_due(session):  # as after an interrupted import
            _end_with_backup(session)
    print(imported)
    for remark in (*imported.remarks, imported.advice(len(args.files))):
        tell(remark)


def _end_with_backup(session: Session) -> None:
    saving.after_new_secret(session)
    if not has_pin(session.ctap):
        tell("The key has no PIN, so that is not sealed; for what you add later, run: qey pin set")


def _list(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        held = Otp(session).accounts()
    if args.json:
        terminal.print_json([as_json(each) for each in held])
    elif held:
        terminal.print_table([("Name", "Kind", "Digits", "Touch", ""), *map(_row, held)])
    else:
        print("The key holds no accounts.")
    refresh_backup(session.person, args.udp, patient=True)


def _row(listed: ListedAccount) -> tuple[str, ...]:
    account = listed.account
    kind = f"HOTP, at {account.counter}" if account.is_hotp else f"TOTP, {account.period} s"
    touch, mark = "yes" if account.touch else "no", "" if listed.sealed else "not sealed"
    digits = formatting.STEAM if formatting.is_steam(account) else str(account.digits)
    return account.name, f"{kind}, {account.algorithm}", digits, touch, mark


def as_json(listed: ListedAccount) -> dict[str, object]:
    """Give an account's members, which are public."""
    account = listed.account
    return {
        "name": account.name,
        "type": "hotp" if account.is_hotp else "totp",
        "algorithm": account.algorithm,
        "digits": account.digits,
        "period": None if account.is_hotp else account.period,
        "counter": account.counter if account.is_hotp else None,
        "touch": account.touch,
        "sealed": listed.sealed,
    }


def _code(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        code = Otp(session).code(args.name, choose)
    print(code.digits)
    refresh_backup(session.person, args.udp, patient=True)


def _rename(args: argparse.Namespace) -> None:
    checked_name(args.new_name)
    with session_for(args) as session:
        otp = Otp(session)
        renamed = otp.rename(account := otp.find(args.name, choose), args.new_name)
    print(f"The account is named {harmless(renamed.name)}.")
    if warning := formatting.warning_of_rename(account, renamed):
        tell(warning)
    refresh_backup(session.person, args.udp)


def _delete(args: argparse.Namespace) -> None:
    terminal.require_way_to_confirm(yes=args.yes)
    with session_for(args) as session:
        otp = Otp(session)
        otp.delete(account := otp.find(args.name, choose))
    print(f"Deleted {harmless(account.name)}.")
    refresh_backup(session.person, args.udp)
