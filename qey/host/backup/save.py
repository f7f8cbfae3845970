"""``qey backup``"""

import argparse
import contextlib
import time
from pathlib import Path

from fido2.ctap import CtapError

from qey import config, process
from qey.errors import QeyError
from qey.host import new_file, target
from qey.host.backup.opened import with_secrets
from qey.host.client import vendor
from qey.host.client.access import PERMISSION, has_pin
from qey.host.client.session import ERR
from qey.host.dialogue import connected, pin_session, transfer_progress
from qey.host.prompts import ask_new_secret
from qey.host.terminal import harmless, tell
from qey.shared.kinds import Tally
from qey.shared.limits import normalized
from qey.shared.wire import Response, Subcommand
from qey.shared.words import counted
from qey.storage import archive, medium, snapshot
from qey.storage.errors import StoreError
from qey.storage.protection import read_device_key
from qey.storage.snapshot import Damage
from qey.storage.store import Store
from qey.storage.vital import BY_PASSPHRASE

MIN_PASSPHRASE_LENGTH = 12


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the backup to write; it must not exist yet")
    target.add_arguments(parser)
    parser.set_defaults(run=_backup)


def _backup(args: argparse.Namespace) -> None:
    process.guard_memory()
    new_file.remove_if_empty(args.file)
    new_file.require_unused(args.file)
    if target.is_running_key(args):
        held, damage = _from_key(args.file, args.udp)
    else:
        held, damage = _from_directory(args.file, config.from_arguments(args))
    print(f"Saved {with_secrets(held)} to {args.file}.")
    if damage.database:
        tell("The database is damaged, so some passkeys may be missing.")
    if damage.passkeys:
        tell(f"Left out as damaged: {counted(damage.passkeys, 'passkey', 'passkeys')}.")
    if damage.large_blob:
        tell("Left out as unreadable: the large-blob array.")


def _from_key(file: Path, udp_port: int | None) -> tuple[Tally, Damage]:
    with connected(udp_port) as ctap:
        status = vendor.status(ctap)
        if Response.empty not in status:
            raise QeyError(f"The key cannot read its secrets: {harmless(status[Response.fault])}")
        if not status[Response.hasRecoveryFile]:
            raise QeyError(vendor.NO_RECOVERY_FILE)
        if status[Response.empty]:
            raise QeyError("The key is empty, so there is nothing to back up.")
        try:
            token = pin_session(ctap).token(PERMISSION.CREDENTIAL_MGMT) if has_pin(ctap) else None
        except CtapError as error:
            if error.code == ERR.OTHER:  # as when the TPM is what is out of order
                vendor.require_in_order(ctap)
            raise
        summary = vendor.begin_backup(ctap, token, tell)
        with transfer_progress("Read", summary[Response.size]) as progress:
            data = vendor.download(ctap, summary[Response.size], progress.show)
        try:
            new_file.write(file, data)
        except OSError as error:  # which would pass for a lost key
            raise QeyError(f"{file} cannot be written: {error.strerror}.") from None
        try:
            vendor.call(ctap, Subcommand.backupSaved)
        except (CtapError, OSError):
            tell("Warning: the backup is good, but the key has not noted it.")
    return vendor.held(summary), Damage(*summary[Response.damage])


def _from_directory(file: Path, settings: config.Settings) -> tuple[Tally, Damage]:
    state, device_key = settings.state, read_device_key(settings.device_key)
    snapshot.require_store(state)
    with target.as_owner_of(state), medium.claim(state):
        taken = snapshot.take(state, device_key)
    contents, damage, stale_files, _ = taken
    if contents.record.empty:
        raise QeyError(f"The store in {state} is empty, so there is nothing to back up.")
    if contents.record.mode.uses_tpm:
        raise QeyError(
            f"The store in {state} opens only with its TPM, so a backup of it would die with the "
            "chip; start the key with a recovery file, and run: qey backup FILE --usb"
        )

    passphrase = ask_new_secret("passphrase")
    if len(normalized(passphrase)) < MIN_PASSPHRASE_LENGTH:
        raise QeyError(f"The passphrase needs at least {MIN_PASSPHRASE_LENGTH} characters.")
    new_file.write(file, archive.pack(archive.Backup(contents, int(time.time())), passphrase))
    if not any(damage) and not stale_files:  # a card in trouble is left as it is
        with (
            contextlib.suppress(StoreError),
            target.as_owner_of(state),
            Store(state, device_key=device_key, rescue=True) as store,
        ):
            store.backups.note(taken.extent(), BY_PASSPHRASE)
    return contents.tally(), damage
