"""Decides what the screen says. Only the key's own words start a row, or stand in its two bars."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from qey.device.owner import Action, Approval
from qey.shared.changes import Change, Effect
from qey.shared.limits import normalized
from qey.storage.contents.credential import User

COLUMNS, ROWS = 21, 4  # of the body

_SITE, _CUT = ">", "..."
_LEAST_LAST_ROW = 12
_MOST_SITE_ROWS = 13  # which hold any domain
# No capital I or O, which pass for l and 0. A domain has no capitals at all.
_NOT_IN_A_SITE = re.compile(r"[^a-z0-9A-HJ-NP-Z._:/@-]")
# The font's Latin, Greek and Cyrillic letters. A backslash starts an escape.
LETTERS = (
    "\xc0-\xd6\xd8-\xf6\xf8-\u0113\u0116-\u0127\u012a\u012b\u012e-\u0131\u0134-\u0137"
    "\u0139-\u013e\u0141-\u0148\u014c\u014d\u0150-\u0165\u016a-\u017e\u0218-\u021b"
    "\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03ce\u0400-\u045f\u0490\u0491"
)
_NOT_IN_A_NAME = rf"[^ -~{LETTERS}]|\\"  # compiled at first use, which is after the boot
_LABEL = re.compile(r"[^.]*\.?")

# As a title, and after "PIN to".
_ACTIONS = {
    Action.SIGN_IN: ("Sign in", "sign in"),
    Action.REGISTER: ("Register", "register"),
    Action.REGISTER_AGAIN: ("REPLACE this passkey", "register"),
    Action.ALREADY_REGISTERED: ("Already registered", "register"),
    Action.SIGN_WITH_SSH_KEY: ("Sign with SSH key", "sign with SSH"),
    Action.LOG_IN_WITH_SSH_KEY: ("Log in with SSH key", "log in by SSH"),
    Action.DECRYPT: ("Decrypt with age key", "decrypt"),
    Action.MAKE_SSH_KEY: ("Make an SSH key", "make SSH key"),
    Action.MAKE_AGE_KEY: ("Make an age key", "make age key"),
    Action.SELECT: ("Choose this key", "choose the key"),
    Action.BACK_UP: ("Back up the whole key", "back up"),
    Action.RESTORE: ("Restore a backup", "restore"),
    Action.RESTORE_WEAKER: ("Restore to WEAKER key", "restore"),
    Action.SET_UP: ("Set up as a new key", "set up"),
    Action.PROTECT: ("Change the protection", "protect"),
    Action.PROTECT_WEAKER: ("WEAKEN the protection", "protect"),
    Action.RESET_PIN: ("REPLACE the PIN", "replace it"),
    Action.UPDATE_SPARE: ("Update this spare", "update"),
    Action.UPDATE_WEAKER_SPARE: ("Update a WEAKER spare", "update"),
    Action.RESET: ("Reset: ERASE the key", "reset"),
    Action.DELETE: ("DELETE for good", "delete"),
    Action.GIVE_OTP: ("Give a one-time code", "give a code"),
    Action.ADD_ACCOUNTS: ("Add one-time codes", "add codes"),
    Action.REPLACE_ACCOUNT: ("REPLACE this account", "add codes"),
    Action.RENAME_ACCOUNT: ("Rename this account", "rename"),
    Action.ERASE_ACCOUNTS: ("ERASE one-time codes", "erase"),
    Action.SET_ACCOUNTS_PASSWORD: ("Password for codes", "configure"),
    Action.ANSWER_CHALLENGE: ("Answer a challenge", "answer"),
    Action.MAKE_CHALLENGE: ("New challenge secret", "configure"),
    Action.REPLACE_CHALLENGE: ("REPLACE the secret", "configure"),
    Action.SIGN_WITH_OPENPGP: ("OpenPGP: sign", "sign"),
    Action.DECRYPT_WITH_OPENPGP: ("OpenPGP: decrypt", "decrypt"),
    Action.AUTHENTICATE_WITH_OPENPGP: ("OpenPGP: authenticate", "log in"),
    Action.REPLACE_OPENPGP_KEY: ("REPLACE OpenPGP key", "replace"),
    Action.ERASE_OPENPGP: ("ERASE OpenPGP keys", "erase"),
    Action.USE_OPENPGP: ("Use OpenPGP keys", "use OpenPGP"),
    Action.SET_PIN: ("Set the first PIN", "set it"),
    Action.CHANGE_PIN: ("Change the PIN", "change it"),
    Action.UNLOCK: ("Unlock", "unlock"),
    Action.USE_KEYS: ("Use keys", "use"),
    Action.USE_ANY_SITE: ("Use or list any site", "use any site"),
    Action.LIST: ("List passkeys", "list passkeys"),
    Action.MANAGE: ("Manage or back up", "manage/back up"),
    Action.CONFIGURE: ("Change settings", "configure"),
    Action.WRITE_BLOBS: ("Store large blobs", "store blobs"),
}


_ON_ONE_SITE = (Action.REGISTER, Action.SIGN_IN)


class Frame(NamedTuple):
    """Holds a bar, up to four rows and another bar. With no title it is dark."""

    title: str = ""
    body: tuple[str, ...] = ()
    hint: str = ""  # in which {a} and {b} stand for the two buttons
    discreet: tuple[str, ...] | None = None  # the body with no part of a PIN, for a transcript
    more: bool = False  # the body goes on below

    def labelled(self, buttons: tuple[str, str]) -> "Frame":
        """Return the frame with the names that this panel's buttons bear in its hint."""
        hint = self.hint.format(a=buttons[0], b=buttons[1])
        return self._replace(hint=hint.ljust(COLUMNS - 1) + "v" if self.more else hint)

    def __repr__(self) -> str:
        return "<a frame>"


