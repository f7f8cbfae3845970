"""What the screen says. Only the key's own words start a row, or stand in its two bars."""

import re
import textwrap
from typing import NamedTuple

from qey.ctap.owner import Action, Approval

COLUMNS, ROWS = 21, 4  # of the body

_SITE, _NAME, _CUT = ">", "as ", "..."
# No capital I or O, which pass for l and 0. A domain has no capitals at all.
_NOT_IN_A_SITE = re.compile(r"[^a-z0-9A-HJ-NP-Z._:/@-]")
_NOT_IN_A_NAME = re.compile(r"[^ -~]|\\")  # a backslash starts an escape

# As a title, and after "PIN to".
_ACTIONS = {
    Action.SIGN_IN: ("Sign in", "sign in"),
    Action.REGISTER: ("Register", "register"),
    Action.ALREADY_REGISTERED: ("Already registered", "register"),
    Action.SIGN_WITH_SSH_KEY: ("Sign with SSH key", "sign with SSH"),
    Action.DECRYPT: ("Decrypt with age key", "decrypt"),
    Action.MAKE_SSH_KEY: ("Make an SSH key", "make SSH key"),
    Action.MAKE_AGE_KEY: ("Make an age key", "make age key"),
    Action.SELECT: ("Choose this key", "choose the key"),
    Action.BACK_UP: ("Back up the whole key", "back up"),
    Action.RESTORE: ("Restore a backup", "restore"),
    Action.RESTORE_WEAKER: ("Restore to WEAKER key", "restore"),
    Action.RESET: ("Reset: ERASE the key", "reset"),
    Action.DELETE: ("DELETE for good", "delete"),
    Action.SET_PIN: ("Set the first PIN", "set it"),
    Action.CHANGE_PIN: ("Change the PIN", "change it"),
    Action.UNLOCK: ("Unlock", "unlock"),
    Action.USE_KEYS: ("Use", "use"),
    Action.USE_ANY_SITE: ("Any site or passkey", "use any site"),
    Action.LIST: ("List passkeys", "list passkeys"),
    Action.MANAGE: ("Manage or back up", "manage/back up"),
    Action.CONFIGURE: ("Change settings", "configure"),
    Action.WRITE_BLOBS: ("Store large blobs", "store blobs"),
}


class Frame(NamedTuple):
    """A bar, up to four rows and another bar, all in printable ASCII. With no title it is dark."""

    title: str = ""
    body: tuple[str, ...] = ()
    hint: str = ""
    discreet: tuple[str, ...] | None = None  # the body with no part of a PIN, for a transcript

    def __repr__(self) -> str:
        return "<a frame>"


def title(approval: Approval) -> str:
    return "PIN from computer" if approval.for_pin else _ACTIONS[approval.action][0]


def pin_title(approval: Approval) -> str:
    return f"PIN to {_ACTIONS[approval.action][1]}"


def body(approval: Approval, rows: int = ROWS) -> list[str]:
    """The site and the name are always within ``rows``. Notes may run past them."""
    lines = [_ACTIONS[approval.action][0]] if approval.for_pin else []
    named = approval.user is not None
    lasting = [f"Lasts {approval.lasts} s"] if approval.lasts else []
    if isinstance(approval.rp_id, bytes):
        lines += ["U2F gives no site,", "only this hash:", _SITE + approval.rp_id.hex()[:16]]
    elif approval.rp_id is not None:
        lines += site(approval.rp_id, rows - len(lines) - named)
    if approval.user is not None:
        lines += name(approval.user, rows - len(lines) - len(lasting))
    return lines + lasting + sentences(*approval.notes)


def site(rp_id: str, rows: int) -> list[str]:
    """Broken from its end, so that the last row always holds who owns a domain."""
    text, width = _NOT_IN_A_SITE.sub(_escape, rp_id), COLUMNS - len(_SITE)
    if len(text) <= width:
        return [_SITE + text]
    if len(text) > rows * width:
        text = _CUT + text[len(_CUT) - rows * width :]
    return [_SITE + row for row in _rows(text.rjust(len(text) + -len(text) % width), width)]


def name(user: str, rows: int) -> list[str]:
    if not user:
        return ["with no name"]
    text, width = _NOT_IN_A_NAME.sub(_escape, user), COLUMNS - len(_NAME)
    if len(text) > rows * width:
        text = text[: rows * width - len(_CUT)] + _CUT
    first, *rest = _rows(text, width)
    return [_NAME + first, *(" " * len(_NAME) + row for row in rest)]


def sentences(*texts: str) -> list[str]:
    """The key's own."""
    return [
        row for text in texts for row in textwrap.wrap(_NOT_IN_A_NAME.sub(_escape, text), COLUMNS)
    ]


def _rows(text: str, width: int) -> list[str]:
    return [text[start : start + width] for start in range(0, len(text), width)]


def _escape(character: re.Match[str]) -> str:
    number = ord(character[0])
    return f"\\x{number:02x}" if number < 0x100 else f"\\u{{{number:x}}}"
