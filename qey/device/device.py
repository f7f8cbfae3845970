"""The one device that all applications and the screen share."""

from collections.abc import Callable
from typing import NamedTuple

from qey.crypto.engines import Engine
from qey.device.allowances import Allowances
from qey.device.pin import PinCheck
from qey.shared.code import CardPart
from qey.shared.kinds import Unsaved
from qey.storage.archive import Backup
from qey.storage.credential import Found
from qey.storage.power import PowerUp
from qey.storage.store import Store
from qey.storage.vault import Vault


class Condition(NamedTuple):
    """How the key started, and has fared since. Its sentences hold no secret and no name."""

    troubles: dict[str, str]  # lesser faults, by the part that has each
    fault: str | None = None  # why it is out of order
    ready_after: float | None = None  # seconds


class Device:
    """An application reads the store as it likes, and tells this of each change that it makes.

    A lock, a new PIN or a reset from any side ends what every application had been allowed:
    each lists a function in ``on_withdrawal``. And whatever waits on the state, like a listing
    or a page of the screen, is void once ``changes`` has moved.
    """

    def __init__(
        self,
        store: Store,
        engine: Engine,
        power: PowerUp,
        clock: Callable[[], float],
        *,
        condition: Condition,
        on_fault: Callable[[str], None],
        recovery_file: CardPart | None = None,
    ) -> None:
        self.store = store
        self.engine = engine
        self.power = power
        self.clock = clock
        self.condition = condition
        self.recovery_file = recovery_file
        self.changes = 0
        self.on_withdrawal: list[Callable[[], None]] = []
        self.allowances = Allowances(clock)
        self.pin = PinCheck(store, power, clock, self.note_change)
        self._on_fault = on_fault

    def note_change(self) -> None:
        self.changes += 1

    def report_fault(self, message: str) -> None:
        self.condition.troubles["request"] = f"Since it started, a request has failed. {message}"
        self.note_change()
        self._on_fault(message)

    def vault_to_write(self) -> Vault:
        self.note_change()
        return self.store.credentials.vault_to_write()

    def withdraw_permissions(self) -> None:
        """End whatever an earlier PIN or touch still allows."""
        self.note_change()
        self.allowances.clear()
        for withdraw in self.on_withdrawal:
            withdraw()

    def lock(self) -> None:
        self.withdraw_permissions()
        self.store.pin.lock()

    def set_pin(self, pin: str) -> None:
        self.withdraw_permissions()
        self.store.pin.set(pin)

    def reset(self) -> None:
        self.withdraw_permissions()
        self.pin.take_back_from_computer()
        self.store.reset()
        self.power.set_wrong_pins(0)

    # Backups

    @property
    def recovery(self) -> CardPart | None:
        """What backups are encrypted to. A file that the settings name wins, even a bad one."""
        named = self.settings_name_recovery
        return self.recovery_file if named else self.store.backups.own_recovery

    @property
    def settings_name_recovery(self) -> bool:
        return self.recovery_file is not None or "recovery" in self.condition.troubles

    def keep_recovery(self, card: CardPart) -> None:
        self.note_change()
        self.store.backups.keep_recovery(card)

    def unsaved(self) -> Unsaved:
        return self.store.backups.unsaved(self.recovery)

    def is_backed_up(self, found: Found) -> bool:
        secrets = self.store.credentials.vault().secrets_needed(found)
        return self.store.backups.hold(found, secrets, self.recovery)

    def restore(self, backup: Backup, now: int, opener: bytes, new_pin: str | None) -> None:
        self.withdraw_permissions()
        self.store.backups.restore(backup, now, opener, new_pin)
