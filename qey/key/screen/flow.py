"""Decides which page is on the screen, and which presses count for it.

It does no I/O, and is told the time.

A request's page covers the owner's own. A press is judged by when it began:

    the page on top           a press that began             counts
    is not on the glass       at any time                    never
    is on the glass           before it was drawn            never
    is a request's, follows   in the next half second        if it is B, on a request's
    one, or destroys
    has scrolled or moved     before that was drawn          unless it is A
    any                       later                          always

Two interludes take up presses that were meant for another page. One follows an entry that was cut
short. The other follows a request's page, since the same job may have another.
"""

import math
from typing import Any, NamedTuple

from qey.device.owner import Declined
from qey.key.screen.pages import Interlude, Page, Switch
from qey.key.screen.words import Frame

GUARD = 0.5  # seconds
BETWEEN_STEPS = 1.5
_AFTER_INTERRUPTION = 10.0

_WORKING = Frame("One moment")
_INTERRUPTED = Frame(
    "Stop: interrupted",
    ("Something else has", "come up. Read it", "before you go on."),
    "{b} go on",
)


class Press(NamedTuple):
    switch: Switch
    began: float
    whole: bool = False  # as from a terminal, where nothing can be held: it is as long as needed
    repeated: bool = False  # the switch has been kept down


class Release(NamedTuple):
    switch: Switch


class Typed(NamedTuple):
    text: str
    began: float

    def __repr__(self) -> str:
        return "<typed text>"


Event = Press | Release | Typed


class Flow:
    def __init__(self) -> None:
        self.own: Page[Any] | None = None
        self.requested: Page[Any] | None = None
        self.shown: Page[Any] | None = None  # None while the glass may hold anything
        self._interruption: Interlude | None = None
        self._between_steps: Interlude | None = None
        self._being_entered: Page[Any] | None = None
        self._guard_next = False
        self._drawn_at = self._frame_drawn_at = self._counts_from = -math.inf
        self._deadline = math.inf
        self._held_since: float | None = None

    @property
    def top(self) -> Page[Any] | None:
        """Return the page that belongs on the screen.

        Any but the owner's own goes as soon as it has ended.
        """
        above = (self._interruption, self.requested, self._between_steps)
        return next((each for each in above if each and each.outcome is None), self.own)

    def request(self, page: Page[Any]) -> None:
        self.requested, self._between_steps = page, None

    def answered(self) -> None:
        """Note that the owner has said yes to a request, and show that the key is working."""
        self._between_steps = Interlude(_WORKING, BETWEEN_STEPS)

    def to_draw(self) -> Page[Any] | None:
        """Return the page on top, once an entry that is leaving the glass has been dealt with."""
        page, entry = self.top, self._being_entered
        if page and entry and entry is not page:
            self._being_entered = page if page.takes_over(entry) else None
            if self._being_entered is None:
                self._interruption = Interlude(_INTERRUPTED, _AFTER_INTERRUPTION)
        if self.shown and self.shown is not self.top:
            self.shown.covered()
        return self.top

    def drawn(self, page: Page[Any], now: float) -> None:
        """Note that a page's frame has reached the glass, whole."""
        self._frame_drawn_at = now
        if page is self.shown:
            return
        if page is not self._being_entered:  # which goes on, and must lose no press
            guarded = self._guard_next or page is self.requested or page.destroys
            self._drawn_at, self._counts_from = now, now + GUARD * guarded
        self._guard_next = page is self.requested or page is self._interruption
        self.shown, self._held_since = page, None
        self._deadline = now + page.patience

    def failed(self) -> None:
        """Note that a frame could not be drawn, and deny any request.

        Older words may still stand on the glass.
        """
        self.shown, self._guard_next = None, True
        if self.requested:
            self.requested.end(Declined.DENIED)

    def take(self, event: Event) -> None:
        page = self.top
        if isinstance(event, Release):
            self._held_since = None if event.switch is Switch.A else self._held_since
        elif page is not None and page is self.shown and self._counts(event, page):
            if isinstance(event, Typed):
                page.type(event.text)
            elif event.switch is Switch.A and page.hold and not event.whole:
                self._held_since = event.began
            else:
                page.press(event.switch)
            if page is not self._between_steps:
                self._deadline = max(self._deadline, event.began + page.patience)
            self._being_entered = page if page.outcome is None and page.half_entered else None

    def tick(self, now: float) -> None:
        """Act on a press that has been held long enough, or on a page's time-out.

        Call it when no event is waiting.
        """
        page = self.top
        if page is None or page is not self.shown:
            return
        if self._held_since is not None and now - self._held_since >= page.hold:
            self._held_since = None
            page.press(Switch.A)
        elif self._held_since is None and now >= self._deadline:
            self._being_entered = None
            page.end(Declined.TIMED_OUT)

    def prolong(self, now: float) -> None:
        if self.shown:
            self._deadline = now + self.shown.patience

    def _counts(self, event: Press | Typed, page: Page[Any]) -> bool:
        if isinstance(event, Press):
            if event.repeated and not page.repeats:
                return False
            if event.switch is Switch.B and page is self.requested:
                return event.began >= self._drawn_at
            ahead = event.switch is Switch.A and event.began < self._frame_drawn_at
            if ahead and not (page.is_entry or event.whole):
                return False
        return event.began >= self._counts_from
