"""Asks the owner for a recovery code or a new PIN, and asks again after a slip."""

import secrets
import unicodedata
from collections.abc import Callable, Iterator
from typing import TypeVar

from qey.errors import Slip
from qey.host.client import guessing
from qey.host.client.failures import remark_of
from qey.host.client.person import Person
from qey.shared.limits import MAX_PIN_SIZE, pin_flaw
from qey.shared.modes import Mode
from qey.shared.recovery_code import ALPHABET, GROUP, LENGTH, RecoveryCode, is_recovery_code, plain

T = TypeVar("T")

_ATTEMPTS = 3
# No letter that swaps places between the QWERTY, QWERTZ and AZERTY keyboards.
_CONSONANTS, _VOWELS = "bdfghjklnprstv", "eiou"


def patiently(person: Person, ask: Callable[[], T]) -> T:
    for _ in range(_ATTEMPTS - 1 if person.can_answer_again else 0):
        try:
            return ask()
        except Slip as slip:
            person.tell(remark_of(slip))
    return ask()


def new_pin(
    person: Person,
    min_length: int,
    other_than: str | None = None,
    *,
    mode: Mode | None,
    allow_weaker: bool = False,
) -> str:
    """Ask for a new PIN, for a key that will have this protection, or for another maker's.

    One that a thief could guess is refused, or with ``allow_weaker`` taken with a warning.
    """

    def ask() -> str:
        person.state_rule(f"At least {min_length} characters, and at most {MAX_PIN_SIZE} bytes.")
        pin = person.ask_new_secret("new PIN")
        if flaw := pin_flaw(pin, min_length):
            raise Slip(f"The new PIN must have {flaw}.")
        if any(unicodedata.category(character) == "Cc" for character in pin):
            raise Slip("The new PIN has a control character, which no browser would let you type.")
        if pin == other_than:
            raise Slip("The new PIN must differ from the current one.")
        if guessing.is_guessable(pin, mode):
            if not allow_weaker:
                raise guessing.GuessablePin
            person.tell(guessing.WARNING)
        return pin

    return patiently(person, ask)


def good_pin(mode: Mode) -> str:
    """Make a random PIN, of 58 bits unless a chip limits the guesses."""
    if mode.uses_tpm:
        return "".join(secrets.choice("0123456789") for _ in range(8))
    syllables = (secrets.choice(_CONSONANTS) + secrets.choice(_VOWELS) for _ in range(10))
    return " ".join(map(str.__add__, syllables, syllables))


def offer_pin(person: Person, mode: Mode, min_length: int) -> None:
    if person.can_answer_again and len(pin := good_pin(mode)) >= min_length:
        person.tell(f"This PIN was chosen at random, and is a good one:\n\n    {pin}\n")
        person.tell("Type it, or one of your own that nobody could guess.")


def ask_recovery_code(
    person: Person, name: bytes | None = None, wanted: str = "the one that is needed"
) -> RecoveryCode:
    """Ask for a recovery code. If there is a ``name``, only the code that has it will do."""

    def ask() -> RecoveryCode:
        recovery_code = _mended(person, plain(person.ask_secret("recovery code")))
        if name is not None and recovery_code.recipient().name != name:
            raise Slip(f"That is another recovery code than {wanted}.")
        return recovery_code

    return patiently(person, ask)


def _mended(person: Person, typed: str) -> RecoveryCode:
    """Parse a code. If its checksum shows a small slip in one group, ask for that one again."""
    for _ in range(_ATTEMPTS):
        try:
            return RecoveryCode.parse(typed)
        except Slip:
            group = _slipped_group(typed) if person.can_answer_again else None
            if group is None:
                raise
        person.tell(f"Group {group + 1} of the code has a slip; the others are right.")
        again = plain(person.ask_secret(f"{GROUP} characters of group {group + 1}"))
        if len(again) == GROUP:
            typed = typed[: group * GROUP] + again + typed[(group + 1) * GROUP :]
    return RecoveryCode.parse(typed)


def _slipped_group(typed: str) -> int | None:
    for at, variant in _near(typed) if len(typed) == LENGTH else ():
        if is_recovery_code(variant):
            return at // GROUP
    return None


def _near(typed: str) -> Iterator[tuple[int, str]]:
    """Give each text with one other character, or with two neighbours of one group swapped."""
    for at in range(LENGTH):
        yield from ((at, typed[:at] + each + typed[at + 1 :]) for each in ALPHABET)
        if (at + 1) % GROUP:
            yield at, typed[:at] + typed[at + 1] + typed[at] + typed[at + 2 :]
