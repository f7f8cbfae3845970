"""Keeps the state that lasts until the power goes, and not a moment longer."""

import os
import struct
import threading
from pathlib import Path

from qey.shared.recovery_code import NAME_SIZE
from qey.storage.errors import StoreError
from qey.storage.medium import disk

_STATE = struct.Struct(">?dB")  # connected, when, wrong PINs in a row
_RESET = b"R"  # follows that, with the names of the recovery codes that resets have taken away


class PowerUp:
    """Remembers when the host connected, the wrong PINs in a row, and any reset.

    Given a path in memory, it keeps them there, so that restarting the service is no power-up.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()  # the transport may report from another thread
        self.connected_at: float | None = None
        self.wrong_pins = 0
        self._is_first_connection = False
        self._names_before_reset: bytes | None = None
        if path and path.exists():
            kept = path.read_bytes()
            try:
                connected, when, self.wrong_pins = _STATE.unpack_from(kept)
            except struct.error:
                raise StoreError(f"{path} is damaged; unplug the key.") from None
            self.connected_at = when if connected else None
            if len(kept) > _STATE.size:
                self._names_before_reset = kept[_STATE.size + len(_RESET) :]

    def connect(self, now: float) -> None:
        """Note that the host has configured the key. Only the first time counts."""
        if self.connected_at is None:
            self.connected_at, self._is_first_connection = now, True
            self._save()

    def ready(self, now: float) -> None:
        """Note that the key can answer. If the host came first, it counts as connected only now."""
        if self._is_first_connection:
            self.connected_at, self._is_first_connection = now, False
            self._save()

    def set_wrong_pins(self, count: int) -> None:
        self.wrong_pins = count
        self._save()

    def note_reset(self, recovery_code_name: bytes) -> None:
        """Note a reset, with the name of the recovery code that the key had, or b"" for none."""
        self._names_before_reset = (self._names_before_reset or b"") + recovery_code_name
        self._save()

    @property
    def has_seen_reset(self) -> bool:
        return self._names_before_reset is not None

    def had_code(self, name: bytes) -> bool:
        """Tell whether a reset since the power-up has taken away the recovery code of this name."""
        names = self._names_before_reset or b""
        return name in [names[at : at + NAME_SIZE] for at in range(0, len(names), NAME_SIZE)]

    def _save(self) -> None:
        if self._path is None:
            return
        draft = self._path.with_suffix(".new")
        with self._lock, disk.reporting(self._path.parent):
            connected = self.connected_at is not None
            state = _STATE.pack(connected, self.connected_at or 0.0, self.wrong_pins)
            names = self._names_before_reset
            draft.write_bytes(state if names is None else state + _RESET + names)
            os.replace(draft, self._path)
