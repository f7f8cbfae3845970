"""The person at the Qey, as a program that uses their SSH or age keys reaches them."""

import contextlib
import functools
import hmac
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2

from qey.errors import QeyError
from qey.host.client.access import PinSession, Token, is_locked
from qey.host.client.connection import Waiting, Wanted
from qey.host.client.session import ERR
from qey.shared.words import counted

_PIN_SERVES = 600.0  # seconds, as long as the token that it gave


class NoPin(QeyError):
    def __init__(self, why: str = "No PIN was given.") -> None:
        super().__init__(why)


class Unanswered(NoPin):
    """Nobody seems to be there."""


class Withdrawn(QeyError):
    def __init__(self) -> None:
        super().__init__("The request was withdrawn.")


class Owner:
    """This one is away; a subclass has a way to reach them."""

    asks_again = False  # after a wrong PIN

    def __init__(self) -> None:
        self.gone = threading.Event()

    def ask_pin(self, question: str) -> str:
        raise NoPin

    def ask_touch(self, reason: str) -> None:
        self.tell(Wanted(f"Touch the Qey {reason}."))

    def tell(self, sentence: str) -> None:
        """Say it, if there is a way to."""

    @contextlib.contextmanager
    def entering_pin(self) -> Iterator[None]:
        """Around all tries at the PIN, on the computer or on the key."""
        yield

    def on_busy(self) -> None:
        """The Qey serves another program. Raise, to wait no longer."""
        self.require_present()
        self._busy()

    @functools.cached_property
    def _busy(self) -> Waiting:
        return Waiting(self.tell)

    def require_present(self) -> None:
        if self.gone.is_set():
            raise Withdrawn


class Entry(NamedTuple):
    """What came of entering the PIN. The PIN is None if it was entered on the key."""

    token: Token
    pin: str | None
    time: float


def enter_pin(
    ctap: Ctap2,
    owner: Owner,
    reason: str,
    permission: ClientPin.PERMISSION,
    rp_id: str,
    earlier: Entry | None,
) -> Entry:
    """An earlier PIN, whose token another request has spent, serves again. It never unlocks."""
    if earlier and (pin := earlier.pin) and _still_serves(ctap, earlier):
        session = PinSession(ctap, lambda _: pin, owner.tell, owner.gone)
        return earlier._replace(token=session.token(permission, rp_id))

    typed: list[str] = []
    complaint = ""

    def ask(_: str) -> str:
        answer = owner.ask_pin(f"{complaint}Enter the Qey's PIN {reason}:")
        # A program that answers in the owner's place would use up their tries.
        if any(hmac.compare_digest(answer.encode(), wrong.encode()) for wrong in typed):
            raise QeyError(f"{complaint}The same PIN was not tried again.")
        typed.append(answer)
        return answer

    session = PinSession(ctap, ask, owner.tell, owner.gone)
    with owner.entering_pin():
        while True:
            try:
                token = session.token(permission, rp_id)
                return Entry(token, typed[-1] if typed else None, time.monotonic())
            except CtapError as error:
                if error.code in (ERR.USER_ACTION_TIMEOUT, ERR.OPERATION_DENIED):
                    raise Unanswered("No PIN was given on the key.") from None
                if error.code == ERR.KEEPALIVE_CANCEL:
                    raise Withdrawn from None
                if error.code != ERR.PIN_INVALID or not owner.asks_again:
                    raise
            tries = counted(ClientPin(ctap).get_pin_retries()[0], "try", "tries")
            complaint = f"Wrong PIN; {tries} left. "


def _still_serves(ctap: Ctap2, entry: Entry) -> bool:
    return time.monotonic() < entry.time + _PIN_SERVES and not is_locked(ctap)
