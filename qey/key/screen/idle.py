"""Builds the page that says how the key is."""

from qey.device.device import Device
from qey.key.screen import words
from qey.key.screen.pages import Question
from qey.key.screen.words import Frame
from qey.shared.advice import still_works
from qey.storage.errors import StoreError

LIT_FOR = 30.0

_REFRESH_INTERVAL = 1.0


class Idle(Question):
    def __init__(self, device: Device) -> None:
        super().__init__(*_summary(device), "{a} menu", patience=LIT_FOR)
        self._device = device
        self._refreshed = device.clock()

    def frame(self) -> Frame:
        if self._device.clock() > self._refreshed + _REFRESH_INTERVAL:
            (self.title, self.body), self._refreshed = _summary(self._device), self._device.clock()
        return super().frame()


def _summary(device: Device) -> tuple[str, list[str]]:
    store = device.store
    if device.condition.fault:
        return "Qey: out of order", words.sentences(device.condition.fault)
    try:
        lines = [*_name(device), *_pin_state(device), *_backup_state(device)]
    except StoreError:
        lines = ["The store has a fault."]
    if device.allowances.seconds_left():
        lines.insert(0, "A touch still lasts.")  # where no other line can push it off the page
    shut = store.pin.locked and store.protection.mode.seals_all
    if store.pin.locked and not shut:
        lines.append("Passkeys are locked.")
    return "Qey: locked" if shut else "Qey: ready", words.sentences(*lines)


def _name(device: Device) -> list[str]:
    return [] if device.store.empty else [f"Name: {device.store.name}"]


def _pin_state(device: Device) -> list[str]:
    pin = device.store.pin
    if not pin.is_set:
        return ["No PIN is set."]
    if pin.retries == 0:
        store = device.store
        works = still_works(store.protection.mode, always_uv=store.policy.always_uv_once_unlocked)
        return ["The PIN is blocked.", works, "Run qey pin reset."]
    if device.pin.needs_replug:
        return ["3 wrong PINs: replug."]
    if pin.must_change:
        return ["The PIN must change."]
    return [] if pin.seals else ["It needs a new PIN to be sealed."]


def _backup_state(device: Device) -> list[str]:
    unsaved = device.unsaved()
    damaged = ["The card is damaged."] * any(unsaved.damage)
    if unsaved.parts():
        return [*damaged, "A backup is due." if device.code_name else "No code, so no backup."]
    return damaged or ["Nothing to back up." if device.store.empty else "No backup is due."]
