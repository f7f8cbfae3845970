"""``qey restore``"""

import argparse
import hashlib
import time
from pathlib import Path

from fido2.ctap2 import Ctap2

from qey import config, process
from qey.errors import QeyError
from qey.host import target
from qey.host.backup import opened
from qey.host.client import vendor
from qey.host.client.session import ERR, when_waiting
from qey.host.dialogue import ask_new_pin, connected, transfer_progress
from qey.host.prompts import ask_optional_secret
from qey.host.terminal import tell
from qey.shared import envelope
from qey.shared.envelope import Order
from qey.shared.kinds import Tally
from qey.shared.limits import normalized
from qey.shared.modes import MODES, Mode
from qey.shared.wire import Member, Response, Subcommand
from qey.storage import counter, reprotect
from qey.storage.archive import Backup
from qey.storage.protection import read_device_key
from qey.storage.snapshot import Contents, tally
from qey.storage.store import Store
from qey.storage.tpm import open_guard
from qey.storage.vital import BY_PASSPHRASE, Record, VitalFiles

_IN_USE = "The key is in use; erase it with 'qey reset' first (nothing was changed)."
_REFUSALS: dict[int, str] = {
    ERR.NOT_ALLOWED: _IN_USE,
    ERR.NO_CREDENTIALS: "That is not the code of this key's recovery file; nothing was changed.",
    ERR.INTEGRITY_FAILURE: "The backup has been altered or cut short; nothing was changed.",
}


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the backup to read")
    target.add_arguments(parser)
    parser.add_argument(
        "--protect", choices=config.CHOICES["protect"], help="the mode, for a store's directory"
    )
    pin = parser.add_mutually_exclusive_group()
    for group, flag, summary in [
        (parser, "--dry-run", "only check the backup, and list what it holds"),
        (pin, "--new-pin", 'set a new PIN, for a passphrase backup with protect = "file"'),
        (pin, "--no-pin", "set no PIN, if the old key had none"),
        (parser, "--allow-weaker", "restore to a key whose mode is weaker than the old one"),
        (parser, "--without-device-key", "restore with no device key, though the old key had one"),
    ]:
        group.add_argument(flag, action="store_true", help=summary)
    parser.set_defaults(run=_restore)


def _restore(args: argparse.Namespace) -> None:
    process.guard_memory()
    data = opened.read(args.file)
    if args.dry_run:
        opened.describe(opened.unlock(data, args.file).backup, args.file)
    elif target.is_running_key(args):
        _to_key(args, data)
    else:
        _to_directory(args, data)


def _to_key(args: argparse.Namespace, data: bytes) -> None:
    """The key checks all this again. It is checked here to say why, and before the touch."""
    if not opened.needs_code(data):
        raise QeyError(
            f"{args.file} is a passphrase backup, and a key accepts over USB only what was made "
            "for its recovery code; restore it to the card's directory with --state."
        )
    with connected(args.udp) as ctap, vendor.refusals(_REFUSALS):
        status, now = vendor.status(ctap), int(time.time())
        vendor.require_in_order(ctap)
        if not (status[Response.hasRecoveryFile] or status.get(Response.hasScreen)):
            raise QeyError(vendor.NO_RECOVERY_FILE)
        if not status[Response.empty]:
            raise QeyError(_IN_USE)
        protect = status[Response.protect]
        if args.protect not in (None, protect):
            raise QeyError(f'The key has protect = "{protect}", which only its card can change.')

        file = {Member.size: len(data), Member.codeName: envelope.code_name(data), Member.time: now}
        sentence = "Enter the recovery code on the key."
        on_key = vendor.on_the_key(ctap, Subcommand.restoreOnKey, file, tell, sentence)
        contents = None if on_key else _order(ctap, args, data, status)
        with transfer_progress("Sent", len(data)) as progress:
            reply = vendor.upload(ctap, data, progress.show, tell)
        renewed = vendor.status(ctap).get(Response.unsavedNewestSecret, False)
    if on_key and reply[Response.clockLooksWrong]:
        _warn_of_clock(now)
    held = contents.tally() if contents else vendor.held(reply)
    _report(
        held,
        "the key",
        now,
        contents and contents.record._replace(protect=protect),
        renewed=renewed,
    )


def _order(ctap: Ctap2, args: argparse.Namespace, data: bytes, status: vendor.Reply) -> Contents:
    """With the code and the new PIN typed here."""
    if not status[Response.hasRecoveryFile]:
        raise QeyError(vendor.NO_RECOVERY_FILE)
    (contents, _), code = _unlock(args, data)
    assert code is not None
    protect = status[Response.protect]
    _require_no_weakening(args, contents, protect, status[Response.hasDeviceKey])
    order = Order(
        code.secret,
        size=len(data),
        digest=hashlib.sha256(data).digest(),
        new_pin=_new_pin(args, contents, protect, vendor.min_new_pin_length(ctap, status)),
        allow_weaker=args.allow_weaker or args.without_device_key,
        now=int(time.time()),
    )
    public_key = vendor.call(ctap, Subcommand.restoreBegin)[Response.publicKey]
    waiting = when_waiting(tell, "Hold the key's button for 5 s.")
    vendor.call(ctap, Subcommand.restoreOrder, {Member.order: order.seal(public_key)}, waiting)
    return contents


