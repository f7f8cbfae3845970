"""Whoever runs a command, as a session reaches them. A terminal is one way."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from qey.shared.recovery_code import RecoveryCode


class Person(Protocol):
    """A question that gets no answer raises QeyError. ``what`` is a noun, such as "PIN"."""

    @property
    def can_answer_again(self) -> bool:
        """A pipe cannot: its next line is meant for another question."""

    def tell(self, sentence: str) -> None: ...

    def confirm(self, question: str) -> None: ...

    def wants_to_retry(self) -> bool:
        """After a touch that has not come in time."""

    def ask_secret(self, what: str) -> str: ...

    def ask_optional_secret(self, what: str) -> str: ...

    def ask_new_secret(self, what: str) -> str: ...

    def take_down(self, code: RecoveryCode) -> None:
        """Have a new recovery code written on paper."""

    def transfer(self, verb: str, size: int) -> AbstractContextManager[Callable[[int], None]]:
        """It gives a function that takes the number of bytes so far."""
