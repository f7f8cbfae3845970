"""Chooses and changes how a store is protected."""

import contextlib
import hmac
from pathlib import Path

from qey.shared.modes import MODES, PIN, TPM, Mode
from qey.storage.errors import (
    StoreError,
    TpmError,
    TpmInUse,
    TpmSilent,
    TpmUnfit,
    WrongProtection,
)
from qey.storage.medium.files import Files
from qey.storage.medium.vital import PowerUpKey, VitalFiles, VitalRecord, new_epoch
from qey.storage.secrets import pin, policy
from qey.storage.secrets.pin import NewPin, Pin, Unsealed
from qey.storage.secrets.ring import MAX_SECRETS


class Protection:
    """Manages the protection mode, the device key and the TPM.

    A change of mode is one write of the record. Before it the record claims a chip that is being
    set up, and after it one that is no longer needed, so a cut leaves nothing on the chip for good.
    """

    def __init__(self, files: Files, pin: Pin, tcti: str | None) -> None:
        self._files = files
        self._vital = files.vital
        self._pin = pin
        self._tcti = tcti
        self.chip: str | None = None  # the name of the TPM, once it has answered
        self.pin_floor: int | None = None  # for when the key next ceases to be empty
        self.chosen: Mode | None = None  # for an empty key, by the settings or on the screen

    @property
    def mode(self) -> Mode:
        return self._vital.record.mode

    @property
    def has_device_key(self) -> bool:
        return self._vital.power_up_key.device_key is not None

    @property
    def depends_on_chip(self) -> bool:
        return self.mode.uses_tpm and not self._vital.record.empty

    def start(self) -> None:
        try:
            self.chip = self._pin.guard(self.mode).start()
        except TpmSilent:
            if self.depends_on_chip or self.chosen:
                raise
            # Its chip was taken off after a reset.
            self.change(PIN, self._vital.power_up_key.device_key)
            return
        self.release_chip()

    def release_chip(self) -> None:
        if self._vital.record.guard_state and not self.mode.uses_tpm:
            self.chip = None
            with contextlib.suppress(StoreError):  # the next start tries again
                self._pin.guard(TPM).release()

    def doubt_chip(self) -> None:
        """Have the next question go to the TPM, which may have died since it last answered."""
        if self.chip:
            self._pin.guard(self.mode).doubt()

    def check_chip(self) -> None:
        """Ask the TPM, if the key has one, whether it still works. Raises TpmError."""
        if self.chip:
            self._pin.guard(self.mode).start()

    def obstacle(self, mode: Mode) -> TpmError | None:
        """Return the error that keeps the key from having this mode just now, or None."""
        try:
            self._pin.guard(mode).start()
        except TpmError as error:
            return error
        return None

    def possible_modes(self) -> list[Mode]:
        """List the modes that can be offered, the strongest first.

        A chip that is taken or unfit counts, and says so if it is chosen.
        """
        possible = (
            each
            for each in MODES.values()
            if isinstance(self.obstacle(each), TpmInUse | TpmUnfit | None)
        )
        return sorted(possible, key=lambda mode: -mode.strength)

    def nearest_to(self, former: Mode) -> Mode:
        """Find the mode for an empty key that replaces one with ``former``.

        A mode that has been chosen holds. Otherwise the key loses as little strength as it can.
        """
        if self.chosen or not former.outranks(self.mode):
            return self.mode
        modes = (each for each in MODES.values() if not each.outranks(former))
        return max((it for it in modes if not self.obstacle(it)), key=lambda it: it.strength)

    def min_pin_length(self, mode: Mode) -> int:
        return policy.min_new_pin_length(self._vital.record._replace(protect=mode.name))

    def takes_new_pin(self, mode: Mode) -> bool:
        """Tell whether a move to this mode needs a new PIN.

        A stronger mode does, because old blocks of the card give the present PIN away.
        """
        record = self._vital.record
        unfit = record.force_pin_change or record.pin_length < self.min_pin_length(mode)
        return unfit or mode.outranks(self.mode) or not self._pin.seals

    def has_secrets_for(self, mode: Mode) -> bool:
        return len(self._vital.record.ring) + 2 * mode.outranks(self.mode) <= MAX_SECRETS

    def choose(self, mode: Mode) -> None:
        """Choose the mode of an empty key. After a TpmError the mode is as it was."""
        self._vital.require_empty()
        if mode != self.mode:
            chip = self._pin.guard(mode).start()
            self.change(mode, self._vital.power_up_key.device_key)
            self.chip = chip
        self.chosen = mode

    def change(self, mode: Mode, device_key: bytes | None) -> None:
        """Give an empty key another mode and device key, in a new epoch."""
        record = _in_mode(self._vital.record._replace(epoch=new_epoch()), mode)
        self._files.switch(PowerUpKey.new(device_key), record)

    def move(
        self,
        mode: Mode,
        new_pin: str | None,
        old_hash: bytes = b"",
        record: VitalRecord | None = None,
    ) -> None:
        """Move the key to another mode, and keep all that it holds.

        With no new PIN it keeps the one that has ``old_hash``.

        ``record`` is the present one, with whatever else is to change in the same write.
        """
        self._files.prepare_to_write()
        record, held = record or self._vital.record, self._pin.held(mode)
        new = NewPin(old_hash, record.pin_length) if new_pin is None else NewPin.of(new_pin)
        if mode.outranks(self.mode) and not record.empty:
            held = Unsealed.of(pin.new_secrets(held.ring, mode), held.leaked_pin + old_hash)
        else:
            held = Unsealed.of(held.ring.in_mode(mode), held.leaked_pin).for_new_pin(new.hash)
        try:
            self._pin.put(_in_mode(record, mode), held, new)
        finally:
            self.settle_chip()

    def settle_chip(self) -> None:
        """Bring the TPM in line with the record, after a change of mode has passed or failed."""
        self.release_chip()
        with contextlib.suppress(StoreError):
            self.chip = self._pin.guard(self.mode).start()

    def erase_tpm(self) -> None:
        """Clear the chip, whatever it holds. That needs the owner's clear word."""
        from qey.storage.secrets import tpm

        tpm.open_guard(self._vital, self._tcti).erase()


