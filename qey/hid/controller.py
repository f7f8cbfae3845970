"""Reads from sysfs what the host has done with the USB device controller."""

import select
from pathlib import Path

from qey.errors import QeyError

CONTROLLERS = Path("/sys/class/udc")


class Controller:
    """Watches the first controller, which is the one that the gadget is bound to.

    Linux announces each change of its state, which ``select`` takes for an exceptional condition.
    The state is read only then: read sooner, a change would be found, and then announced as if it
    were another.
    """

    def __init__(self, controllers: Path) -> None:
        state = min(controllers.glob("*/state"), default=None)
        if state is None:
            raise QeyError(
                "There is no USB device controller; on a Pi run 'sudo qey doctor', "
                "and elsewhere use --transport udp or --transport uhid."
            )
        self._directory = state.parent
        self._state = state.open("rb", buffering=0)
        self._suspended: Path | None = None
        self._read_state()

    def fileno(self) -> int:
        return self._state.fileno()

    def has_changed(self, timeout: float = 0.0) -> bool:
        """Wait for a change since the last one, and say whether there was any.

        After a quick reset of the bus the state is the same again, and only this shows the reset.
        """
        if not select.select([], [], [self], timeout)[2]:
            return False
        self._read_state()
        return True

    def is_suspended(self) -> bool:
        """Say whether the host has suspended the bus. Linux does not announce that."""
        if self._suspended is None:  # The file exists only while a gadget is bound.
            self._suspended = min(self._directory.glob("device/gadget*/suspended"), default=None)
        try:
            return self._suspended is not None and self._suspended.read_bytes().startswith(b"1")
        except OSError:
            return False

    def close(self) -> None:
        self._state.close()

    def _read_state(self) -> None:
        self._state.seek(0)
        self.is_configured = self._state.read(32).strip() in (b"configured", b"suspended")
