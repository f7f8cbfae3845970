"""Collects a touch from a board, in the two ways that CTAP2 and U2F want."""

import time
from collections.abc import Callable

from qey.key.board.base import Board, Prompt, Stake

_POLL_INTERVAL = 0.005
U2F_PATIENCE = 2.0  # a U2F client that stays silent for this long has given up


class Presence:
    def __init__(self, board: Board, timeout: float) -> None:
        self._board = board
        self._timeout = timeout
        self._polled: tuple[bytes, Prompt] | None = None

    def wait(
        self,
        hold: float,
        announce: Callable[[], None],
        cancelled: Callable[[], bool],
        stake: Stake = Stake.ORDINARY,
    ) -> bool:
        """Wait for a touch, and return False at the time-out or once ``cancelled()``.

        The host is told only when the board is watching, so that no touch comes too early.
        """
        prompt = Prompt(time.monotonic() + self._timeout + hold, hold, stake)
        self._polled = None
        self._board.ask(prompt)
        try:
            announce()
            while not (prompt.touched or cancelled() or time.monotonic() >= prompt.deadline):
                time.sleep(_POLL_INTERVAL)
        finally:
            self._board.ready()
        return prompt.touched

    def poll(self, purpose: bytes) -> bool:
        """Tell whether a touch has come since this very request was first made. It counts once."""
        now = time.monotonic()
        if self._polled is None or self._polled[0] != purpose or now >= self._polled[1].deadline:
            self._polled = (purpose, Prompt(now + U2F_PATIENCE))
            self._board.ask(self._polled[1])
        prompt = self._polled[1]
        if not prompt.touched:
            prompt.deadline = now + U2F_PATIENCE
            return False
        self._polled = None
        self._board.ready()
        return True
