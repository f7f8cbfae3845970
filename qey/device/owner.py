"""Defines what a command may ask of the person at the key, and how they answer."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, Protocol

from qey.shared.kinds import Purpose
from qey.shared.limits import LONG_TOUCH
from qey.shared.modes import Mode
from qey.shared.recovery_code import RecoveryCode
from qey.storage.contents.credential import Found, User

if TYPE_CHECKING:  # since loading it would slow every start
    from qey.shared.changes import Change


class Action(Enum):
    SIGN_IN = auto()
    REGISTER = auto()
    REGISTER_AGAIN = auto()  # in place of the account's passkey
    ALREADY_REGISTERED = auto()
    SIGN_WITH_SSH_KEY = auto()
    LOG_IN_WITH_SSH_KEY = auto()
    DECRYPT = auto()
    MAKE_SSH_KEY = auto()
    MAKE_AGE_KEY = auto()
    SELECT = auto()
    BACK_UP = auto()
    RESTORE = auto()
    RESTORE_WEAKER = auto()
    SET_UP = auto()
    PROTECT = auto()
    PROTECT_WEAKER = auto()
    RESET_PIN = auto()
    UPDATE_SPARE = auto()
    UPDATE_WEAKER_SPARE = auto()
    RESET = auto()
    DELETE = auto()
    GIVE_OTP = auto()
    ADD_ACCOUNTS = auto()
    REPLACE_ACCOUNT = auto()
    RENAME_ACCOUNT = auto()
    ERASE_ACCOUNTS = auto()
    SET_ACCOUNTS_PASSWORD = auto()
    ANSWER_CHALLENGE = auto()
    MAKE_CHALLENGE = auto()
    REPLACE_CHALLENGE = auto()
    SIGN_WITH_OPENPGP = auto()
    DECRYPT_WITH_OPENPGP = auto()
    AUTHENTICATE_WITH_OPENPGP = auto()
    REPLACE_OPENPGP_KEY = auto()
    ERASE_OPENPGP = auto()
    # What a PIN is given for
    USE_OPENPGP = auto()
    SET_PIN = auto()
    CHANGE_PIN = auto()
    UNLOCK = auto()
    USE_KEYS = auto()
    USE_ANY_SITE = auto()
    LIST = auto()
    MANAGE = auto()
    CONFIGURE = auto()
    WRITE_BLOBS = auto()


ERASING = (Action.RESET, Action.ERASE_ACCOUNTS, Action.ERASE_OPENPGP)
# These give the key a recovery code.
FILLING = (Action.SET_UP, Action.RESTORE, Action.RESTORE_WEAKER)
USING = {
    Purpose.SIGN_IN: Action.SIGN_IN,
    Purpose.SSH: Action.SIGN_WITH_SSH_KEY,
    Purpose.AGE: Action.DECRYPT,
}
MAKING = {
    Purpose.SIGN_IN: Action.REGISTER,
    Purpose.SSH: Action.MAKE_SSH_KEY,
    Purpose.AGE: Action.MAKE_AGE_KEY,
}


class Approval(NamedTuple):
    """Describes what a touch is for. It holds only what the key has checked, or will store."""

    action: Action
    rp_id: str | bytes | None = None  # U2F has only its hash
    user: str | None = None  # or the name of an SSH or age key
    hold: float = 0.0
    lasts: int = 0  # seconds for which this touch will serve
    notes: tuple[str, ...] = ()  # in the key's own words
    for_pin: bool = False  # it lets the computer's PIN be tried, and approves nothing else
    grants: tuple[Action, ...] = ()  # all that the PIN will allow
    grants_last: str = ""  # as in "for 10 min"
    read: tuple[str, str] | None = None  # the key's label, and what it found in the data to sign

    def __repr__(self) -> str:
        return "<an approval>"  # so that no site or name reaches a log


Approve = Callable[[Approval], None]  # it raises, in its own protocol's terms, unless touched


class Declined(Enum):
    """Says why the owner gave no answer."""

    DENIED = auto()
    TIMED_OUT = auto()  # or cancelled by the host
    ON_THE_COMPUTER = auto()  # the owner would rather type it there
    NO_TRY_LEFT = auto()


class Display(Protocol):
    """Lets a command ask the owner on the key's screen. Each method waits for the owner."""

    def choose_account(self, approval: Approval, users: Sequence[User]) -> int | Declined:
        """Have the owner choose an account, which also approves the request."""

    def verify(self, approval: Approval) -> Declined | None:
        """Ask for the PIN until it is right."""

    def change_pin(self) -> Declined | None:
        """Take the owner through changing the PIN, or setting the first."""

    def protect(self, mode: Mode) -> Declined | None:
        """Take the key through a change of its protection."""

    def enter_first_pin(self, min_length: int, *, optional: bool) -> str | Declined:
        """Ask for a first PIN, which may be empty if ``optional``. The computer cannot give it."""

    def enter_recovery_code(self, name: bytes, purpose: str) -> RecoveryCode | Declined:
        """Ask for the recovery code of this name. ``purpose`` is a verb, such as "restore"."""

    def choose_recovery_code(self, *, existing: bool) -> RecoveryCode | Declined:
        """Ask for a recovery code that the owner has, or have a new one written down."""

    def choose_to_keep(self, losses: Sequence["Change"]) -> bool | Declined:
        """Name what a twin has deleted or weakened, and ask whether this key is to keep it."""

    def tell(self, title: str, *sentences: str) -> None: ...


class Caller(Protocol):
    """Tells where a request came from, and leads to the person at the key."""

    @property
    def channel(self) -> object:
        """Name the sender. Two requests have the same only if one may continue the other."""

    @property
    def cancelled(self) -> bool: ...

    @property
    def display(self) -> Display | None: ...

    def wait_for_touch(self, approval: Approval) -> Declined | None:
        """Wait for a touch, and return None once it has come."""

    def poll_touch(self, approval: Approval, request: bytes) -> bool:
        """Ask for a touch without waiting, and say whether one has come for this very request."""


def protecting(old: Mode, new: Mode) -> Approval:
    action = Action.PROTECT_WEAKER if old.outranks(new) else Action.PROTECT
    return Approval(action, hold=LONG_TOUCH, notes=(f"From {old.name} to {new.name}.",))


def account_name(found: Found) -> str | None:
    """Give the stored name of a credential's account. Only a discoverable one has any."""
    return found.passkey and (found.passkey.user.name or found.passkey.user.display_name)
