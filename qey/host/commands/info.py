"""Defines ``qey info``, which shows what the key tells anyone, without a PIN or a touch."""

import argparse
from typing import NamedTuple

from fido2.ctap2 import Ctap2

from qey.host.backup import wording
from qey.host.client import status
from qey.host.client.failures import Remark, Remedy
from qey.host.client.features import algorithm_name, device_of, is_locked, is_qey
from qey.host.client.refusals import after_blocked_pin
from qey.host.client.session import Session
from qey.host.commands.arguments import add_json, add_key_argument
from qey.host.folders.rights import Right
from qey.host.folders.standing import Standing
from qey.host.terminal import print_json, print_table, tell
from qey.host.terminal.person import session_for
from qey.host.terminal.wording import backup_command
from qey.shared.vendor.status import Status
from qey.shared.words import counted, dated


class _Report(NamedTuple):
    """Holds the members of the JSON, which are public."""

    is_qey: bool
    name: str | None
    aaguid: str
    firmware: str
    versions: list[str]
    algorithms: list[str]
    extensions: list[str]
    pin_state: str
    pin_retries: int | None
    min_pin_length: int
    always_uv: bool
    long_touch_for_reset: bool
    passkey_room: int | None
    backed_up: bool | None
    locked: bool
    sealed: bool | None
    tpm: str | None
    protect: str | None
    smartcard: bool | None
    otp_accounts: int | None
    challenge_slots: list[int] | None
    openpgp_keys: int | None


_PIN_STATES = {
    "not_set": "not set",
    "set": "set, {} left",
    "must_change": "must be changed, {} left",
    "needs_replug": "locked until the key is replugged, {} left",
    "unknown": "set, but the TPM that counts its tries does not answer",
    "blocked": "blocked",
}


def command(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser)
    add_json(parser)
    parser.set_defaults(run=_info)


def _info(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        state = session.status()
        standing = Standing(state)
        report = _read(session.ctap, state, standing)
        blocked = after_blocked_pin(session.ctap) if report.pin_state == "blocked" else None
    if args.json:
        print_json(report._asdict())
    else:
        print_table([*_rows(report, standing), *_smart_card(state), *_backups(state, standing)])
    if blocked:
        session.person.tell(blocked)
    elif state.empty and not (state.fault or args.json):
        session.person.tell(Remark("The key is empty.", Remedy.BEGIN))
    elif report.backed_up is False and state.has_recovery and not args.json:
        tell(_how_to_back_up(session, state))
    elif state.mode and not (state.has_recovery or state.fault or args.json):
        session.person.tell(status.without_recovery_code(state).after("No backup can be made."))
    for remark in [] if args.json else wording.of_standing(state, standing):
        session.person.tell(remark)
    if state.needs_new_pin:
        session.person.tell(status.NEEDS_NEW_PIN)
    if state.fault:
        tell("The key is out of order, and signs nothing; to learn why, run: qey doctor")
    elif state.mode and (state.unsaved is None or any(state.damage)):
        tell("The key cannot read all that it holds; to learn why, run: qey doctor")


def _how_to_back_up(session: Session, state: Status) -> str:
    command = backup_command(session.udp_port)
    if state.fault or not Right.held(session.identity, state):
        return f"Make a backup with: {command}"
    return f"This computer refreshes the backup as you use Qey's tools. To make one now: {command}"


def _read(ctap: Ctap2, state: Status, standing: Standing) -> _Report:
    info = ctap.info
    pin_state, pin_retries = status.pin_state(ctap)
    return _Report(
        is_qey=is_qey(ctap),
        name=state.name,
        aaguid=str(info.aaguid),
        firmware=".".join(map(str, device_of(ctap).device_version)),
        versions=info.versions,
        algorithms=[algorithm_name(entry["alg"]) for entry in info.algorithms],
        extensions=info.extensions,
        pin_state=pin_state,
        pin_retries=pin_retries,
        min_pin_length=state.min_new_pin_length or info.min_pin_length,
        always_uv=info.options.get("alwaysUv", False),
        long_touch_for_reset=info.long_touch_for_reset,
        passkey_room=info.remaining_disc_creds,
        backed_up=standing.backed_up,
        locked=is_locked(ctap),
        sealed=standing.seals,
        tpm=state.tpm,
        protect=state.mode.name if state.mode else None,
        smartcard=state.smart_card,
        otp_accounts=state.otp_accounts,
        challenge_slots=state.challenge_slots,
        openpgp_keys=state.openpgp_keys,
    )


def _backups(state: Status, standing: Standing) -> list[tuple[str, str]]:
    rows = [("Last backup", standing.last_backup)]
    if state.brought_up_to:
        name, created = state.brought_up_to
        rows.append(("Brought up to", f"the backup of '{name}' of {dated(created)}"))
    return rows


def _sealed(report: _Report, standing: Standing) -> str:
    if report.pin_state == "not_set":
        return "no; it needs a PIN to be sealed"
    if weaker := standing.weaker_twin:
        return f"only in part; {weaker}"
    return "yes" if report.sealed else "no; it needs a new PIN to be sealed"


def _smart_card(state: Status) -> list[tuple[str, str]]:
    if state.smart_card is None:
        return []
    later = " from the next plug-in" * (state.smart_card != state.has_smart_card)
    unfit = "; they need a PIN of 8 characters or more" * (not state.can_hold_openpgp_keys)
    smart_card = "Smart card", ("on" if state.smart_card else "off") + later
    if state.otp_accounts is None:  # its card is too damaged for it to count
        return [smart_card]
    return [
        smart_card,
        ("One-time codes", counted(state.otp_accounts, "account", "accounts")),
        (
            "Challenge slots",
            ", ".join(f"slot {it}" for it in state.challenge_slots or ()) or "none",
        ),
        ("OpenPGP keys", str(state.openpgp_keys or f"none{unfit}")),
    ]


def _rows(report: _Report, standing: Standing) -> list[tuple[str, str]]:
    tries = counted(report.pin_retries or 0, "try", "tries")
    room = report.passkey_room
    always_uv = "on" if report.always_uv else "off"
    return [
        ("Key", "Qey" if report.is_qey else "NOT a Qey"),
        *([("Name", report.name)] if report.name else []),
        ("Firmware", report.firmware),
        ("AAGUID", report.aaguid),
        ("Protocols", ", ".join(report.versions)),
        ("Algorithms", ", ".join(report.algorithms) or "not stated"),
        ("Extensions", ", ".join(report.extensions) or "none"),
        ("PIN", _PIN_STATES[report.pin_state].format(tries)),
        *([("Protection", report.protect)] if report.protect else []),
        *([("TPM", report.tpm)] if report.tpm else []),
        *([("Sealed", _sealed(report, standing))] if report.sealed is not None else []),
        ("Locked", "what is sealed, until it gets its PIN" if report.locked else "no"),
        ("Minimum PIN length", str(report.min_pin_length)),
        (
            "Always ask for the PIN",
            "on while the key is locked" if report.locked and report.always_uv else always_uv,
        ),
        ("Long touch for reset", "on" if report.long_touch_for_reset else "off"),
        ("Room for passkeys", "not stated" if room is None else f"{room:,}"),
    ]
