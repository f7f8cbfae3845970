"""Offers what the owner can do on the key alone, between requests."""

import math
from collections.abc import Callable

from qey.device.device import Condition, Device
from qey.device.owner import Action, Approval, Declined
from qey.key.screen import dialogs, words
from qey.key.screen.activities import Activities
from qey.key.screen.idle import Idle
from qey.key.screen.pages import Choice, Dark, Dialog, Menu, Question, ask, notice
from qey.key.screen.screen import Screen
from qey.key.screen.setup import SetUp
from qey.shared.kinds import AGE, Purpose
from qey.shared.words import counted
from qey.storage.contents.credential import Found


def activities(
    screen: Screen, device: Device | None, condition: Condition, *, mode_is_set: bool
) -> Activities:
    if device is None:

        def out_of_order() -> Dialog[None]:
            yield notice("Out of order", condition.fault or "")
            yield Dark(math.inf)

        return Activities(screen, out_of_order(), out_of_order, lambda: 0)
    home = Home(device, mode_is_set=mode_is_set)
    return Activities(screen, home.at_plug_in(), home.at_rest, lambda: device.changes)


class Home:
    def __init__(self, device: Device, *, mode_is_set: bool) -> None:
        self._device = device
        self._store = device.store
        self._set_up = SetUp(device, mode_is_set=mode_is_set)
        self._told: set[str] = set()

    def at_plug_in(self) -> Dialog[None]:
        yield from self._tell_faults()
        if self._device.condition.fault:
            return
        if self._store.pin.locked and self._store.protection.mode.seals_all:
            yield from self._verify(Action.UNLOCK)
        elif self._store.empty:
            yield from self._set_up.offer()

    def at_rest(self) -> Dialog[None]:
        yield from self._tell_faults()
        if (yield from ask(Idle(self._device))) is True:
            yield from self._menu()
        else:
            yield Dark(math.inf)

    def _tell_faults(self) -> Dialog[None]:
        for trouble in set(self._device.condition.troubles.values()) - self._told:
            yield notice("Fault", trouble)
            self._told.add(trouble)

    def _menu(self) -> Dialog[None]:
        device, pin, empty = self._device, self._store.pin, self._store.empty
        in_order = not device.condition.fault
        offered: list[tuple[str, Callable[[], Dialog[object] | None], bool]] = [
            ("Unlock", lambda: self._verify(Action.UNLOCK), in_order and pin.locked),
            ("Set up", self._set_up.offer, in_order and empty),
            ("Passkeys", self._passkeys, in_order and pin.is_set),
            ("Change the PIN" if pin.is_set else "Set a PIN", self._new_pin, in_order),
            ("Check the paper", self._set_up.check_paper, device.code_name is not None),
            (
                "New recovery code",
                self._new_recovery_code,
                in_order and not self._store.recovery_codes.file_holds,
            ),
            ("Protection", self._set_up.change_protection, in_order and not empty),
            ("Auto backups", self._refreshers, in_order and bool(self._store.backups.refreshers)),
            ("Lock", device.lock, in_order and not pin.locked and not empty),
        ]
        items = {label: activity for label, activity, applies in offered if applies}
        chosen = (yield from ask(Menu("Menu", list(items)))) if items else None
        if isinstance(chosen, int):
            yield from list(items.values())[chosen]() or ()

    def _verify(self, action: Action) -> Dialog[bool]:
        """Ask for the PIN, and return whether it was given.

        The idle page tells of a PIN that cannot be tried.
        """
        answer = yield from dialogs.verify(self._device, Approval(action), computer=False)
        return not isinstance(answer, Declined)

    def _new_pin(self) -> Dialog[None]:
        if (yield from dialogs.change_pin(self._device, computer=False)) is None:
            yield notice("Done", "The key has its new PIN.")

    def _new_recovery_code(self) -> Dialog[None]:
        if not self._store.pin.is_set or (yield from self._verify(Action.CONFIGURE)):
            yield from self._set_up.choose_recovery_code(self._device.keep_recovery)

    def _refreshers(self) -> Dialog[None]:
        """Show how many computers may refresh. To end that only takes away, so it needs no PIN."""
        refreshers = self._store.backups.refreshers
        some = counted(len(refreshers), "computer", "computers")
        body = words.sentences(f"{some} may back up with no PIN or touch.", "End that?")
        if (yield from ask(Question("Auto backups", body, destroys=True))) is True:
            refreshers.end_all()
            yield notice("Done", "A computer's next backup takes the PIN and a touch.")

    def _passkeys(self) -> Dialog[None]:
        if not (yield from self._verify(Action.LIST)):
            return
        vault = self._store.credentials.vault()
        held = sorted(vault.passkeys(), key=_describe)
        marked = [_describe(each) + ["not sealed"] * (not vault.is_sealed(each)) for each in held]
        items = dialogs.told_apart(marked, [each.passkey.user for each in held if each.passkey])
        while held:
            chosen = yield from ask(Choice("Passkeys", items, "delete"))
            if isinstance(chosen, Declined):
                return
            lost = ["Its files go with it."] * (held[chosen].credential.purpose == AGE)
            page = Question("Delete for good?", lost + items[chosen], must_read=True, destroys=True)
            if (yield from ask(page)) is True:
                self._store.credentials.vault_to_write().delete(held.pop(chosen))
                del items[chosen]
        yield notice("Passkeys", "The key holds none.")


def _describe(found: Found) -> list[str]:
    assert found.passkey is not None
    purpose, account = found.credential.purpose, words.account(found.passkey.user)
    if purpose == Purpose.SIGN_IN:
        return words.site(found.passkey.rp_id) + account
    lasts = found.credential.touch_lasts
    return [purpose.noun, *account, *[f"Lasts {lasts} s"] * bool(lasts)]
