"""Takes a request's questions to the person at a key that has a screen."""

import math
import time
from collections.abc import Sequence
from typing import Any, TypeVar

from qey import process
from qey.device.device import Device
from qey.device.owner import Approval, Declined
from qey.key.board.base import Board, Prompt
from qey.key.caller import Host, HostCaller
from qey.key.screen import dialogs
from qey.key.screen.entries import PinEntry
from qey.key.screen.pages import PATIENCE_UNATTENDED, Dialog, Page, ask, notice
from qey.key.screen.screen import Screen
from qey.shared.changes import Change
from qey.shared.modes import Mode
from qey.shared.recovery_code import RecoveryCode
from qey.storage.contents.credential import User

T = TypeVar("T")

_POLL_INTERVAL = 0.01


class ScreenCaller(HostCaller):
    """Asks the owner on the screen, and so is its own ``Display``.

    The board's LED blinks, and its button counts for nothing.
    """

    def __init__(
        self, screen: Screen, board: Board, device: Device, touch_timeout: float, host: Host
    ) -> None:
        super().__init__(host)
        self._screen = screen
        self._board = board
        self._device = device
        self._timeout = touch_timeout

    @property
    def display(self) -> "ScreenCaller":
        return self

    def wait_for_touch(self, approval: Approval) -> Declined | None:
        return self._hold(dialogs.approve(approval, self._timeout))

    def poll_touch(self, approval: Approval, request: bytes) -> bool:
        return self._screen.poll(approval, request)

    def choose_account(self, approval: Approval, users: Sequence[User]) -> int | Declined:
        return self._hold(dialogs.choose_account(approval, users, self._timeout))

    def verify(self, approval: Approval) -> Declined | None:
        answer = self._hold(dialogs.verify(self._device, approval, computer=True))
        return answer if isinstance(answer, Declined) else None

    def change_pin(self) -> Declined | None:
        return self._hold(dialogs.change_pin(self._device, computer=True))

    def protect(self, mode: Mode) -> Declined | None:
        return self._hold(dialogs.protect(self._device, mode, computer=True))

    def enter_first_pin(self, min_length: int, *, optional: bool) -> str | Declined:
        return self._hold(dialogs.first_pin(min_length, optional=optional))

    def enter_recovery_code(self, name: bytes, purpose: str) -> RecoveryCode | Declined:
        return self._hold(dialogs.enter_recovery_code(name, f"Code, to {purpose}", computer=True))

    def choose_recovery_code(self, *, existing: bool) -> RecoveryCode | Declined:
        return self._hold(
            dialogs.existing_recovery_code() if existing else dialogs.new_recovery_code()
        )

    def choose_to_keep(self, losses: Sequence[Change]) -> bool | Declined:
        return self._hold(dialogs.choose_to_keep(losses))

    def tell(self, title: str, *sentences: str) -> None:
        self._hold(ask(notice(title, *sentences)))

    def _hold(self, dialog: Dialog[T]) -> T | Declined:
        """Show a dialog's pages in turn, and return its result.

        Nothing is done with an answer once the host has withdrawn the question.
        """
        while True:
            try:
                page = next(dialog)
            except StopIteration as ended:
                result: T = ended.value
                return result
            self._ask(page)
            if self.cancelled:
                return Declined.TIMED_OUT

    def _ask(self, page: Page[Any]) -> None:
        if isinstance(page, PinEntry):
            page.patience = PATIENCE_UNATTENDED
        self._board.ask(Prompt(math.inf))
        self._host.begin_waiting()
        try:
            self._screen.ask(page, self._pause)
        finally:
            self._board.ready()
        self._host.end_waiting(answered=not isinstance(page.outcome, Declined))

    def _pause(self) -> bool:
        process.SUPERVISOR.alive()  # since a long PIN may outlast the watchdog
        time.sleep(_POLL_INTERVAL)
        return self.cancelled
