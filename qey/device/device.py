"""Defines the one device that all applications and the screen share."""

from collections.abc import Callable
from typing import NamedTuple

from qey.crypto.engines import Engine
from qey.device.allowances import Allowances
from qey.device.pin import PinCheck
from qey.errors import QeyError
from qey.shared.health import Unsaved
from qey.shared.modes import Mode
from qey.shared.recovery_code import BackupRecipient
from qey.storage.contents.credential import Found
from qey.storage.medium.power import PowerUp
from qey.storage.secrets.ring import Ring
from qey.storage.store import Store


class Condition(NamedTuple):
    """Describes how the key started, and has fared since.

    Its sentences hold no secret and no name.
    """

    troubles: dict[str, str]  # lesser faults, by the part that has each
    fault: str | None = None  # why it is out of order
    ready_after: float | None = None  # seconds
    has_smart_card: bool = False  # since this start


class Device:
    """Joins the store to what lasts only until the unplug, for every application and the screen.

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
    ) -> None:
        self.store = store
        self.engine = engine
        self.power = power
        self.clock = clock
        self.condition = condition
        self.on_withdrawal: list[Callable[[], None]] = []
        self.allowances = Allowances(clock)
        self.pin = PinCheck(store, power, clock)
        self._on_fault = on_fault
        self._interruptions = 0  # faults and withdrawals, which the store does not see

    @property
    def changes(self) -> int:
        """Count the store's changes, the faults and the withdrawals since the key started."""
        return self.store.changes + self._interruptions

    def report_fault(self, message: str) -> None:
        self.condition.troubles["request"] = f"Since it started, a request has failed. {message}"
        self._interruptions += 1
        self._on_fault(message)

    def report_failure(self, error: Exception) -> None:
        """Report an exception as a fault, by its message or else by its type and place.

        Only Qey's own messages are known to hold no secret and no name.
        """
        if isinstance(error, QeyError):
            self.report_fault(str(error))
            return
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{frame.filename}, line {frame.lineno}"
        self.report_fault(f"A request failed with {type(error).__name__} in {where}.")

    def withdraw_permissions(self) -> None:
        """End whatever an earlier PIN or touch still allows."""
        self._interruptions += 1
        self.allowances.clear()
        for withdraw in self.on_withdrawal:
            withdraw()

    def lock(self) -> None:
        self.withdraw_permissions()
        self.store.pin.lock()

    def set_pin(self, pin: str) -> None:
        self.withdraw_permissions()
        self.store.pin.set(pin)

    def reset_pin(self, ring: Ring, pin: str) -> None:
        self.withdraw_permissions()
        self.store.pin.reset(ring, pin)
        self.pin.take_back_from_computer()
        self.power.set_wrong_pins(0)

    def set_up(self, mode: Mode, pin: str, recipient: BackupRecipient) -> None:
        self.withdraw_permissions()
        self.store.set_up(mode, pin, recipient)

    def protect(self, mode: Mode, new_pin: str | None, old_hash: bytes) -> None:
        self.withdraw_permissions()
        self.store.protection.move(mode, new_pin, old_hash)

    def reset(self) -> None:
        self.withdraw_permissions()
        self.pin.take_back_from_computer()
        self.power.note_reset(self.code_name or b"")
        self.store.reset()
        self.power.set_wrong_pins(0)

    # Backups

    @property
    def code_name(self) -> bytes | None:
        """Name the recovery code that backups are made for, or give None if the key has none."""
        return self.store.recovery_codes.name

    def needs_replug_for(self, code_name: bytes) -> bool:
        """Say whether a program could pass this code's touch off as a reset's second half."""
        return self.power.has_seen_reset and not self.power.had_code(code_name)

    def keep_recovery(self, recipient: BackupRecipient) -> None:
        self.store.recovery_codes.keep(recipient)

    def unsaved(self) -> Unsaved:
        return self.store.backups.unsaved()

    def is_backed_up(self, found: Found) -> bool:
        return self.store.backups.hold(found, self.store.credentials.vault().secrets_needed(found))
