"""Gets a new recovery code onto paper, before anything depends on it."""

import os
import stat
import sys
from typing import TextIO

from qey.errors import QeyError, Slip
from qey.host.client.entries import ask_recovery_code
from qey.host.client.person import Person
from qey.shared.recovery_code import RecoveryCode


def show(recovery_code: RecoveryCode, stream: TextIO | None = None) -> None:
    """Write the recovery code to a stream, which by default is standard output.

    It goes past Python's buffer, which would fail once more as the program ends.
    """
    try:
        if (stream := stream or sys.stdout) is None:
            raise OSError(0, "it is closed")
        os.write(stream.fileno(), f"{recovery_code}{os.linesep}".encode())
    except OSError as error:
        raise QeyError(
            f"The code cannot be shown on standard output ({error.strerror}); nothing was changed."
        ) from None


def take_down(recovery_code: RecoveryCode, person: Person, stream: TextIO | None = None) -> None:
    """Show a recovery code, and have it typed back from the paper.

    So a slip shows now, and not on the day of a restore.

    That takes a terminal, and is skipped if the code went to a file or to a program.
    """
    person.tell(
        "Write this recovery code on paper, and keep it away from the key and from your backups. "
        "It is kept nowhere else, and not shown again."
    )
    show(recovery_code, stream)
    if not (sys.stdin.isatty() and stat.S_ISCHR(os.fstat((stream or sys.stdout).fileno()).st_mode)):
        return
    person.tell("Now type it from the paper, not from the screen.")
    try:
        ask_recovery_code(person, recovery_code.recipient().name)
    except Slip:
        raise QeyError(
            "The paper does not have the code, so it is void; nothing was changed."
        ) from None
