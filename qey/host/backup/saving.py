"""Makes a backup of a running key."""

import time
from pathlib import Path
from typing import NamedTuple

from fido2.ctap import CtapError

from qey.errors import QeyError
from qey.host.backup import folder
from qey.host.client import refusals, status
from qey.host.client.failures import Failure, Remedy, remark_of
from qey.host.client.pin import ERR
from qey.host.client.session import Session, require_in_order
from qey.host.files import new_file
from qey.shared.health import Damage
from qey.shared.kinds import Tally
from qey.shared.vendor import table
from qey.shared.vendor.messages import BackUp, Nothing
from qey.shared.words import visible


class Saved(NamedTuple):
    file: Path
    held: Tally
    damage: Damage


def from_key(session: Session, file: Path | None = None) -> Saved:
    """Save a backup, by default in the usual folder. The key counts it once it is on the disk."""
    state = session.qey_status()
    if state.mode is None:
        raise Failure(f"The key cannot read its secrets: {visible(state.fault or '')}")
    if not state.has_recovery:
        raise Failure(*status.without_recovery_code(state))
    if state.empty:
        raise Failure("The key is empty, so there is nothing to back up.")
    if session.has_declined_pin:
        raise Failure("A backup takes the PIN.", Remedy.BACK_UP)
    try:
        backup = session.call(table.BACK_UP, lambda: BackUp(int(time.time())))
    except CtapError as error:
        if error.code == ERR.OTHER:  # as when the TPM is what is out of order
            require_in_order(session.qey_status())
        raise
    file = file or folder.new_file(backup.writer)
    try:
        new_file.write(file, backup.file)
    except OSError as error:  # which would pass for a lost key
        raise Failure(f"{file} cannot be written: {error.strerror}.") from None
    try:
        session.call(table.BACKUP_SAVED, Nothing())
    except (CtapError, OSError):
        session.person.tell("Warning: the backup is good, but the key has not noted it.")
    return Saved(file, backup.held, backup.damage)


def after_new_secret(session: Session) -> Path | None:
    """Back up in the session that has just made a secret, whose PIN and touch serve for this too.

    That job has done its work, so a failure here is only told.
    """
    try:
        with refusals.explained_by(session.ctap):
            saved = from_key(session)
    except QeyError as error:
        remark = remark_of(error).after("Warning: no backup holds that yet.")
        session.person.tell(remark._replace(remedy=remark.remedy or Remedy.BACK_UP))
        return None
    session.person.tell(f"A new backup is in {saved.file}")
    return saved.file
