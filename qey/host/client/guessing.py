"""Judges whether a thief with the key's card could guess a PIN."""

from qey.errors import Slip
from qey.host.client.failures import Failure, Remedy
from qey.shared.modes import Mode

_GUESSES_A_SECOND = 100_000  # as in the table of docs/security.md
_MUST_LAST = 30 * 24 * 3600  # seconds
_WHY = f"with no TPM, a thief who has the card can try {_GUESSES_A_SECOND:,} PINs a second"
TOO_EASY = f"That PIN is too easy to guess: {_WHY}."
WARNING = f"Warning: that PIN is easy to guess, and {_WHY}."


class GuessablePin(Failure, Slip):
    def __init__(self) -> None:
        super().__init__(TOO_EASY, Remedy.CHOOSE_BETTER_PIN)


def is_guessable(pin: str, mode: Mode | None) -> bool:
    """Tell whether zxcvbn expects a PIN to fall within a month, under this protection.

    A TPM limits the guesses. So does another maker's key, whose ``mode`` is None.
    """
    if mode is None or mode.uses_tpm:
        return False
    from zxcvbn import zxcvbn  # whose lists of words few commands need

    return bool(zxcvbn(pin, user_inputs=["qey"])["guesses"] < _GUESSES_A_SECOND * _MUST_LAST)