def _to_directory(args: argparse.Namespace, data: bytes) -> None:
    settings = config.from_arguments(args)
    state, device_key = settings.state, read_device_key(settings.device_key)
    (contents, created), code = _unlock(args, data)
    vital = VitalFiles(state, device_key)
    vital.require_empty()
    old, here = contents.record.mode, vital.record.protect if vital.newest else None

    new_pin = None
    if code or (args.new_pin and not old.seals_all):
        protect = settings.protect or here or old.name
        _require_no_weakening(args, contents, protect, device_key is not None)
        new_pin = _new_pin(args, contents, protect, settings.min_pin_length)
        if new_pin and contents.record.ring.locked:
            contents = _past_the_old_pin(contents, new_pin)
    else:
        protect = old.name
        _require_same_mode(args, old, settings.protect, here)
        _require_no_weakening(args, contents, protect, device_key is not None)
    now, opener = int(time.time()), code.card_part().name if code else BY_PASSPHRASE
    tpm, floor = config.tpm_for_tools(args, settings), settings.min_pin_length
    if MODES[protect].uses_tpm:
        open_guard(vital, tpm)  # the store's owner may be unable to read the library
    with (
        target.as_owner_of(state),
        Store(state, protect, device_key, tpm=tpm, pin_floor=floor) as store,
    ):
        store.restore(Backup(contents, created), now, opener, new_pin)
        renewed = len(store.vault().ring) > len(contents.record.ring)
    _report(
        contents.tally(),
        str(state),
        now,
        contents.record._replace(protect=protect),
        renewed=renewed,
    )
    if not (code or args.new_pin):
        print("The PIN is the one that the key had when the backup was made.")


def _past_the_old_pin(contents: Contents, new_pin: str) -> Contents:
    """What is sealed opens only with the old PIN. Without that, the rest is still worth having."""
    if whole := reprotect.unsealed(contents, new_pin):
        return whole
    if old_pin := ask_optional_secret("old PIN, or nothing if it is forgotten"):
        if whole := reprotect.unsealed(contents, normalized(old_pin)):
            return whole
        raise QeyError("That is not the PIN of this backup; nothing was changed.")
    part = reprotect.open_part(contents)
    sealed = tally(contents.record, [row.rp for row in set(contents.rows) - set(part.rows)])
    tell(
        f"Warning: without the old PIN, this leaves out {sealed}, and any disk or SSH key that "
        "needs the PIN. The backup still holds them, so keep it."
    )
    return part


def _unlock(args: argparse.Namespace, data: bytes) -> opened.Opened:
    unlocked, now = opened.unlock(data, args.file), int(time.time())
    contents, created = unlocked.backup
    if counter.clock_looks_wrong(contents.record.counter_ceiling, created, now):
        _warn_of_clock(now)
    return unlocked


def _warn_of_clock(now: int) -> None:
    tell(
        f"Warning: this computer's clock ({opened.date(now)}) does not agree with the backup. The "
        "signature counter is set by it, so now or after a later restore a site may see the "
        "counter go back, and refuse the key; set the clock before you restore."
    )


def _require_same_mode(
    args: argparse.Namespace, old: Mode, asked: str | None, here: str | None
) -> None:
    """A passphrase backup keeps its PIN, and with it its mode."""
    if old.seals_all and (args.new_pin or args.no_pin or asked not in (None, old.name)):
        raise QeyError(
            f'The backup has protect = "{old.name}", so it is sealed under its PIN and keeps both; '
            f'restore it with protect = "{old.name}", and then run: qey pin change'
        )
    if MODES[asked or here or old.name].strength > old.strength:
        raise QeyError(
            f'The backup has protect = "{old.name}", which is weaker than this store; add '
            f'--new-pin to seal it, or set protect = "{old.name}" to restore it as it is.'
        )
    if args.no_pin:
        raise QeyError("A passphrase backup keeps its PIN, or its lack of one; leave out --no-pin.")


def _require_no_weakening(
    args: argparse.Namespace, contents: Contents, protect: str, has_device_key: bool
) -> None:
    if reprotect.weakens_mode(contents, protect) and not args.allow_weaker:
        old = contents.record.protect
        raise QeyError(
            f'The backup is of a key with protect = "{old}", and "{protect}" is weaker; set '
            f'protect = "{old}" for the new key, or add --allow-weaker.'
        )
    if contents.had_device_key and not has_device_key and not args.without_device_key:
        raise QeyError(
            "The backup is of a store with a device key; give the new store one, "
            "or add --without-device-key to restore it with less protection."
        )


def _new_pin(
    args: argparse.Namespace, contents: Contents, protect: str, floor: int | None
) -> str | None:
    if not args.no_pin:
        if contents.record.pin_length and MODES[protect].strength > contents.record.mode.strength:
            tell("Warning: the old card may give its PIN away, so choose another.")
        return ask_new_pin(reprotect.min_pin_length(contents, protect, floor))
    if reprotect.needs_pin(contents, protect):
        raise QeyError('--no-pin is only for a key that had no PIN, with protect = "file".')
    return None


def _report(held: Tally, where: str, now: int, record: Record | None, *, renewed: bool) -> None:
    print(f"Restored {opened.with_secrets(held)} to {where}.")
    print(
        f"Its signature counter starts from this computer's clock, which says {opened.date(now)}."
    )
    if renewed:
        print("It has a fresh secret for what you make from now on, so make a new backup.")
    if record and record.mode.seals_all and not record.always_uv:
        print("It asks for its PIN once after each plug-in; see 'qey config always-uv'.")
