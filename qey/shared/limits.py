"""Sets the limits of a PIN and of a name, which the key enforces and its owner's tools explain."""

import hashlib
import unicodedata

MIN_PIN_LENGTH = 4  # in code points
MIN_OPENPGP_PIN_LENGTH = 8  # which gpg wants of a card's second password
MAX_PIN_SIZE = 63  # in bytes
PIN_HASH_SIZE = 16
PIN_RETRIES = 8
MAX_WRONG_PINS_IN_A_ROW = 3
TRIES_THAT_NEED_A_TOUCH = 2  # the last ones

LONG_TOUCH = 5.0  # seconds

MAX_NAME_SIZE = 64  # in bytes
BACKUP_ID_SIZE = 16  # the start of its file's hash
MOST_COVERED = 24  # backups, by one

FIRST_KEY_NAME = "main"
MAX_KEY_NAME_SIZE = 32  # in bytes
MAX_FILE_NAME_SIZE = 120  # in bytes, of what a key notes of its last backup
MAX_TOUCH_LASTS = 300  # seconds


def reset_hold(*, in_use: bool, long: bool) -> float:
    """Return the seconds for which the button must be held to confirm a reset.

    Windows is reported to give up on a reset after 10 seconds, which a long touch can miss.
    """
    return LONG_TOUCH if long else 2.0 * in_use


def normalized(text: str) -> str:
    """Convert text to Unicode form C, which § 6.5.1 wants of a PIN."""
    return unicodedata.normalize("NFC", text)


def hash_pin(pin: str) -> bytes:
    return hashlib.sha256(pin.encode()).digest()[:PIN_HASH_SIZE]


def pin_flaw(pin: str, min_length: int) -> str | None:
    """Name the rule that a new PIN breaks, such as "at least 4 characters", or return None."""
    if len(pin) < min_length:
        return f"at least {min_length} characters"
    if len(pin.encode()) > MAX_PIN_SIZE:
        return f"at most {MAX_PIN_SIZE} bytes"
    if pin != normalized(pin):  # some programs would compose it before they send it, and some not
        return "each accented letter typed as one character"
    return None


def is_fit_key_name(name: str) -> bool:
    """Tell whether a key may have this name, which any program can read and a screen must show."""
    return (
        name.isprintable() and name == name.strip() and 0 < len(name.encode()) <= MAX_KEY_NAME_SIZE
    )
