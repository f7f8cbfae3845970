"""Sees that a key is set up before it is given an SSH key, an age key or another secret."""

import contextlib
from collections.abc import Callable, Iterator

from qey.host.client import status
from qey.host.client.failures import Failure, Remedy
from qey.host.client.features import has_pin
from qey.host.client.management import Management
from qey.host.client.protecting import Protecting
from qey.host.client.replugging import after_any_replug
from qey.host.client.session import Session

BackUp = Callable[[Session], object]

_UNSEALED = "The key has no PIN, and what is made before one stays readable on its card for ever."
_UNSAVED = "The key is not set up, so no backup could hold that secret."
_OR_RESTORE = "If it is to replace another key or to be its spare, stop here and use a backup."


@contextlib.contextmanager
def set_up_first(
    session: Session, back_up: BackUp, *, allow_weaker: bool = False, sealed: bool = True
) -> Iterator[Session]:
    """Open a session for making a secret, once the key is set up.

    A person who is there is led through set-up, which ends with ``back_up``. A script is refused.
    ``sealed`` is false for a secret that a PIN alone would leave open anyway.
    """
    with session:
        risk = None if allow_weaker else _risk(session, sealed=sealed)
        if risk is None:
            yield session
            return
        if not session.person.can_answer_again:
            raise Failure(risk, Remedy.SET_UP_FIRST)
        is_empty = session.qey_status().empty
    session.person.tell(f"{risk} {_OR_RESTORE}" if is_empty else risk)
    session.person.confirm("Set up the key first?")
    after_any_replug(session, lambda session: finish_set_up(session, back_up))
    with session:
        yield session


def finish_set_up(session: Session, back_up: BackUp, *, allow_weaker: bool = False) -> None:
    """Give a key its first PIN, and a recovery code if it has none and can still take one."""
    state = session.working_qey()
    if state.empty and not state.has_recovery:
        mode = Protecting(session).set_up(None, allow_weaker=allow_weaker)
        session.person.tell(f'The key is set up, and its protection is "{mode.name}".')
    else:
        Management(session).set_pin(allow_weaker=allow_weaker)
        session.person.tell("The PIN is set.")
    if (state := session.qey_status()).has_recovery:
        back_up(session)
    else:
        session.person.tell(status.without_recovery_code(state))


def _risk(session: Session, *, sealed: bool) -> str | None:
    """Say why the key must be set up first. The job itself refuses a key that is unfit."""
    if has_pin(session.ctap) or (state := session.status()).mode is None or state.fault:
        return None
    if sealed:
        return _UNSEALED
    return _UNSAVED if state.empty and not state.has_recovery else None
