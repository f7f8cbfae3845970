"""Asks for a PIN or a passphrase, which is never an argument."""

import codecs
import getpass
import sys

from qey.errors import QeyError, Slip
from qey.host.terminal import read_line
from qey.shared.recovery_code import is_recovery_code

_PINS_FOR_A_KEY = ("PIN", "current PIN", "new PIN")

_pipe_is_marked = False  # as UTF-8, by a byte order mark


def ask_secret(what: str) -> str:
    if secret := ask_optional_secret(what):
        return secret
    raise QeyError(f"No {what} was given.")


def ask_optional_secret(what: str) -> str:
    """Ask without echo on a terminal; otherwise read one line of standard input."""
    try:
        return getpass.getpass(f"Enter the {what}: ") if sys.stdin.isatty() else _read_piped(what)
    except EOFError:
        return ""
    except UnicodeDecodeError:
        raise QeyError(f"The {what} is not UTF-8 text.") from None


def ask_new_secret(what: str) -> str:
    """Ask for a new secret, and twice on a terminal, where a slip cannot be seen."""
    secret = ask_secret(what)
    if sys.stdin.isatty() and ask_secret(f"{what} again") != secret:
        raise Slip(f"The two entries of the {what} differ.")
    return secret


def _read_piped(what: str) -> str:
    """Read a secret from a pipe, and refuse one that the pipe may have altered.

    A secret that was altered on its way would spend a try, or be set and never typed again.

    Windows' shells pipe text in a code page, with "?" for what that lacks, or in UTF-16. Either
    can pass for other text in UTF-8.
    """
    global _pipe_is_marked
    line = read_line().rstrip(b"\r\n")
    _pipe_is_marked |= line.startswith(codecs.BOM_UTF8)
    if b"\0" in line:
        raise QeyError(f"The {what} has a control character, or is not UTF-8 text.")
    if sys.platform == "win32" and not _pipe_is_marked and (b"?" in line or not line.isascii()):
        raise QeyError(
            f"The pipe may have altered the {what}, which has a ? or more than ASCII; type it, "
            "or pipe UTF-8 with a byte order mark."
        )
    secret = line.decode("utf-8-sig")
    if what in _PINS_FOR_A_KEY and is_recovery_code(secret):  # the script's lines are out of step
        raise QeyError(f"The line for the {what} is a recovery code, so it was not used.")
    return secret
