"""Refreshes the backup, as the last thing that a command does."""

import contextlib
import sys

from qey.host.backup import refreshing
from qey.host.client.person import Person


def refresh_backup(person: Person, udp_port: int | None, *, patient: bool = False) -> bool:
    """Refresh the backup of each key that was used, if it is due. Return whether a line was said.

    The command's answer is out by then, and its exit status stands, also after Ctrl-C.
    """
    with contextlib.suppress(OSError, KeyboardInterrupt):
        sys.stdout.flush()
        is_awaited = patient and not sys.stdout.isatty()
        if trouble := refreshing.after_job(
            person.seen, udp_port, patient=patient, keeps_script_waiting=is_awaited
        ):
            person.tell(trouble)
            return True
    return False
