"""Opens what the key holds, and decides whether it is fit for use."""

import contextlib
from typing import TYPE_CHECKING

from qey.config import Settings, tpm_of
from qey.errors import QeyError, cause
from qey.key.board.base import Fault
from qey.shared.recovery_code import BackupRecipient, read_stamp
from qey.storage.errors import StoreBusy, TpmInUse, WrongProtection
from qey.storage.medium import disk
from qey.storage.medium.vital import VitalFiles
from qey.storage.secrets.protection import read_device_key
from qey.storage.store import Store

if TYPE_CHECKING:
    from qey.ccid.reader import Reader

SMART_CARD, NO_SMART_CARD = "smart card", "The smart card has not started."


class Holdings:
    """Holds the key's store and its recipient for backups, or the fault that prevents that.

    With a fault the key is out of order, and its store, if any, serves only for a rescue.

    A key on USB has no other way to say what is wrong, so it comes up whatever is. An emulator has
    a terminal, so it raises, unless it has a recovery code to be rescued with, or a TPM that can
    be erased only through it.
    """

    def __init__(
        self,
        settings: Settings,
        opened: contextlib.ExitStack,
        bad_settings: str | None = None,
        bad_store: str | None = None,
    ) -> None:
        """Do the quick half of the opening, which comes before USB. ``start`` does the other."""
        self._settings = settings
        self._on_usb = settings.transport == "gadget"
        self.store: Store | None = None
        self.recovery: BackupRecipient | None = None
        self.troubles: dict[str, str] = {}
        self.fault: Fault | None = None
        self.cause: str | None = None
        self._read_recovery()
        fault = Fault.SETTINGS
        try:
            if bad_settings:
                raise QeyError(bad_settings)
            device_key = read_device_key(settings.device_key)
            fault = Fault.STORE
            if bad_store:
                raise QeyError(bad_store)
            self._require_durable()
            protect, floor, tpm = settings.protect, settings.min_pin_length, tpm_of(settings)
            store = Store.prepared(settings.state, protect, device_key, tpm=tpm, pin_floor=floor)
            self.store = opened.enter_context(store)
        except (QeyError, OSError) as error:
            self._fail(error, Fault.SETTINGS if isinstance(error, WrongProtection) else fault)
            with contextlib.suppress(QeyError, OSError):
                device_key = read_device_key(settings.device_key)
                self._require_durable()
                store = Store.as_found(settings.state, device_key, tpm=tpm_of(settings))
                self.store = opened.enter_context(store)
        if self.store and settings.recovery:
            self.store.recovery_codes.name_file(self.recovery, read_stamp(settings.recovery))

    @property
    def starts_a_tpm(self) -> bool:
        return not self.fault and self.store is not None and self.store.protection.mode.uses_tpm

    def start(self) -> None:
        if self.fault or self.store is None:
            return
        try:
            self.store.start()
        except (QeyError, OSError) as error:
            self._fail(error, Fault.STORE)

    def open_reader(self) -> "Reader | None":
        """Open the reader, if the smart card is on.

        An emulator's ``vpcd`` turns it on, unless it is off.
        """
        chosen, port = self.store and self.store.policy.smart_card, self._settings.vpcd
        if self.fault or chosen is False or not (port or (chosen and self._on_usb)):
            return None
        try:
            if port:
                from qey.ccid.vpcd import VirtualReader

                return VirtualReader(port)
            from qey.ccid.functionfs import UsbReader

            return UsbReader()
        except (QeyError, OSError) as error:  # which leaves a whole FIDO key
            self.troubles[SMART_CARD] = f"{NO_SMART_CARD} {cause(error)}"
            return None

    def _read_recovery(self) -> None:
        try:
            file = self._settings.recovery
            self.recovery = BackupRecipient.read(file) if file else None
        except QeyError as error:  # which stops backups, but is no reason to stop signing
            if not self._on_usb:
                raise
            self.troubles["recovery"] = str(error)

    def _require_durable(self) -> None:
        """Refuse, on USB, a card that forgets what is written to it.

        Even a rescue checks PINs, so it too needs a card that remembers the attempts.
        """
        if self._on_usb:
            disk.require_durable(self._settings.state)

    def _has_recovery_code(self) -> bool:
        if self.recovery:
            return True
        with contextlib.suppress(QeyError, OSError):
            vital = VitalFiles(self._settings.state, read_device_key(self._settings.device_key))
            return vital.newest is not None and vital.record.own_recovery is not None
        return False

    def _fail(self, error: QeyError | OSError, fault: Fault) -> None:
        comes_up = self._on_usb or self._has_recovery_code() or isinstance(error, TpmInUse)
        if isinstance(error, StoreBusy) or not comes_up:
            raise error
        self.fault, self.cause = fault, cause(error)
