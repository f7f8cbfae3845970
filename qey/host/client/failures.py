"""Defines what can go wrong in a job, and what the owner can do about it.

The client library never names a command or a button. It names a ``Remedy``, which the terminal and
the manager's page each put in their own words.
"""

from enum import Enum, auto
from typing import NamedTuple

from qey.errors import QeyError, cause


class Remedy(Enum):
    """Names something that the owner can do. A comment names the details that come with it."""

    ALLOW_NO_DEVICE_KEY = auto()
    ALLOW_WEAKER = auto()
    ALLOW_WEAKER_RESTORE = auto()  # the backup's protection, and the key's
    ALLOW_WEAKER_SPARE = auto()
    BACK_UP = auto()
    BACK_UP_BEFORE_RESET = auto()
    BACK_UP_IF_PIN_KNOWN = auto()
    BEGIN = auto()
    CHANGE_PIN = auto()
    CHECK_KEY = auto()
    CHOOSE_BACKUP = auto()
    FETCH_BACKUP = auto()  # what can be saved without one
    CHOOSE_BETTER_PIN = auto()
    CHOOSE_KEY = auto()
    CHOOSE_SECOND_PLACE = auto()
    GIVE_EXISTING_CODE = auto()
    GIVE_NEW_CODE = auto()
    INSTALL_DRIVER = auto()
    LIST_KEYS = auto()  # "ssh" or "age"
    LIST_PASSKEYS = auto()
    MEND_FILE = auto()  # the id by which its warning is dismissed
    NAME_SECOND_PLACE = auto()  # the same
    PROTECT = auto()
    PROTECT_TWIN = auto()
    RESET = auto()
    RESET_PIN = auto()
    RESTORE_TO_CARD = auto()
    SEE_ALWAYS_UV = auto()
    SEE_UNSEALED = auto()  # "passkeys", "ssh", "age" or "otp"
    SET_PIN = auto()
    SET_UP = auto()
    SET_UP_BEFORE_RESET = auto()
    SET_UP_FIRST = auto()
    SHARE_CODE = auto()  # the twin's name, and the id of its last backup
    START_EMULATOR = auto()  # its port
    UNLOCK = auto()
    UPDATE = auto()
    UPDATE_FROM_EARLIER = auto()  # the name and the id of the partial backup
    UPDATE_TWIN = auto()  # its name, and the id of its last backup
    UPGRADE = auto()


class Remark(NamedTuple):
    """Holds whole sentences for the owner, and what they can do about them."""

    text: str
    remedy: Remedy | None = None
    details: tuple[object, ...] = ()

    def after(self, sentence: str) -> "Remark":
        return self._replace(text=f"{sentence} {self.text}")

    def worded(self, words: dict[Remedy, str], **more: object) -> str:
        """End the text with its remedy, as a clause if those words begin with a small letter."""
        if self.remedy is None:
            return self.text
        ending = words[self.remedy].format(*self.details, **more)
        is_clause = not ending[0].isupper()
        return f"{self.text.removesuffix('.')}; {ending}" if is_clause else f"{self.text} {ending}"


class Failure(QeyError):
    """Ends a job early. The message gives the cause, and ``remark`` adds the remedy."""

    def __init__(self, text: str, remedy: Remedy | None = None, details: tuple[object, ...] = ()):
        super().__init__(text)
        self.remedy = remedy
        self.remark = Remark(text, remedy, details)


def remark_of(said: str | Remark | QeyError | OSError) -> Remark:
    if isinstance(said, Remark):
        return said
    if isinstance(said, Failure):
        return said.remark
    return Remark(said if isinstance(said, str) else cause(said))


class NoKey(Failure):
    """Reports that no key answers; one may yet be plugged in."""


class KeyLost(Failure):
    """Reports that the conversation with the key broke off."""


class KeySilent(KeyLost):
    """The key is still there, and has stopped answering."""


class AnotherKey(Failure):
    """Reports that the key that a job began with has gone, and a different one is in its place."""

    def __init__(self) -> None:
        super().__init__(
            "Another Qey is plugged in than the one that this began with; nothing was done to it."
        )


class NotAQey(Failure):
    def __init__(self) -> None:
        super().__init__(
            "The security key that is plugged in is not a Qey; nothing was done to it."
        )


class OtherRelease(Failure):
    """A Qey answers, but its vendor command is not the one that these tools speak."""

    def __init__(self) -> None:
        super().__init__(
            "This Qey's software is not of the same release as these tools.", Remedy.UPGRADE
        )


class OutOfOrder(Failure):
    """Reports that the key cannot say what it holds."""


class NeedsReplug(Failure):
    def __init__(self) -> None:
        super().__init__(
            "A key that has just been reset takes another recovery code only after a replug; "
            "unplug it, plug it in again, and try again."
        )


class PinNotSet(Failure):
    def __init__(self) -> None:
        super().__init__("The key has no PIN.", Remedy.SET_PIN)


class NoPin(Failure):
    """Reports that the owner was asked for the PIN, and gave none."""

    def __init__(self, why: str = "No PIN was given.", remedy: Remedy | None = None) -> None:
        super().__init__(why, remedy)


class Unanswered(NoPin):
    """Reports that nobody seems to be there to give the PIN."""


class Cancelled(Failure):
    """Reports that whoever wanted the job done has gone, or has called it off."""

    def __init__(self) -> None:
        super().__init__("That was cancelled.")
