"""Builds the questions that a request or the menu can ask, each as one page or a few."""

import hmac
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from qey.device.device import Device
from qey.device.owner import Action, Approval, Declined, protecting
from qey.key.screen import words
from qey.key.screen.entries import PinEntry, RecoveryCodeEntry, recovery_code_rows
from qey.key.screen.pages import (
    PATIENCE,
    PATIENCE_FOR_PAPER,
    PATIENCE_UNATTENDED,
    Choice,
    Dialog,
    Menu,
    Question,
    ask,
)
from qey.shared.changes import Change
from qey.shared.limits import MAX_PIN_SIZE, MIN_PIN_LENGTH, hash_pin, normalized, pin_flaw
from qey.shared.modes import Mode
from qey.shared.recovery_code import RecoveryCode
from qey.shared.words import counted
from qey.storage.contents.credential import User

FROM_THE_PAPER = "Code, from the paper"
_WORDS_ARE_SLOW = "At each use, 4 words", "take 180 presses here"
_SITE_ROWS = 2

Objection = Callable[[str], str | None]


def approve(approval: Approval, patience: float = PATIENCE) -> Dialog[Declined | None]:
    title, body = words.title(approval), words.body(approval)
    must_read = approval.for_pin or approval.action is Action.DELETE
    page = Question(title, body, hold=approval.hold, patience=patience, must_read=must_read)
    answer = yield from ask(page)
    return answer if isinstance(answer, Declined) else None


def choose_account(
    approval: Approval, users: Sequence[User], patience: float
) -> Dialog[int | Declined]:
    assert isinstance(approval.rp_id, str)
    head = words.site(approval.rp_id, _SITE_ROWS)
    items = told_apart([words.account(user) for user in users], users)
    return (yield from ask(Choice(words.title(approval), items, head=head, patience=patience)))


def told_apart(items: Sequence[list[str]], users: Sequence[User]) -> list[list[str]]:
    """Add its user id to each item that reads the same as another."""
    alike = Counter(map(tuple, items))
    return [
        rows + words.labelled("id", user.id.hex()) if alike[tuple(rows)] > 1 else rows
        for rows, user in zip(items, users, strict=True)
    ]


def verify(device: Device, approval: Approval, *, computer: bool) -> Dialog[bytes | Declined]:
    """Ask until the PIN is right, and return its hash.

    With ``computer``, a program is waiting that could ask in the key's place.
    """
    if not words.fits_pin_title(approval):
        allowed = words.body(approval)
        page = Question("The PIN will allow", allowed, must_read=True, patience=PATIENCE_UNATTENDED)
        if isinstance(answer := (yield from ask(page)), Declined):
            return answer
    title, site = words.pin_title(approval), approval.rp_id
    above = (
        words.site(site, _SITE_ROWS) if isinstance(site, str) else words.sentences(*approval.notes)
    )
    lasts, again = approval.grants_last, False
    if lasts and len(above) < _SITE_ROWS:
        above, lasts = [*above, lasts], ""
    while device.pin.can_be_tried:
        tries = device.store.pin.retries
        left = counted(tries, "try", "tries")
        note = (
            f"Wrong PIN, {tries} left" if again else f"{lasts}; {left}" if lasts else f"{left} left"
        )
        entry = PinEntry(title, above[:_SITE_ROWS], note, _too_short, computer=computer)
        pin = yield from ask(entry)
        if isinstance(pin, Declined):
            return pin
        if device.pin.attempt(pin_hash := hash_pin(normalized(pin))):
            return pin_hash
        again = True
    return Declined.NO_TRY_LEFT


def change_pin(device: Device, *, computer: bool) -> Dialog[Declined | None]:
    """Change the PIN, or set the first."""
    old_hash = yield from _present_pin(device, Action.CHANGE_PIN, computer=computer)
    if isinstance(old_hash, Declined):
        return old_hash
    length, allowed = device.store.policy.min_new_pin_length, device.pin.may_replace
    pin = yield from _other_pin(length, partial(allowed, old_hash), computer=computer)
    if isinstance(pin, Declined):
        return pin
    device.set_pin(pin)
    return None


