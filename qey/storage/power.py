"""What lasts until the power goes, and not a moment longer."""

import os
import struct
import threading
from pathlib import Path

from qey.shared.code import NAME_SIZE
from qey.storage import medium
from qey.storage.errors import StoreError

_STATE = struct.Struct(">?dB")  # connected, when, wrong PINs in a row


class PowerUp:
    """Kept in a file in memory, if given one, so that restarting the service is no power-up."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()  # the transport may report from another thread
        self.connected_at: float | None = None
        self.wrong_pins = 0
        self._is_first_connection = False
        self._reset_file = path and path.with_name("reset")
        self._codes_before_reset: bytes | None = None
        if self._reset_file and self._reset_file.exists():
            self._codes_before_reset = self._reset_file.read_bytes()
        if path and path.exists():
            try:
                connected, when, self.wrong_pins = _STATE.unpack(path.read_bytes())
            except struct.error:
                raise StoreError(f"{path} is damaged; unplug the key.") from None
            self.connected_at = when if connected else None

    def connect(self, now: float) -> None:
        """Note that the host has configured the key. Only the first time counts."""
        if self.connected_at is None:
            self.connected_at, self._is_first_connection = now, True
            self._save()

    def ready(self, now: float) -> None:
        """If the host came first, the key counts as connected only now that it can answer."""
        if self._is_first_connection:
            self.connected_at, self._is_first_connection = now, False
            self._save()

    def set_wrong_pins(self, count: int) -> None:
        self.wrong_pins = count
        self._save()

    def note_reset(self, code_name: bytes) -> None:
        """With the name of the recovery code that the key had, if any."""
        self._codes_before_reset = (self._codes_before_reset or b"") + code_name
        if self._reset_file:
            with medium.reporting(self._reset_file.parent):
                self._reset_file.write_bytes(self._codes_before_reset)

    @property
    def has_seen_reset(self) -> bool:
        return self._codes_before_reset is not None

    def had_code(self, name: bytes) -> bool:
        names = self._codes_before_reset or b""
        return name in [names[at : at + NAME_SIZE] for at in range(0, len(names), NAME_SIZE)]

    def _save(self) -> None:
        if self._path is None:
            return
        draft = self._path.with_suffix(".new")
        with self._lock, medium.reporting(self._path.parent):
            connected = self.connected_at is not None
            draft.write_bytes(_STATE.pack(connected, self.connected_at or 0.0, self.wrong_pins))
            os.replace(draft, self._path)
