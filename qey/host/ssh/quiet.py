"""Refreshes the backup while the agent has nothing else to do."""

import threading
from collections.abc import Callable

from qey.host.backup import refreshing
from qey.host.terminal.wording import in_words
from qey.shared.vendor.status import Status

QUIET_SECONDS = 2.0  # a listing is followed at once by a signature, and one commit by the next


class QuietRefresh:
    """Starts a refresh once the clients have paused, and drops it as soon as one wants the Qey."""

    def __init__(self, udp_port: int | None, turn: threading.Lock) -> None:
        self._udp_port = udp_port
        self._turn = turn
        self._wanted = threading.Event()

    def give_way(self) -> None:
        self._wanted.set()

    def plan(self, seen: dict[bytes, Status | None], log: Callable[[str], None]) -> None:
        """Plan a refresh in place of any other. The caller has the turn, and is about to end it."""
        self.give_way()
        self._wanted = threading.Event()
        threading.Thread(
            target=self._run, args=(dict(seen), log, self._wanted), daemon=True
        ).start()

    def _run(
        self,
        seen: dict[bytes, Status | None],
        log: Callable[[str], None],
        wanted: threading.Event,
    ) -> None:
        if wanted.wait(QUIET_SECONDS):
            return
        with self._turn:
            trouble = refreshing.after_job(seen, self._udp_port, patient=True, give_way=wanted)
        if trouble:
            log(in_words(trouble, self._udp_port))
