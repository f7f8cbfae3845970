"""Waits for the owner to unplug the key and plug the same one in again."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from qey.host.client.failures import AnotherKey, KeyLost, NeedsReplug, NoKey
from qey.host.client.person import Wanted
from qey.host.client.session import Session

T = TypeVar("T")

PATIENCE = 180  # seconds, for the owner's hand and the Pi's boot
_POLL_INTERVAL = 0.25


def ask_for_replug(session: Session) -> Iterator[None]:
    """Tell the owner to replug the key, and then yield at each moment to look for it."""
    if session.udp_port is None:
        how = "Unplug the key and plug it in again; this waits while it starts."
    else:
        how = "Stop the emulator and start it again; this waits for it."
    session.person.tell(Wanted(how))
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL)
        session.person.require_present()
        yield


def after_any_replug(session: Session, job: Callable[[Session], T]) -> T:
    """Do a job that brings a recovery code. If it needs a replug, wait for one who is there."""
    try:
        with session:
            return job(session)
    except NeedsReplug:
        if not session.person.can_answer_again:
            raise
    session.person.tell(
        "A key that has just been reset takes another recovery code only after a replug."
    )
    has_said_another = False
    for _ in ask_for_replug(session):
        try:
            with contextlib.suppress(NoKey, KeyLost), session:
                if not session.qey_status().was_reset:
                    break
        except AnotherKey:  # which may only be a second Qey that stays plugged in
            if not has_said_another:
                session.person.tell(Wanted("Another Qey is plugged in; waiting for the first."))
            has_said_another = True
    with session:
        return job(session)
