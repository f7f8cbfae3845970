"""Runs the screen as a part of the loop."""

from collections.abc import Callable
from typing import Any

from qey.errors import QeyError
from qey.hid.transport import Wait
from qey.key.screen.pages import Dialog, Page, ask, notice
from qey.key.screen.screen import Screen

_POLL_INTERVAL = 0.02

Activity = Dialog[object]


class Activities:
    """Shows the owner's own pages between requests.

    An activity is a generator that yields the owner's own pages, one after another.

    When it ends, ``at_rest`` gives the next. If a request changes the device meanwhile, it is
    dropped where it stands, since what it has read or asked may no longer hold.
    """

    def __init__(
        self,
        screen: Screen,
        first: Activity,
        at_rest: Callable[[], Activity],
        changes: Callable[[], int],
    ) -> None:
        self._screen = screen
        self._activity = first
        self._at_rest = at_rest
        self._changes = changes
        self._seen = changes()
        self._page: Page[Any] | None = None

    def wait(self) -> Wait:
        return Wait(seconds=_POLL_INTERVAL if self._page else 0.0)

    def stand_by(self) -> None:
        """Do nothing, since the panel's own thread notes each press with its time."""

    def work(self) -> None:
        if self._changes() != self._seen:
            self._activity.close()
            self._page = None
        while True:
            if self._page is None or self._page.outcome is not None:
                self._page = self._next_page()
                self._screen.show(self._page)
                self._seen = self._changes()
            if not self._screen.step() and self._page.outcome is None:
                return

    def _next_page(self) -> Page[Any]:
        while True:
            try:
                return next(self._activity)
            except StopIteration:
                self._activity = self._at_rest()
            except (QeyError, MemoryError) as error:
                self._activity = ask(
                    notice("That failed", str(error) or "There is no memory left.")
                )
