"""Carries out ``qey card setup``. Without a terminal, each answer is one line of standard input."""

import re
import secrets
import stat
import sys
from pathlib import Path

import tomlkit

from qey import config
from qey.errors import QeyError
from qey.host.card import drive
from qey.host.client.entries import ask_recovery_code
from qey.host.client.person import Person
from qey.host.terminal import confirm, read_line, tell
from qey.host.terminal.person import AtTerminal
from qey.process import guard_memory
from qey.shared.card import SETTINGS, read_settings
from qey.shared.modes import DEFAULT, MODES
from qey.shared.recovery_code import BackupRecipient, RecoveryCode, stamp_beside

RECOVERY = "qey-recovery.bin"

_PROTECT = "\n".join(
    ["How should the key keep its secrets? For a key in use, run 'qey protect' instead."]
    + [f"  {mode.name:4}  {mode.summary}" for mode in MODES.values()]
)
_RECOVERY = """\
A backup needs a recovery code, which you keep on paper.
  new       Make one.
  existing  Type one that you have, as for a replacement card."""
_NONE = "\n  none      Change nothing. A code from 'qey setup' or from the screen stays."
_KEEP = "\n  keep      Keep this card's code. Its backups open only with that one."


def set_up(place: Path, *, only_the_code: bool = False) -> None:
    guard_memory()
    place = drive.find(place)
    settings, before = read_settings(place), drive.glance(place)
    changes, files = {}, {}

    protect = "" if only_the_code else _ask(_PROTECT, tuple(MODES), settings.protect or "no change")
    if protect:
        changes["protect"] = protect
    if only_the_code:
        source = _ask(_RECOVERY, ("new", "existing"), "new") or "new"
    else:
        source = _ask_for_source(settings.recovery, place / RECOVERY)
    recovery_code = None
    if source in ("new", "existing"):
        recovery_code = RecoveryCode.new() if source == "new" else ask_recovery_code(AtTerminal())
        if settings.recovery != place / RECOVERY:
            _require_word_to_replace(place / RECOVERY, recovery_code)
        files = _files_of(recovery_code, place, existing=source == "existing")
    if recovery_code or (source == "keep" and not settings.recovery):
        changes["recovery"] = RECOVERY

    files[SETTINGS] = _edited(place / SETTINGS, changes).encode()
    for path in filter(Path.exists, map(place.joinpath, files)):
        if not path.stat().st_mode & stat.S_IWUSR:
            raise QeyError(f"{path} is read-only; nothing was changed.")
    if recovery_code and source == "new":
        AtTerminal().take_down(recovery_code)
    drive.require_same(place, before)
    drive.replace(place, files)
    if MODES[protect or settings.protect or DEFAULT.name].uses_tpm:
        remedy = "run 'qey setup' for a recovery code" if source == "none" else "make one often"
        tell(f"With no backup, a dead TPM is the end of the key and its accounts; {remedy}.")
    tell(f"{place} is set up. Eject it before you take it out.")


def give_code(place: Path, person: Person, *, existing: bool) -> None:
    """Give a card a new recovery code, or one that its owner has, and change nothing else."""
    place = drive.find(place)
    before = drive.glance(place)
    if read_settings(place).recovery or (place / RECOVERY).exists():
        person.confirm(
            "This card has had a recovery code. Backups that were made for it will still need "
            "that one. Give the card another?"
        )
    settings = _edited(place / SETTINGS, {"recovery": RECOVERY})
    recovery_code = ask_recovery_code(person) if existing else RecoveryCode.new()
    if not existing:
        person.take_down(recovery_code)
    drive.require_same(place, before)
    drive.replace(
        place, _files_of(recovery_code, place, existing=existing) | {SETTINGS: settings.encode()}
    )


def _files_of(recovery_code: RecoveryCode, place: Path, *, existing: bool) -> dict[str, bytes]:
    """Make a code's recovery file. One that is entered again gets a stamp, to undo a revocation."""
    files = {RECOVERY: recovery_code.recipient().encode()}
    if existing and (place / RECOVERY).exists():
        files[stamp_beside(place / RECOVERY).name] = f"{secrets.token_hex(16)}\r\n".encode()
    return files


def _ask_for_source(named: Path | None, usual: Path) -> str:
    """Ask where the card's recovery code is to come from.

    Only a file that can be read is offered to be kept, even if the settings have lost it.
    """
    path = named or usual
    try:
        BackupRecipient.read(path)
    except QeyError as error:
        damage = str(error) if path.exists() else f"The settings name {path}, which is missing."
    else:
        answers = ("new", "existing", "keep") + (() if named else ("none",))
        unchanged = "keep" if named else "none"
        return _ask(_RECOVERY + _KEEP + _NONE * (not named), answers, unchanged) or unchanged
    if not named and not path.exists():
        return _ask(_RECOVERY + _NONE, ("new", "existing", "none"), "none") or "none"
    source = _ask(_RECOVERY, ("new", "existing", "keep", "none"), "new or existing")
    if source in ("new", "existing") or (source == "none" and not named):
        return source
    raise QeyError(f"{damage} Answer existing or new (nothing was changed).")


def _require_word_to_replace(path: Path, recovery_code: RecoveryCode) -> None:
    """Ask before replacing a good recovery file that holds another code.

    The settings do not name that file, so its owner may not know of it.
    """
    try:
        if BackupRecipient.read(path).belongs_to(recovery_code):
            return
    except QeyError:
        return
    if not sys.stdin.isatty():
        raise QeyError(
            f"{path} holds another code, which the settings do not name; answer keep, or delete "
            "that file first (nothing was changed)."
        )
    confirm(f"{path} holds another code, which your backups may need. Replace it?", yes=False)


def _ask(question: str, answers: tuple[str, ...], default: str) -> str:
    """Ask for one of the answers, and return it. An empty answer is returned as it is."""
    tell(question)
    while True:
        tell(f"Your choice [{default}]: ", end="")
        answer = read_line().decode("utf-8-sig", "replace").strip().lower()
        tell("")
        if not answer or answer in answers:
            return answer
        if not sys.stdin.isatty():
            raise QeyError(f"The answer must be one of {', '.join(answers)}; nothing was changed.")


def _edited(path: Path, changes: dict[str, str]) -> str:
    """Return the text of the settings file with these changes.

    Its comments and its other settings stay. A new setting takes the place of its example.
    """
    text = config.read_text(path) if path.exists() else ""
    for name in changes.keys() - tomlkit.parse(text).keys():
        text = re.sub(rf"(?m)^#{name} *=.*", f'{name} = ""', text, count=1)
    document = tomlkit.parse(text)
    document.update(changes)
    return document.as_string().replace("\n", "\r\n")
