"""Defines ``qey passkeys``, which lists, deletes and renames passkeys."""

import argparse

from fido2.ctap2 import CredentialManagement

from qey.errors import QeyError
from qey.host import terminal
from qey.host.client import status
from qey.host.client.keyring import Keyring, Passkey, checked_name
from qey.host.client.session import Session, require_in_order
from qey.host.commands.arguments import add_action, add_json, add_yes
from qey.host.folders.standing import Standing
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.person import session_for
from qey.host.terminal.wording import backup_command
from qey.shared.kinds import Purpose
from qey.shared.vendor.status import Status
from qey.shared.words import counted, folded

_SHOWN_DIGITS = 12
_LONG_LISTING = 50
_WHICH = "the start of its id, or text from its site or names"


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add_json(add_action(actions, "list", "list the passkeys, with their algorithms", _list))

    delete = add_action(actions, "delete", "delete one passkey", _delete)
    delete.add_argument("passkey", metavar="PASSKEY", help=_WHICH)
    add_yes(delete)

    rename = add_action(actions, "rename", "change the names stored with one passkey", _rename)
    rename.add_argument("passkey", metavar="PASSKEY", help=_WHICH)
    rename.add_argument("--name", metavar="TEXT", help="the new user name")
    rename.add_argument("--display-name", metavar="TEXT", help="the new display name")


def _list(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        passkeys, state = _read(_keyring(session)), session.status()
    if args.json:
        terminal.print_json([_as_json(passkey) for passkey in passkeys])
    elif passkeys:
        _print_listing(passkeys)
    else:
        print("The key holds no passkeys.")
    if state.needs_new_pin:
        session.person.tell(status.NEEDS_NEW_PIN)
    makes_backups = state.has_recovery or not (state.unsaved and state.unsaved.secrets)
    if makes_backups and Standing(state).backed_up is False:
        _refresh_or_remind(session, state)


def _refresh_or_remind(session: Session, state: Status) -> None:
    if refresh_backup(session.person, session.udp_port):
        return
    standing = Standing(session.person.seen.get(session.identity or b"") or state)
    if standing.backed_up is False:
        command = backup_command(session.udp_port)
        terminal.tell(f"Last backup: {standing.last_backup}. Make one with: {command}")


def _delete(args: argparse.Namespace) -> None:
    _check_query(args.passkey)
    terminal.require_way_to_confirm(yes=args.yes)
    with session_for(args) as session:
        keyring = _keyring(session, changing=True)
        passkey = _find(keyring, args.passkey)
        if passkey.kind is Purpose.AGE:
            terminal.tell("Warning: every file that is encrypted only to this key is lost with it.")
        terminal.confirm(f"Delete {_describe(passkey)} for good?", yes=args.yes)
        keyring.delete(passkey)
    print(f"Deleted {_describe(passkey)}.")
    refresh_backup(session.person, args.udp)


def _rename(args: argparse.Namespace) -> None:
    _check_query(args.passkey)
    given = {"name": args.name, "display_name": args.display_name}
    changes = {member: checked_name(text) for member, text in given.items() if text is not None}
    if not changes:
        raise QeyError("Give the passkey a new --name, a new --display-name, or both.")
    with session_for(args) as session:
        keyring = _keyring(session, changing=True, renaming=True)
        old = _find(keyring, args.passkey)
        new = old._replace(
            name=changes.get("name", old.name),
            display_name=changes.get("display_name", old.display_name),
        )
        keyring.update(new)
    print(f"Renamed {_describe(new)}.")
    refresh_backup(session.person, args.udp)


def _keyring(session: Session, *, changing: bool = False, renaming: bool = False) -> Keyring:
    require_in_order(session.status())
    ctap = session.ctap
    supported, feature = CredentialManagement.is_supported(ctap.info), "passkey management"
    if renaming:
        supported, feature = CredentialManagement.is_update_supported(ctap.info), "renaming"
    session.require_feature(supported, feature)
    return Keyring(session, changing=changing)


def _read(keyring: Keyring, query: str = "") -> list[Passkey]:
    total = keyring.count()
    with terminal.Progress("Read", total, "passkeys") as progress:
        show = progress.show if total >= _LONG_LISTING else lambda done: None
        passkeys = keyring.passkeys(show, query)
    if len(passkeys) < total and not query:
        terminal.tell(f"Warning: only {len(passkeys):,} of {total:,} passkeys could be read.")
    return passkeys


def _find(keyring: Keyring, query: str) -> Passkey:
    """Find one passkey. An id as long as the listing's outranks names, which a site chooses."""
    matches = _read(keyring, query)
    text = folded(query)
    if len(text) >= _SHOWN_DIGITS:
        matches = [each for each in matches if each.id.hex().startswith(text)] or matches
    named = [p for p in matches if text in (folded(p.name), folded(p.display_name), p.rp_id)]
    matches = named or matches  # so that "ada" can be named beside "adam"
    if not matches:
        raise QeyError("No passkey matches; see them all with: qey passkeys list")
    if len(matches) > 1:
        raise QeyError(f"{len(matches):,} passkeys match; name one by its id in: qey passkeys list")
    return matches[0]


def _check_query(query: str) -> None:
    if not query.strip():
        raise QeyError(f"Name the passkey by {_WHICH}.")


def _describe(passkey: Passkey) -> str:
    names = " / ".join(filter(None, (passkey.name, passkey.display_name))) or "no name"
    short_id = passkey.id.hex()[:_SHOWN_DIGITS]
    site = f" at {passkey.rp_id}" if passkey.kind is Purpose.SIGN_IN else ""
    return terminal.harmless(f"{passkey.kind.noun} {short_id}{site} ({names})")


def _print_listing(everything: list[Passkey]) -> None:
    digits = _SHOWN_DIGITS
    while len({p.id.hex()[:digits] for p in everything}) < len({p.id for p in everything}):
        digits += 2
    passkeys = [p for p in everything if p.kind is Purpose.SIGN_IN]
    others = [p for p in everything if p.kind is not Purpose.SIGN_IN]
    if passkeys:
        _print_passkeys(passkeys, digits)
    if passkeys and others:
        print()
    if others:
        _print_ssh_and_age_keys(others, digits)


def _print_passkeys(passkeys: list[Passkey], digits: int) -> None:
    rows = [
        (p.id.hex()[:digits], p.algorithm_name, p.rp_id, p.name, p.display_name, _mark(p))
        for p in passkeys
    ]
    terminal.print_table([("ID", "Algorithm", "Site", "User name", "Display name", ""), *rows])
    total = counted(len(passkeys), "passkey", "passkeys")
    print(f"\n{total}, {sum(p.post_quantum for p in passkeys):,} post-quantum.")


def _print_ssh_and_age_keys(keys: list[Passkey], digits: int) -> None:
    rows = [
        (key.id.hex()[:digits], key.algorithm_name, key.kind.noun, key.name, _mark(key))
        for key in keys
    ]
    terminal.print_table([("ID", "Algorithm", "Kind", "Name", ""), *rows])


def _mark(passkey: Passkey) -> str:
    return "not sealed" if passkey.sealed is False else ""


def _as_json(passkey: Passkey) -> dict[str, object]:
    """Give a passkey's members, which are public."""
    return {
        "id": passkey.id.hex(),
        "kind": passkey.kind.word,
        "rp_id": passkey.rp_id,
        "user_id": passkey.user_id.hex(),
        "name": passkey.name,
        "display_name": passkey.display_name,
        "algorithm": passkey.algorithm_name,
        "post_quantum": passkey.post_quantum,
        "sealed": passkey.sealed,
    }
