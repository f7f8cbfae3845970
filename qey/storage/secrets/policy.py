"""Reads and changes what the owner has set. Each property gives the value that is in force."""

import os
from collections.abc import Iterable

from qey.storage.medium.files import Files
from qey.storage.medium.vital import VitalRecord
from qey.storage.secrets.pin import Pin


def min_new_pin_length(record: VitalRecord) -> int:
    return max(record.min_pin_length, record.mode.pin_floor(record.pin_floor))


class Policy:
    def __init__(self, files: Files, pin: Pin) -> None:
        self._files = files
        self._vital = files.vital
        self._pin = pin

    @property
    def always_uv(self) -> bool:
        """Tell whether every request needs user verification now.

        A key that seals everything can do nothing until it has had its PIN, whatever is set.
        """
        record = self._vital.record
        return record.always_uv or (record.mode.seals_all and (record.empty or self._pin.locked))

    @property
    def always_uv_once_unlocked(self) -> bool:
        return self._vital.record.always_uv

    @property
    def announces_lock(self) -> bool:
        return self._vital.record.announces_lock

    @property
    def min_new_pin_length(self) -> int:
        return min_new_pin_length(self._vital.record)

    @property
    def min_pin_length(self) -> int:
        """Return the minimum that clients and sites are told, which is never above a valid PIN.

        Chromium would not let its owner enter such a PIN.
        """
        record = self._vital.record
        if record.has_pin and not record.force_pin_change:
            return min(self.min_new_pin_length, record.pin_length)
        return self.min_new_pin_length

    @property
    def min_pin_length_rps(self) -> tuple[bytes, ...]:
        return self._vital.record.min_pin_length_rps

    @property
    def long_touch_for_reset(self) -> bool:
        return self._vital.record.long_touch_for_reset

    @property
    def smart_card(self) -> bool | None:
        return self._vital.record.smart_card

    def set_smart_card(self, on: bool) -> None:
        self._vital.save(self._edited(smart_card=on))
        self._files.mark_smart_card()

    def announce_lock(self) -> None:
        if not self.announces_lock:
            self._vital.save(self._vital.record._replace(announces_lock=True))

    def toggle_always_uv(self) -> None:
        self._vital.save(self._edited(always_uv=not self._vital.record.always_uv))

    def set_min_pin_length(
        self, length: int, rp_id_hashes: Iterable[bytes], force_change: bool
    ) -> None:
        """Set the least length of a PIN, and the RPs that may learn it.

        An empty list of RPs leaves the stored one as it is. A PIN that must change ends the
        persistent token.
        """
        record = self._vital.record
        too_short = record.has_pin and record.pin_length < length
        must_change = record.force_pin_change or force_change or too_short
        rps = tuple(rp_id_hashes) or record.min_pin_length_rps
        self._vital.save(
            self._edited(min_pin_length=length, min_pin_length_rps=rps)._replace(
                force_pin_change=must_change,
                token_nonce=os.urandom(16) if must_change else record.token_nonce,
            )
        )

    def keep_pins_at_least(self, length: int) -> None:
        if self._vital.record.min_pin_length < length:
            self._vital.save(self._edited(min_pin_length=length))

    def enable_long_touch_for_reset(self) -> None:
        if not self.long_touch_for_reset:
            self._vital.save(self._edited(long_touch_for_reset=True))

    def _edited(self, **values: object) -> VitalRecord:
        """Change these fields of the record as the owner's edits, which a twin is to follow."""
        from qey.storage.history import policy  # which a start is spared

        record = self._vital.record
        for setting in (each for each in policy.SETTINGS if each.field in values):
            record = policy.edited(record, setting, values[setting.field])
        return record
