"""Joins the flow to a panel, to its switches and to the clock."""

import contextlib
import queue
import time
from collections.abc import Callable
from typing import Any, Protocol

from qey.device.owner import Approval, Declined
from qey.key.board.presence import U2F_PATIENCE
from qey.key.screen import words
from qey.key.screen.flow import Event, Flow
from qey.key.screen.pages import Page, Question, notice
from qey.key.screen.words import Frame


class Panel(Protocol):
    """Shows frames, and has a thread that notes each press when it begins."""

    buttons: tuple[str, str]  # what A and B are marked as
    is_instant: bool  # a frame can be read, and answered, before ``draw`` has returned

    @property
    def events(self) -> "queue.SimpleQueue[Event]": ...

    def draw(self, frame: Frame) -> None:
        """Return once all of it is shown. Raises OSError."""

    def close(self) -> None: ...


class Screen:
    """Shows pages on a panel, and gives them its presses.

    The thread that runs commands draws, so it knows when a frame is on the glass.

    A request keeps that thread until its page has ended. The owner's own page is only put up, and
    the loop steps it along between requests.
    """

    def __init__(self, panel: Panel, clock: Callable[[], float] = time.monotonic) -> None:
        self._panel = panel
        self._clock = clock
        self._flow = Flow()
        self._frame = Frame()
        self._polled: tuple[bytes, Question, float] | None = None

    def show(self, page: Page[Any]) -> None:
        """Put up a page of the owner's own, which no request waits for."""
        self._flow.own = page

    def ask(self, page: Page[Any], pause: Callable[[], bool]) -> None:
        """Show a request's page until it ends. ``pause`` waits, and says whether to give up."""
        self._polled = None
        self._flow.request(page)
        while page.outcome is None:
            if not self.step() and page.outcome is None and pause():
                page.end(Declined.TIMED_OUT)
        if not isinstance(page.outcome, Declined):
            self._flow.answered()

    def poll(self, approval: Approval, request: bytes) -> bool:
        """Tell whether a U2F request is approved yet, without waiting.

        U2F has no status for a denial, so a denied request is asked no more.
        """
        now = self._clock()
        if self._polled and self._polled[0] == request and now < self._polled[2]:
            page = self._polled[1]
        else:
            page = Question(words.title(approval), words.body(approval), patience=U2F_PATIENCE)
            self._flow.request(page)
        if self._flow.shown is page:
            self._flow.prolong(now)
        while page.outcome is None and self.step():
            pass
        approved = page.outcome is True
        self._polled = None if approved else (request, page, now + U2F_PATIENCE)
        return approved

    def show_last_words(self, cause: str) -> None:
        """Show why the key is about to stop."""
        with contextlib.suppress(OSError):
            self._panel.draw(
                notice("Qey cannot start", cause).frame()._replace(hint="", more=False)
            )

    def close(self) -> None:
        self._panel.close()

    def step(self) -> bool:
        """Draw what has changed, and take one event. Return whether there was one."""
        flow, page = self._flow, self._flow.to_draw()
        if page is not None and (page is not flow.shown or page.frame() != self._frame):
            self._frame, begun = page.frame(), self._clock()
            try:
                self._panel.draw(self._frame.labelled(self._panel.buttons))
            except OSError:
                flow.failed()
            else:
                flow.drawn(page, begun if self._panel.is_instant else self._clock())
        now = self._clock()  # first, so that a release before this moment is in the queue
        try:
            flow.take(self._panel.events.get_nowait())
        except queue.Empty:
            flow.tick(now)
            return False
        return True