def _in_mode(record: VitalRecord, mode: Mode) -> VitalRecord:
    """Put the record in this mode. A key in use keeps its policy, so that all works as it did."""
    if record.empty and mode != record.mode:
        record = record._replace(always_uv=mode.starts_with_always_uv)
    return record._replace(protect=mode.name)


def read_device_key(path: Path | None) -> bytes | None:
    if path is None:
        return None
    with path.open("rb") as file:
        key = file.read(33)
    if len(key) != 32:
        raise StoreError(f"The device key in {path} is not exactly 32 bytes long.")
    if hmac.compare_digest(key, bytes(32)):
        raise StoreError(f"The device key in {path} is all zeros, so it was never programmed.")
    return key


def must_change(vital: VitalFiles, protect: str | None, device_key: bytes | None) -> bool:
    """Tell whether an empty store is to get the mode and the device key that the settings name.

    A store in use keeps its own mode. Raises WrongProtection if it would gain a device key.
    """
    if vital.newest is None:
        return False
    gains_device_key = (device_key is None) != (vital.power_up_key.device_key is None)
    if vital.record.empty:
        return gains_device_key or protect not in (None, vital.record.protect)
    if gains_device_key:
        raise WrongProtection(
            f"The store in {vital.directory} is in use with no device key, and works as before "
            "without one; to give it one, make a backup, reset the key and restore (nothing was "
            "changed)."
        )
    return False


def check(directory: Path, device_key: bytes | None) -> None:
    """Raise StoreError if the key would refuse this device key. It may be running meanwhile."""
    must_change(VitalFiles(directory, device_key), None, device_key)
