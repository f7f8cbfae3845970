"""What the owner can do on the key alone, between requests."""

import math
import time
from collections.abc import Callable
from typing import NoReturn, TypeVar

from qey.ctap import verification
from qey.ctap.context import Context
from qey.ctap.owner import Action, Approval, Declined, account_name
from qey.ctap.status import COMMAND_CODES, CtapError, Status
from qey.errors import QeyError
from qey.key.screen import words
from qey.key.screen.dialogs import Dialogs
from qey.key.screen.pages import PATIENCE, Choice, Dark, Page, Question, menu, notice
from qey.key.screen.screen import Screen
from qey.key.screen.setup import SetUp
from qey.shared.kinds import AGE, Purpose
from qey.shared.modes import after_blocked_pin
from qey.storage.credential import Found
from qey.storage.errors import StoreError

T = TypeVar("T")

LIT_FOR = 30.0

_REFRESH_INTERVAL = 1.0


class _Overtaken(Exception):
    """A request has changed the key, so what the owner was doing may no longer apply."""


def show_fault(screen: Screen, cause: str, serve: Callable[[], bool]) -> NoReturn:
    """For a key that has no store."""

    def pause() -> bool:
        serve()
        return False

    while True:
        screen.ask(notice("Out of order", cause), pause, own=True)
        screen.ask(Dark(math.inf), pause, own=True)


