"""Reaches the person at a command's terminal, or the script that stands in for them."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Collection, Iterator, Sequence

from qey.host import terminal
from qey.host.client import status
from qey.host.client.failures import Failure, NoPin, Remark
from qey.host.client.person import Person
from qey.host.client.session import Session
from qey.host.terminal import Progress, paper, prompts
from qey.host.terminal.wording import in_words
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor.status import Status


class AtTerminal(Person):
    """Talks through standard error and standard input. With ``yes``, they agree to everything."""

    def __init__(self, udp_port: int | None = None, *, yes: bool = False) -> None:
        super().__init__()
        self._udp_port = udp_port
        self._yes = yes

    @property
    def can_answer_again(self) -> bool:
        return sys.stdin.isatty()

    def tell(self, said: str | Remark) -> None:
        terminal.tell(in_words(said, self._udp_port))

    def confirm(self, question: str) -> None:
        terminal.confirm(question, yes=self._yes)

    def offer(self, question: str) -> bool:
        return self.can_answer_again and not self._yes and terminal.says_yes(question)

    def choose(self, question: str, options: Sequence[str]) -> int | None:
        if not self.can_answer_again:
            return None
        terminal.tell(question)
        [chosen] = _numbers(options, "Type its number, or nothing to stop: ", several=False)
        return chosen

    def choose_kept(self, losses: Sequence[str]) -> Collection[int]:
        if not self.can_answer_again or self._yes:
            return ()
        terminal.tell("As on its twin, the update will:")
        question = "Type 'yes' to go on, the numbers of what to keep, 'all', or nothing to stop: "
        return _numbers(losses, question, several=True)

    def wants_to_retry(self) -> bool:
        return self.can_answer_again and terminal.says_yes("The key was not touched. Try again?")

    def ask_pin(self, question: str) -> str:
        if pin := prompts.ask_optional_secret("PIN"):
            return pin
        raise NoPin

    def ask_secret(self, what: str) -> str:
        return prompts.ask_secret(what)

    def ask_optional_secret(self, what: str) -> str:
        return prompts.ask_optional_secret(what)

    def ask_new_secret(self, what: str) -> str:
        return prompts.ask_new_secret(what)

    def take_down(self, recovery_code: RecoveryCode) -> None:
        paper.take_down(recovery_code, self)

    @contextlib.contextmanager
    def transfer(self, verb: str, size: int) -> Iterator[Callable[[int], None]]:
        with Progress(verb, size, "bytes", log_lines=10 if size > 100_000 else 0) as progress:
            yield progress.show


def _numbers(options: Sequence[str], question: str, *, several: bool) -> list[int]:
    """List options, and ask until the answer names some of them. An empty line ends the job."""
    places = {str(number + 1): number for number in range(len(options))}
    for number, option in zip(places, options, strict=True):
        terminal.tell(f"{number:>4}  {option}")
    while True:
        terminal.tell(question, end="")
        words = terminal.read_line().decode(errors="replace").lower().replace(",", " ").split()
        if words in ([], ["n"], ["no"]):
            raise Failure("Not confirmed; nothing was changed.")
        if several and words in (["y"], ["yes"], ["all"]):
            return [*places.values()] if words == ["all"] else []
        if places.keys() >= {*words} and (several or len(words) == 1):
            return [places[each] for each in words]


def session_for(args: argparse.Namespace, *, only_qey: bool = False) -> Session:
    """Make the session that a command's ``--udp`` and ``--yes`` ask for."""
    person = AtTerminal(args.udp, yes=getattr(args, "yes", False))
    return Session(args.udp, person, only_qey=only_qey)


def agree_to_no_backup(session: Session, at_stake: str, state: Status | None = None) -> None:
    """Ask before a secret is made that no backup can hold. A script is only warned afterwards.

    ``state`` is the key's, if the job has read it already.
    """
    if sys.stdin.isatty() and not (state := state or session.status()).has_recovery:
        session.person.tell(status.without_recovery_code(state).after(at_stake))
        session.person.confirm("Go on without a backup?")
