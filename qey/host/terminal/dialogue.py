"""The client joined to the terminal: what a command tells the owner, and asks, about a key."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TypeVar

from fido2.ctap2 import Ctap2

from qey.host import terminal
from qey.host.client import session
from qey.host.client.access import PinSession
from qey.host.client.owner import Owner
from qey.host.client.status import Status
from qey.host.terminal import Progress, paper, prompts, tell
from qey.shared.recovery_code import RecoveryCode

T = TypeVar("T")


class AtTerminal:
    """A ``Person``. With ``yes``, they have agreed to everything beforehand."""

    tell = staticmethod(tell)
    ask_secret = staticmethod(prompts.ask_secret)
    ask_optional_secret = staticmethod(prompts.ask_optional_secret)
    ask_new_secret = staticmethod(prompts.ask_new_secret)

    def __init__(self, *, yes: bool = False) -> None:
        self._yes = yes

    @property
    def can_answer_again(self) -> bool:
        return sys.stdin.isatty()

    def wants_to_retry(self) -> bool:
        return self.can_answer_again and terminal.says_yes("The key was not touched. Try again?")

    def take_down(self, code: RecoveryCode) -> None:
        paper.take_down(code, self)

    def confirm(self, question: str) -> None:
        terminal.confirm(question, yes=self._yes)

    @contextlib.contextmanager
    def transfer(self, verb: str, size: int) -> Iterator[Callable[[int], None]]:
        with Progress(verb, size, "bytes", log_lines=10 if size > 100_000 else 0) as progress:
            yield progress.show


class TerminalOwner(Owner):
    """The person at the Qey, reached through the command's terminal."""

    def ask_pin(self, question: str) -> str:
        return prompts.ask_secret("PIN")

    def tell(self, sentence: str) -> None:
        tell(sentence)


def connected(udp_port: int | None) -> AbstractContextManager[Ctap2]:
    return session.connected(udp_port, tell)


def agree_to_no_backup(state: Status, at_stake: str) -> None:
    """Before a secret is made that nothing else can replace. A script is only warned."""
    if not state.has_recovery and sys.stdin.isatty():
        tell(f"{at_stake} {state.without_code}")
        terminal.confirm("Go on without a backup?", yes=False)


def pin_session(ctap: Ctap2) -> PinSession:
    return PinSession.of(ctap, AtTerminal())
