"""Defines an application of the card, and what it works with."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from qey.device.device import Device
from qey.device.owner import Action, Approval, Caller
from qey.device.proposal import Proposal
from qey.smartcard.apdu import Apdu, Refusal, Sw

T = TypeVar("T")


class Later(NamedTuple):
    """Hands long work to another thread. ``then`` makes the reply, back on the loop's."""

    work: Callable[[], Any]
    then: Callable[[Any], bytes]


class Context:
    """Asks the owner on behalf of one command, and turns a refusal into a status word."""

    def __init__(self, device: Device, caller: Caller) -> None:
        self.device = device
        self.store = device.store
        self.caller = caller

    def approve(self, approval: Approval, status: Sw = Sw.SECURITY_STATUS_NOT_SATISFIED) -> None:
        if self.caller.wait_for_touch(approval) is not None or self.caller.cancelled:
            raise Refusal(status)

    def carry_out(self, proposal: Proposal[T], status: Sw = Sw.SECURITY_STATUS_NOT_SATISFIED) -> T:
        """Collect the touch that a proposal needs, if any, and then carry it out."""
        if proposal.approval:
            self.approve(proposal.approval, status)
        return proposal.carry_out()

    def unlock(self) -> None:
        """Have the screen unlock the key, for a protocol that cannot carry the PIN, or refuse."""
        if self.store.pin.locked and (display := self.caller.display):
            display.verify(Approval(Action.UNLOCK))
        if self.store.needs_pin:
            raise Refusal(Sw.SECURITY_STATUS_NOT_SATISFIED)


class Application(Protocol):
    def has_aid(self, aid: bytes) -> bool: ...

    def select(self, context: Context) -> bytes: ...

    def forget(self) -> bool:
        """End what a password has allowed. Return whether a client may still count on that."""

    def run(self, context: Context, apdu: Apdu) -> bytes | Later: ...
