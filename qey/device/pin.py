"""Checks a PIN, from a computer or from the key's own entry. Both share one count of tries."""

import hmac
import math
from collections.abc import Callable

from qey.shared.limits import MAX_WRONG_PINS_IN_A_ROW, TRIES_THAT_NEED_A_TOUCH, hash_pin
from qey.shared.modes import Mode
from qey.storage.medium.power import PowerUp
from qey.storage.store import Store

# Not every client falls back to the PIN by itself. For so long, its next attempt is not offered
# the key's own entry.
COMPUTER_PIN_PERIOD = 60.0


class PinCheck:
    """Decides whether a PIN may be tried or replaced, and tries it.

    The store counts the tries that outlast an unplug, and the power-up counts those in a row.
    """

    def __init__(self, store: Store, power: PowerUp, clock: Callable[[], float]) -> None:
        self._stored = store.pin
        self._takes_new_pin = store.protection.takes_new_pin
        self._power = power
        self._clock = clock
        self._on_computer_until = -math.inf

    @property
    def needs_replug(self) -> bool:
        return self._power.wrong_pins >= MAX_WRONG_PINS_IN_A_ROW

    @property
    def can_be_tried(self) -> bool:
        return self._stored.is_set and self._stored.retries > 0 and not self.needs_replug

    @property
    def is_at_last_tries(self) -> bool:
        """Tell whether each try now needs a touch, so that no program can block the PIN alone."""
        return self._stored.retries <= TRIES_THAT_NEED_A_TOUCH

    def attempt(self, pin_hash: bytes | None) -> bool:
        """Spend a try on a PIN, and unlock the key if it is right.

        None stands for a PIN that could not be decrypted, and counts as a wrong one.
        """
        right = self._stored.attempt(pin_hash, self._power)
        if right:
            self.take_back_from_computer()
        return right

    def may_replace(self, old_hash: bytes, pin: str) -> bool:
        """Tell whether ``pin`` may take the place of the present PIN.

        A PIN that must change cannot stay as it is, and one that has leaked cannot come back.
        """
        stays = self._stored.must_change and hmac.compare_digest(hash_pin(pin), old_hash)
        return not (stays or self._stored.would_unseal(hash_pin(pin)))

    def may_move_to(self, mode: Mode, old_hash: bytes, pin: str) -> bool:
        """Tell whether ``pin`` may be the key's PIN after a change to this protection mode."""
        stays = hmac.compare_digest(hash_pin(pin), old_hash)
        return self.may_replace(old_hash, pin) and not (stays and self._takes_new_pin(mode))

    @property
    def is_left_to_computer(self) -> bool:
        return self._clock() < self._on_computer_until

    def leave_to_computer(self) -> None:
        self._on_computer_until = self._clock() + COMPUTER_PIN_PERIOD

    def take_back_from_computer(self) -> None:
        self._on_computer_until = -math.inf
