"""Whoever runs a command, as a session reaches them. A terminal is one way."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol


class Person(Protocol):
    """A question that gets no answer raises QeyError. ``what`` is a noun, such as "PIN"."""

    def tell(self, sentence: str) -> None: ...

    def confirm(self, question: str) -> None: ...

    def ask_secret(self, what: str) -> str: ...

    def ask_optional_secret(self, what: str) -> str: ...

    def ask_new_secret(self, what: str) -> str: ...

    def transfer(self, verb: str, size: int) -> AbstractContextManager[Callable[[int], None]]:
        """It gives a function that takes the number of bytes so far."""
