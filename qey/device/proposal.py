"""Defines a change that has been checked, and is made only once the owner has approved it."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from qey.device.owner import Approval

T = TypeVar("T")
U = TypeVar("U")


class Proposal(NamedTuple, Generic[T]):
    """Pairs a checked change with the approval that it needs.

    Each protocol collects the touch in its own way, and then calls ``carry_out``.
    """

    approval: Approval | None  # None if no touch is due
    carry_out: Callable[[], T]

    def then(self, finish: Callable[[T], U]) -> "Proposal[U]":
        """Make the proposal whose result is ``finish`` of this one's."""
        return Proposal(self.approval, lambda: finish(self.carry_out()))