class Home:
    """``serve`` answers one request, if one comes in a moment, and says whether one did.

    It is called while any page waits. This is also the ``Caller`` of what the owner does here.
    """

    channel = None
    cancelled = False

    def __init__(
        self, screen: Screen, context: Context, serve: Callable[[], bool], *, mode_is_set: bool
    ) -> None:
        self._screen = screen
        self._context = context
        self._store = context.store
        self._serve = serve
        self.display = Dialogs(self._ask, PATIENCE, computer=False)
        self._set_up = SetUp(context, self._ask, self.display, mode_is_set=mode_is_set)
        self._told: set[str] = set()

    def wait_for_touch(self, approval: Approval) -> Declined | None:
        return self.display.approve(approval)

    def poll_touch(self, approval: Approval, request: bytes) -> bool:
        return False

    def run(self) -> NoReturn:
        self._try(self._tell_faults)
        if not self._context.env.condition.fault:
            if self._store.locked and self._store.mode.seals_all:
                self._try(self._unlock)
            elif self._store.empty:
                self._try(self._set_up.offer)
        while True:
            self._try(self._idle)

    def _try(self, activity: Callable[[], None]) -> None:
        self._context.caller = self
        try:
            try:
                activity()
            except CtapError as refusal:  # the idle page tells of a PIN that cannot be tried
                if refusal.status == Status.PIN_POLICY_VIOLATION:
                    self._ask(notice("Not changed", "The new PIN must differ from the old one."))
            except (QeyError, MemoryError) as error:
                self._ask(notice("That failed", str(error) or "There is not enough memory."))
        except _Overtaken:
            pass

    def _ask(self, page: Page[T], then: Callable[[], bool] = lambda: False) -> T | Declined:
        def pause() -> bool:
            before = self._state()
            if self._serve():
                self._context.caller = self
                if self._state() != before:
                    raise _Overtaken
            return then()

        return self._screen.ask(page, pause, own=True)

    def _state(self) -> object:
        store, troubles = self._store, self._context.env.condition.troubles
        return store.epoch, store.empty, store.locked, store.pin.is_set, tuple(troubles.values())

    # The idle page

    def _idle(self) -> None:
        self._tell_faults()
        page, refreshed = Question(*self._summary(), "A menu", patience=LIT_FOR), time.monotonic()

        def refresh() -> bool:
            nonlocal refreshed
            if time.monotonic() > refreshed + _REFRESH_INTERVAL:
                (page.title, page.body), refreshed = self._summary(), time.monotonic()
            return False

        if self._ask(page, refresh) is True:
            self._menu()
        else:
            requests = self._screen.requests
            self._ask(Dark(math.inf), lambda: self._screen.requests != requests)

    def _summary(self) -> tuple[str, list[str]]:
        context, store = self._context, self._store
        if context.env.condition.fault:
            return "Qey: out of order", words.sentences(context.env.condition.fault)
        try:
            lines = [*self._pin_state(), self._backup_state()]
        except StoreError:
            lines = ["The store has a fault."]
        if context.allowances.seconds_left():
            lines.append("A touch still lasts.")
        shut = store.locked and store.mode.seals_all
        if store.locked and not shut:
            lines.append("Passkeys are locked.")
        return "Qey: locked" if shut else "Qey: ready", words.sentences(*lines)

    def _pin_state(self) -> list[str]:
        if not self._store.pin.is_set:
            return ["No PIN is set."]
        if self._store.pin.retries == 0:
            return [f"The PIN is blocked; {after_blocked_pin(self._store.mode)}"]
        if verification.needs_replug(self._context):
            return ["3 wrong PINs: replug."]
        if self._store.pin.must_change:
            return ["The PIN must change."]
        return [] if self._store.pin.seals else ["It needs a new PIN to be sealed."]

    def _backup_state(self) -> str:
        if not self._store.backups.unsaved(self._context.recovery).parts():
            return "Nothing to back up." if self._store.empty else "Backed up."
        return "A backup is due." if self._context.recovery else "No code, so no backup."

    def _tell_faults(self) -> None:
        for trouble in set(self._context.env.condition.troubles.values()) - self._told:
            self._told.add(trouble)
            self._ask(notice("Fault", trouble))

    # The menu

    def _menu(self) -> None:
        context, store = self._context, self._store
        in_order, has_pin = not context.env.condition.fault, store.pin.is_set
        offered = [
            ("Unlock", self._unlock, in_order and store.locked),
            ("Set up", self._set_up.offer, in_order and store.empty),
            ("Passkeys", self._passkeys, in_order and has_pin),
            ("Change the PIN" if has_pin else "Set a PIN", self._new_pin, in_order),
            ("Check the paper", self._set_up.check_paper, context.recovery is not None),
            ("New recovery code", self._new_code, in_order and self._set_up.may_keep_a_code),
            ("Lock", context.lock, in_order and not store.locked and not store.empty),
        ]
        items = [(label, activity) for label, activity, applies in offered if applies]
        chosen = self._ask(menu("Menu", [label for label, _ in items])) if items else None
        if isinstance(chosen, int):
            items[chosen][1]()

    def _verify(self, action: Action) -> None:
        verification.enter_pin(self._context, Approval(action), COMMAND_CODES)

    def _unlock(self) -> None:
        self._verify(Action.UNLOCK)

    def _new_pin(self) -> None:
        verification.enter_new_pin(self._context, COMMAND_CODES)
        self._ask(notice("Done", "The key has its new PIN."))

    def _new_code(self) -> None:
        if self._store.pin.is_set:
            self._verify(Action.CONFIGURE)
        self._set_up.choose_code()

    def _passkeys(self) -> None:
        self._verify(Action.LIST)
        vault = self._store.ensure_vault()
        held = sorted(vault.passkeys(), key=_describe)

        def describe(at: int) -> list[str]:
            return _describe(held[at]) + ([] if vault.is_sealed(held[at]) else ["not sealed"])

        while held:
            page = Choice("Passkeys", len(held), describe, "A delete")
            chosen = self._ask(page)
            if isinstance(chosen, Declined):
                return
            lost = ["Its files go with it."] if held[chosen].credential.purpose == AGE else []
            if self._ask(Question("Delete for good?", lost + _describe(held[chosen]))) is True:
                self._context.forget()  # a listing must not go on with a gap in it
                vault.delete(held.pop(chosen))
        self._ask(notice("Passkeys", "The key holds none."))


def _describe(found: Found) -> list[str]:
    assert found.passkey is not None
    purpose, name = found.credential.purpose, account_name(found)
    if purpose == Purpose.SIGN_IN:
        return words.body(Approval(Action.LIST, found.passkey.rp_id, name))
    lasts = found.credential.touch_lasts
    return [purpose.noun, *words.body(Approval(Action.LIST, user=name, lasts=lasts), rows=2)]
