"""Defines how a session reaches whoever its job is done for."""

import contextlib
import threading
from collections.abc import Callable, Collection, Iterator, Sequence

from qey.host.client.failures import Cancelled, Failure, NoPin, Remark
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor.status import Status

PIN_QUESTION = "Enter the Qey's PIN:"
_BUSY_ANSWERS_UNSAID = 10  # python-fido2 asks ten times a second


class Wanted(str):
    """Marks a sentence that says what is being waited for, and holds only until that has come."""


class Person:
    """Stands for whoever a job is done for.

    This one is away, and answers nothing. A subclass has a way to reach them.

    There is one each for the terminal, the manager's page, the SSH agent and the age plugin. A
    question that gets no answer raises QeyError. ``what`` is a noun, such as "recovery code".
    """

    asks_pin_again = False  # after a wrong one

    def __init__(self, gone: threading.Event | None = None) -> None:
        self.gone = gone or threading.Event()  # once set, each wait for the key ends
        # Each Qey that their sessions have opened, by its identity, with its last known state
        self.seen: dict[bytes, Status | None] = {}
        self._busy_answers = 0

    @property
    def can_answer_again(self) -> bool:
        """Say whether to ask again after a slip. A pipe's next line is for another question."""
        return False

    def tell(self, said: str | Remark) -> None:
        """Say something, if there is a way to."""

    def state_rule(self, rule: str) -> None:
        """Give the limits of the next answer, to one who has a place for them beside it."""

    def confirm(self, question: str) -> None:
        """Return only if they agree."""
        raise Failure("Nobody is there to agree to that; nothing was changed.")

    def offer(self, question: str) -> bool:
        """Ask whether they want something that the job can do without."""
        return False

    def choose(self, question: str, options: Sequence[str]) -> int | None:
        """Have them choose one option, or return None if they cannot be asked."""
        return None

    def choose_kept(self, losses: Sequence[str]) -> Collection[int]:
        """Show what an update will delete or weaken, and return the places of what they keep.

        Raise, to stop the update. A script goes on, and is told afterwards.
        """
        if self.can_answer_again:
            self.confirm("\n".join(["The update will:", *losses, "Go on?"]))
        return ()

    def wants_to_retry(self) -> bool:
        """Ask whether to try again, after a touch that has not come in time."""
        return False

    def ask_pin(self, question: str) -> str:
        """Ask for the key's present PIN. Raises NoPin if they give none."""
        raise NoPin

    def ask_secret(self, what: str) -> str:
        raise Failure(f"No {what} was given.")

    def ask_optional_secret(self, what: str) -> str:
        return self.ask_secret(what)

    def ask_new_secret(self, what: str) -> str:
        """Ask for a secret that they choose now, in a way that shows a slip."""
        return self.ask_secret(what)

    def take_down(self, recovery_code: RecoveryCode) -> None:
        """Have a new recovery code written on paper."""
        raise Failure("Nobody is there to write down a recovery code; nothing was changed.")

    @contextlib.contextmanager
    def transfer(self, verb: str, size: int) -> Iterator[Callable[[int], None]]:
        """Show progress. This gives a function that takes how much is done so far."""
        yield lambda done: None

    @contextlib.contextmanager
    def entering_pin(self) -> Iterator[None]:
        """Enclose all tries at the PIN, on the computer or on the key."""
        yield

    def on_busy(self) -> None:
        """Note that the key serves another program, and tell the person if that lasts.

        Raise, to wait no longer.
        """
        self.require_present()
        self._busy_answers += 1
        if self._busy_answers == _BUSY_ANSWERS_UNSAID:
            busy = "The key is busy with another program, which may want a touch or the PIN"
            self.tell(Wanted(f"{busy}; waiting for that to end."))

    def require_present(self) -> None:
        if self.gone.is_set():
            raise Cancelled
