"""Making a backup, of a running key or of a store's directory."""

import contextlib
import time
from pathlib import Path
from typing import NamedTuple

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.config import Settings
from qey.errors import QeyError, Slip
from qey.host.backup import folder
from qey.host.client import status, vendor
from qey.host.client.access import PERMISSION, PinSession, Token, has_pin
from qey.host.client.entries import patiently
from qey.host.client.person import Person
from qey.host.client.session import ERR, explained
from qey.host.files import new_file
from qey.host.files.ownership import as_owner_of
from qey.shared.kinds import Tally
from qey.shared.limits import normalized
from qey.shared.wire import Response, Subcommand
from qey.shared.words import visible
from qey.storage.backups import archive, snapshot
from qey.storage.backups.snapshot import Damage
from qey.storage.errors import StoreError
from qey.storage.medium import disk
from qey.storage.medium.vital import BY_PASSPHRASE
from qey.storage.secrets.protection import read_device_key
from qey.storage.store import Store

MIN_PASSPHRASE_LENGTH = 12


class Saved(NamedTuple):
    file: Path
    held: Tally
    damage: Damage


def from_key(ctap: Ctap2, file: Path | None, person: Person) -> Saved:
    """With no file, into the usual folder. The key counts it only once it is on the disk."""
    state = status.of_qey(ctap)
    if state.mode is None:
        raise QeyError(f"The key cannot read its secrets: {visible(state.fault or '')}")
    if not state.has_recovery:
        raise QeyError(state.without_code)
    if state.empty:
        raise QeyError("The key is empty, so there is nothing to back up.")
    try:
        session = PinSession.of(ctap, person)
        token = session.token(PERMISSION.CREDENTIAL_MGMT) if has_pin(ctap) else None
    except CtapError as error:
        if error.code == ERR.OTHER:  # as when the TPM is what is out of order
            status.require_in_order(ctap)
        raise
    return _fetch(ctap, token, file, person)


def after_new_secret(ctap: Ctap2, person: Person) -> Path | None:
    """Straight after the command that made it, whose PIN and touch serve for this too.

    That command has done its work, so a failure here is only told.
    """
    try:
        with explained():
            state = status.of_qey(ctap)
            if not state.has_recovery:
                raise QeyError(state.without_code)
            saved = _fetch(ctap, None, None, person)
    except QeyError as error:
        person.tell(f"Warning: no backup holds that yet. {error}")
        return None
    person.tell(f"A new backup is in {saved.file}")
    return saved.file


def _fetch(ctap: Ctap2, token: Token | None, file: Path | None, person: Person) -> Saved:
    with vendor.refusals({ERR.PUAT_REQUIRED: "The key wants its PIN for that; run: qey backup"}):
        summary = vendor.begin_backup(ctap, token, person.tell)
    file = file or folder.new_file(summary[Response.writer])
    with person.transfer("Read", summary[Response.size]) as progress:
        data = vendor.download(ctap, summary[Response.size], progress)
    try:
        new_file.write(file, data)
    except OSError as error:  # which would pass for a lost key
        raise QeyError(f"{file} cannot be written: {error.strerror}.") from None
    try:
        vendor.call(ctap, Subcommand.backupSaved)
    except (CtapError, OSError):
        person.tell("Warning: the backup is good, but the key has not noted it.")
    return Saved(file, vendor.held(summary), Damage(*summary[Response.damage]))


def from_directory(settings: Settings, file: Path | None, person: Person) -> Saved:
    state, device_key = settings.state, read_device_key(settings.device_key)
    snapshot.require_store(state)
    with as_owner_of(state), disk.claim(state):
        taken = snapshot.take(state, device_key)
    contents, damage, stale_files, _ = taken
    if contents.record.empty:
        raise QeyError(f"The store in {state} is empty, so there is nothing to back up.")
    if contents.record.mode.uses_tpm:
        raise QeyError(
            f"The store in {state} opens only with its TPM, so a backup of it would die with the "
            "chip; plug the key in, and run: qey backup"
        )

    file = file or folder.new_file()
    passphrase = patiently(person, lambda: _new_passphrase(person))
    new_file.write(file, archive.pack(archive.Backup(contents, int(time.time())), passphrase))
    if not any(damage) and not stale_files:  # a card in trouble is left as it is
        with (
            contextlib.suppress(StoreError),
            as_owner_of(state),
            Store.as_found(state, device_key) as store,
        ):
            store.backups.note(taken.extent(), BY_PASSPHRASE)
    return Saved(file, contents.tally(), damage)


def _new_passphrase(person: Person) -> str:
    passphrase = person.ask_new_secret("passphrase")
    if len(normalized(passphrase)) < MIN_PASSPHRASE_LENGTH:
        raise Slip(f"The passphrase needs at least {MIN_PASSPHRASE_LENGTH} characters.")
    return passphrase
