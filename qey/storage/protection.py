"""How a store is protected, and whether it can have what the settings ask for."""

import hmac
from pathlib import Path

from qey.shared.modes import MODES, Mode
from qey.storage.errors import StoreError, TpmError, TpmInUse, TpmUnfit, WrongProtection
from qey.storage.files import Files
from qey.storage.pin import Pin
from qey.storage.vital import Keying, VitalFiles, new_epoch


class Protection:
    """The mode, the device key and the chip. Only an empty store can change them."""

    def __init__(self, files: Files, pin: Pin, tcti: str | None) -> None:
        self._files = files
        self._vital = files.vital
        self._pin = pin
        self._tcti = tcti
        self.chip: str | None = None  # the name of the TPM, once it has answered
        self.pin_floor: int | None = None  # for when the key next ceases to be empty

    @property
    def mode(self) -> Mode:
        return self._vital.record.mode

    @property
    def has_device_key(self) -> bool:
        return self._vital.keying.device_key is not None

    def start(self) -> None:
        self.chip = self._pin.guard(self.mode).start()

    def doubt_chip(self) -> None:
        """Have the next question go to the TPM, which may have died since it last answered."""
        if self.chip:
            self._pin.guard(self.mode).doubt()

    def check_chip(self) -> None:
        """Raises TpmError."""
        if self.chip:
            self._pin.guard(self.mode).start()

    def possible_modes(self) -> list[Mode]:
        """The strongest first."""
        possible = [each for each in MODES.values() if not each.uses_tpm or self._has_chip(each)]
        return sorted(possible, key=lambda mode: -mode.strength)

    def _has_chip(self, mode: Mode) -> bool:
        try:
            self._pin.guard(mode).start()
        except TpmError as error:
            return isinstance(error, TpmInUse | TpmUnfit)  # which is told if it is chosen
        return True

    def choose(self, mode: Mode) -> None:
        """Where the settings name none. After a TpmError the mode is as it was."""
        self._vital.require_empty()
        chip = self._pin.guard(mode).start()
        self.change(mode, self._vital.keying.device_key)
        self.chip = chip

    def change(self, mode: Mode, device_key: bytes | None) -> None:
        record = self._vital.record._replace(epoch=new_epoch())
        if mode != record.mode:
            record = record._replace(protect=mode.name, always_uv=mode.starts_with_always_uv)
        self._files.switch(Keying.new(device_key), record)

    def erase_tpm(self) -> None:
        """Clear an empty key's chip, whatever it holds. That needs the owner's clear word."""
        from qey.storage import tpm

        tpm.open_guard(self._vital, self._tcti).erase()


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
    """Whether the store has another. Flash keeps old blocks, so only an empty store may change."""
    if vital.newest is None:
        return False
    if (device_key is None) != (vital.keying.device_key is None):
        has = "no device key"
    elif protect not in (None, vital.record.protect):
        has = f'protect = "{vital.record.protect}"'
    else:
        return False
    if not vital.record.empty:
        raise WrongProtection(
            f"The store in {vital.directory} is in use with {has}, and the card keeps old "
            "blocks, so its protection can change only after a reset (nothing was changed)."
        )
    return True


def check(directory: Path, protect: str | None, device_key: bytes | None) -> None:
    """Raise StoreError if the key would refuse these settings. It may be running meanwhile."""
    must_change(VitalFiles(directory, device_key), protect, device_key)
