"""Runs one action on a thread of its own, with the person at the page as its ``Person``."""

import contextlib
import queue
import secrets
import threading
import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence

from qey.errors import QeyError, Slip
from qey.host.client.entries import ask_recovery_code
from qey.host.client.failures import Cancelled, Failure, Remark
from qey.host.client.person import PIN_QUESTION, Person, Wanted
from qey.host.client.protecting import VOID_SHEET
from qey.host.manager.wording import for_the_page
from qey.host.web import Json
from qey.shared.recovery_code import RecoveryCode

HEARTBEAT = 0.5  # seconds; a closed page is noticed when a write to it fails
_MAX_ANSWER_SIZE = 1000


class Outdated(Failure):
    """Reports that the page has acted on a list that is no longer true."""

    def __init__(self) -> None:
        super().__init__(
            "What the key holds has changed since the page listed it, so nothing was done; look "
            "at the list again."
        )


class Job(Person):
    """Runs an action, and turns what it says and asks into events for the page.

    An event has one of "say", "wanted", "ask" and "progress", or ends it: "done" or "failed".
    """

    asks_pin_again = can_answer_again = True

    def __init__(self, work: Callable[["Job"], Json]) -> None:
        super().__init__()
        self.id = secrets.token_hex(16)
        self.ended = threading.Event()
        self.after_answer: Callable[[], None] = lambda: None
        self.new_stamp: str | None = None  # of the key, if this job alone has changed it
        self.unheard: list[str] = []  # what was said after the job's tab had closed
        self._is_heard = True
        self._rule = ""
        self._work = work
        self._events: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._question = threading.Semaphore(0)
        threading.Thread(target=self._run, daemon=True).start()

    # The page's side

    def events(self) -> Generator[Json, None, None]:
        event: Json = {"job": self.id}
        try:
            while event.keys().isdisjoint(("done", "failed")):
                yield event
                try:
                    event = self._events.get(timeout=HEARTBEAT)
                except queue.Empty:
                    event = {}
            yield event
        finally:
            self._is_heard = False
            self.cancel()

    def answer(self, text: str) -> None:
        """Answer the open question, if any. A second click must not answer the next one."""
        if self._question.acquire(blocking=False):
            self._answers.put(text)

    def cancel(self) -> None:
        self.gone.set()
        self._answers.put(None)

    def _run(self) -> None:
        end: Json
        try:
            end = {"done": self._work(self), "stamp": self.new_stamp}
        except Outdated as error:
            end = {"failed": str(error), "final": True}
        except (QeyError, OSError) as error:
            end = {"failed": for_the_page(error), "cancelled": self.gone.is_set()}
        except Exception as error:  # whose words might hold a secret
            end = {"failed": f"The manager has a fault of its own ({type(error).__name__})."}
        self.ended.set()
        self._events.put(end)

    # The action's side

    def _ask(self, kind: str, text: str, options: Sequence[str] = ()) -> str:
        self._question.release()
        self._events.put({"ask": kind, "text": text, "rule": self._rule, "options": [*options]})
        self._rule = ""
        if self.gone.is_set() or (answer := self._answers.get()) is None:
            raise Cancelled
        if len(answer) > max(_MAX_ANSWER_SIZE, len(options)):
            raise Slip(f"An answer has at most {_MAX_ANSWER_SIZE:,} characters.")
        self.after_answer()
        return answer

    def tell(self, said: str | Remark) -> None:
        if isinstance(said, Wanted):
            self._events.put({"wanted": said})
        elif self._is_heard:
            self._events.put({"say": for_the_page(said)})
        else:
            self.unheard.append(for_the_page(said))

    def state_rule(self, rule: str) -> None:
        self._rule = rule

    def confirm(self, question: str) -> None:
        self._ask("confirm", question)

    def offer(self, question: str) -> bool:
        return self._ask("offer", question) == "yes"

    def choose(self, question: str, options: Sequence[str]) -> int:
        if len(ticked := self._tick("choose", question, options)) != 1:
            raise Failure("Exactly one must be chosen; nothing was changed.")
        return ticked[0]

    def choose_kept(self, losses: Sequence[str]) -> Collection[int]:
        question = (
            "The update deletes or weakens these, as on its twin. Tick what you want to keep."
        )
        return self._tick("keep", question, losses)

    def _tick(self, kind: str, question: str, options: Sequence[str]) -> list[int]:
        """Return the places of the options that are ticked. The answer has a 0 or a 1 for each."""
        answer = self._ask(kind, question, options)
        if len(answer) != len(options) or answer.strip("01"):
            raise Failure("The answer does not fit the question; nothing was changed.")
        return [place for place, digit in enumerate(answer) if digit == "1"]

    def wants_to_retry(self) -> bool:
        self._ask("retry", "The key was not touched in time. All that you have entered is kept.")
        return True

    def ask_secret(self, what: str) -> str:
        return self._ask("code" if "code" in what or "group" in what else "secret", what)

    def ask_new_secret(self, what: str) -> str:
        return self._ask("new", what)

    def ask_pin(self, question: str) -> str:
        if question != PIN_QUESTION:
            self.tell(question.removesuffix(PIN_QUESTION).strip())
        return self.ask_secret("PIN")

    def ask_text(self, what: str) -> str:
        return self._ask("text", what)

    def take_down(self, recovery_code: RecoveryCode) -> None:
        try:
            self._show_sheet(recovery_code)
        except QeyError:
            self.tell(VOID_SHEET)
            raise

    def _show_sheet(self, recovery_code: RecoveryCode) -> None:
        """Show the sheet, which comes back for as long as the paper does not have the code."""
        while True:
            self._ask("sheet", str(recovery_code))
            self.tell("Now type the code from your paper, to check it.")
            try:
                ask_recovery_code(self, recovery_code.recipient().name)
                return
            except Slip:
                self.tell("Your paper does not have this code yet. Compare the two.")

    @contextlib.contextmanager
    def transfer(self, verb: str, size: int) -> Iterator[Callable[[int], None]]:
        shown = 0.0

        def show(done: int) -> None:
            nonlocal shown
            if time.monotonic() > shown + 0.1 or done == size:
                shown = time.monotonic()
                self._events.put({"progress": done / max(size, 1)})

        yield show