def title(approval: Approval) -> str:
    return "PIN from computer" if approval.for_pin else _ACTIONS[approval.action][0]


def pin_title(approval: Approval) -> str:
    if approval.grants == _ON_ONE_SITE:
        return "PIN: register/sign in"
    return (
        f"PIN to {_ACTIONS[approval.action][1]}" if fits_pin_title(approval) else "PIN for all that"
    )


def fits_pin_title(approval: Approval) -> bool:
    """Tell whether one title can name all that the PIN will allow."""
    return len(approval.grants) <= 1 or approval.grants == _ON_ONE_SITE


def body(approval: Approval) -> list[str]:
    """Lay out the rows that describe an approval.

    The end of the site and the start of the name are on the first page. The rest may run on.
    """
    listed = approval.for_pin or not fits_pin_title(approval)
    lines = [_ACTIONS[each][0] for each in approval.grants or [approval.action] if listed]
    later = [f"Lasts {approval.lasts} s"] if approval.lasts else []
    if isinstance(approval.rp_id, bytes):
        lines += ["U2F gives no site,", "only this hash:", _SITE + approval.rp_id.hex()[:16]]
    elif approval.rp_id is not None:
        room = max(ROWS - len(lines) - (approval.user is not None), 2)
        shown, whole = site(approval.rp_id, room), site(approval.rp_id)
        lines += shown
        later += ["The whole site:", *whole] if shown != whole else []
    if approval.read:
        lines += labelled(*approval.read)
    if approval.user is not None:
        lines += name(approval.user)
    lasting = [approval.grants_last] if listed and approval.grants_last else []
    return lines + later + sentences(*approval.notes, *lasting)


def site(rp_id: str, rows: int = _MOST_SITE_ROWS) -> list[str]:
    """Break an RP id into rows, so that the last holds who owns a domain.

    It is broken from its end, and after dots.
    """
    text, width = _NOT_IN_A_SITE.sub(_escape, rp_id[-rows * COLUMNS :]), COLUMNS - len(_SITE)
    broken = [""]
    for label in reversed(_LABEL.findall(text)):
        if len(label + broken[0]) <= width:
            broken[0] = label + broken[0]
        else:
            broken = [*_rows_from_the_end(label, width), *filter(None, broken)]
    # A last row as short as "co.uk" would hide the owner, and a cut must keep all that it can.
    if len(broken) > rows or (len(broken) > 1 and len(broken[-1]) < _LEAST_LAST_ROW):
        if len(text) > rows * width:
            text = _CUT + text[len(_CUT) - rows * width :]
        broken = _rows_from_the_end(text, width)
    return [_SITE + row for row in broken]


def name(user: str) -> list[str]:
    return labelled("as", user) if user else ["with no name"]


def account(user: User) -> list[str]:
    """Lay out a user's name and display name, which may be all that tells two accounts apart."""
    other = user.name and user.display_name not in ("", user.name)
    return name(user.name or user.display_name) + (
        labelled("aka", user.display_name) if other else []
    )


def losses(changes: Sequence[Change]) -> list[str]:
    """Lay out what is deleted and what is weakened, each under its heading."""
    rows = []
    for effect, heading in (Effect.DELETED, "deleted:"), (Effect.WEAKENED, "weakened:"):
        if named := [each for each in changes if each.effect is effect]:
            rows.append(heading)
        for each in named:
            rows += labelled("-", each.site)
            rows += labelled(" ", ": ".join(filter(None, [each.name, each.detail])))
    return rows


def labelled(label: str, text: str) -> list[str]:
    """Lay out text that is not the key's own, whole, after a label that is."""
    indent = len(label) + 1
    first, *rest = _rows(_drawable(normalized(text)), COLUMNS - indent) or [""]
    return [f"{label} {first}", *(" " * indent + row for row in rest)]


def sentences(*texts: str) -> list[str]:
    """Wrap the key's own sentences into rows."""
    return [row for text in texts for row in textwrap.wrap(_drawable(text), COLUMNS)]


def _drawable(text: str) -> str:
    return re.sub(_NOT_IN_A_NAME, _escape, text)


def _rows_from_the_end(text: str, width: int) -> list[str]:
    return [row[::-1] for row in reversed(_rows(text[::-1], width))]


def _rows(text: str, width: int) -> list[str]:
    return [text[start : start + width] for start in range(0, len(text), width)]


def _escape(character: re.Match[str]) -> str:
    number = ord(character[0])
    return f"\\x{number:02x}" if number < 0x100 else f"\\u{{{number:x}}}"