def protect(device: Device, mode: Mode, *, computer: bool) -> Dialog[Declined | None]:
    protection = device.store.protection
    old_hash = yield from _present_pin(device, Action.PROTECT, computer=computer)
    if isinstance(old_hash, Declined):
        return old_hash
    pin: str | Declined | None = None
    if protection.takes_new_pin(mode):
        allowed = partial(device.pin.may_move_to, mode, old_hash)
        pin = yield from _other_pin(protection.min_pin_length(mode), allowed, computer=computer)
    if isinstance(pin, Declined):
        return pin
    approval = protecting(protection.mode, mode)
    title, body = words.title(approval), words.body(approval)
    page = Question(title, body, hold=approval.hold, destroys=True)
    if isinstance(answer := (yield from ask(page)), Declined):
        return answer
    device.protect(mode, pin, old_hash)
    return None


def _present_pin(device: Device, action: Action, *, computer: bool) -> Dialog[bytes | Declined]:
    if not device.store.pin.is_set:
        return b""
    return (yield from verify(device, Approval(action), computer=computer))


def _other_pin(
    min_length: int, allowed: Callable[[str], bool], *, computer: bool
) -> Dialog[str | Declined]:
    def objection(pin: str) -> str | None:
        return _flaw(min_length)(pin) or (None if allowed(pin) else "Take another PIN")

    return _twice(f"At least {min_length} long", objection, computer=computer)


def first_pin(min_length: int, *, optional: bool) -> Dialog[str | Declined]:
    flaw = _flaw(min_length)
    note = "Or none: just ok" if optional else f"At least {min_length} long"
    return _twice(note, lambda pin: flaw(pin) if pin or not optional else None, computer=False)


def _twice(note: str, objection: Objection, *, computer: bool) -> Dialog[str | Declined]:
    while True:
        pin = yield from ask(
            PinEntry("New PIN", _WORDS_ARE_SLOW, note, objection, computer=computer)
        )
        if isinstance(pin, Declined) or not pin:
            return pin
        again = yield from ask(PinEntry("New PIN again", (), "", _too_short, computer=False))
        if isinstance(again, Declined) or hmac.compare_digest(again.encode(), pin.encode()):
            return again
        note = "The two differed"


def enter_recovery_code(
    name: bytes, title: str, *, computer: bool
) -> Dialog[RecoveryCode | Declined]:
    def accepts(recovery_code: RecoveryCode) -> bool:
        return hmac.compare_digest(recovery_code.recipient().name, name)

    return ask(RecoveryCodeEntry(title, accepts, computer=computer))


def new_recovery_code() -> Dialog[RecoveryCode | Declined]:
    """Show a new recovery code, and return it once it is on paper.

    The key takes it only once it has been entered back.
    """
    recovery_code = RecoveryCode.new()
    rows = [*recovery_code_rows(str(recovery_code).replace(" ", "")), "Keep it from the key"]
    while True:
        hint = "{a} done   {b} no"
        page = Question("Write this on paper", rows, hint, patience=PATIENCE_FOR_PAPER)
        if isinstance(shown := (yield from ask(page)), Declined):
            return shown
        confirmed = yield from enter_recovery_code(
            recovery_code.recipient().name, FROM_THE_PAPER, computer=False
        )
        if confirmed is not Declined.DENIED:  # B shows it again
            return confirmed


def existing_recovery_code() -> Dialog[RecoveryCode | Declined]:
    return ask(RecoveryCodeEntry("Your recovery code", lambda recovery_code: True, computer=False))


def choose_to_keep(losses: Sequence[Change]) -> Dialog[bool | Declined]:
    """Ask whether to keep what a twin has deleted or weakened. Pressing only A keeps it."""
    page = Question("On a twin, you have", words.losses(losses), "{a} go on  {b} stop")
    if isinstance(read := (yield from ask(page)), Declined):
        return read
    chosen = yield from ask(
        Menu("On this key", ["Keep all of that", "Do as on the twin"], way_out="stop")
    )
    return chosen if isinstance(chosen, Declined) else chosen == 0


def _flaw(min_length: int) -> Objection:
    def objection(pin: str) -> str | None:
        if pin != normalized(pin):
            return "No loose accents"
        return f"Takes {min_length} to {MAX_PIN_SIZE}" if pin_flaw(pin, min_length) else None

    return objection


def _too_short(pin: str) -> str | None:
    return _flaw(MIN_PIN_LENGTH)(normalized(pin))
