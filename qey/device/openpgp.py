"""The OpenPGP card's keys and data, as the store keeps them."""

import contextlib
from collections.abc import Sequence

import cbor2

from qey.crypto.openpgp import Pair
from qey.device.device import Device
from qey.device.owner import Action, Approval, Approve
from qey.shared.kinds import Purpose
from qey.shared.limits import LONG_TOUCH, MIN_OPENPGP_PIN_LENGTH
from qey.shared.openpgp import PublicKey, Slot, Touch
from qey.shared.words import counted, listed
from qey.storage.contents.records import SealedRecord
from qey.storage.errors import Locked, StoreError

_SETTINGS = b"openpgp/"
_USES = {
    Slot.SIGN: Action.SIGN_WITH_OPENPGP,
    Slot.DECRYPT: Action.DECRYPT_WITH_OPENPGP,
    Slot.AUTHENTICATE: Action.AUTHENTICATE_WITH_OPENPGP,
}
_MOST_SIGNATURES = 0xFF_FFFF


class OpenPgp:
    """gpg reads a card's public keys and settings before it asks for the PIN, so those are labels.

    The private keys are sealed, and so is what names the cardholder.
    """

    def __init__(self, device: Device, approve: Approve) -> None:
        self._device = device
        self._approve = approve
        self._keys = device.store.records(Purpose.OPENPGP)
        self._settings = device.store.records(Purpose.SETTING)

    @property
    def holds_keys(self) -> bool:
        return self._keys.count() > 0

    # Keys

    def public(self, slot: Slot) -> PublicKey | None:
        label = self._keys.labels().get(bytes([slot]))
        return PublicKey(*cbor2.loads(label)) if label else None

    def approve_new_key(self, slot: Slot) -> None:
        if self._keys.get(bytes([slot])):
            self._approve(Approval(Action.REPLACE_OPENPGP_KEY, notes=(f"The {slot.noun}.",)))

    def put_key(self, slot: Slot, attributes: bytes, pair: Pair, *, imported: bool) -> None:
        """From now on the key takes no PIN that gpg would not."""
        policy = self._device.store.policy
        self._device.allowances.clear()
        policy.keep_pins_at_least(MIN_OPENPGP_PIN_LENGTH)
        label = cbor2.dumps(PublicKey(attributes, pair.parts, imported))
        self._keys.put(SealedRecord(bytes([slot]), slot.noun, pair.secret, label=label))

    def describe_key(self, slot: Slot, public: PublicKey) -> None:
        self._keys.update(bytes([slot]), self._record(slot)._replace(label=cbor2.dumps(public)))

    def use_key(self, slot: Slot, public: PublicKey) -> Pair:
        """After a touch, unless the owner has said otherwise."""
        record, touch, name = self._record(slot), self.touch(slot), _SETTINGS + bytes([slot])
        if touch.needed and not self._device.allowances.covering([name]):
            self._approve(Approval(_USES[slot], lasts=touch.lasts))
            self._device.allowances.grant_to(name, touch.lasts)
        return Pair(record.data, public.parts)

    def count_signature(self, public: PublicKey) -> None:
        """The count is only shown, so a card that cannot store it still signs."""
        counted_on = public._replace(signatures=min(public.signatures + 1, _MOST_SIGNATURES))
        with contextlib.suppress(StoreError):
            self._keys.relabel(bytes([Slot.SIGN]), cbor2.dumps(counted_on))

    def _record(self, slot: Slot) -> SealedRecord:
        if record := self._keys.get(bytes([slot])):
            return record
        raise Locked

    # Settings

    def setting(self, name: str) -> bytes | None:
        return self._settings.labels().get(_SETTINGS + name.encode()) or None

    def personal(self, name: str) -> bytes:
        """Empty while the key is locked."""
        record = self._settings.get(_SETTINGS + name.encode())
        return record.data if record else b""

    def set(self, name: str, value: bytes, *, personal: bool = False) -> None:
        handle, label = _SETTINGS + name.encode(), b"" if personal else value
        self._settings.put(SealedRecord(handle, f"OpenPGP {name}", value, label=label))

    def touch(self, slot: Slot) -> Touch:
        value = self.setting(f"touch {slot.value}")
        return Touch(*cbor2.loads(value)) if value else Touch()

    def set_touch(self, slots: Sequence[Slot], touch: Touch) -> None:
        """That takes a touch itself, or a program with the PIN could do away with them all."""
        lasting = f"A touch lasts {touch.lasts} s" if touch.lasts else "A touch each time"
        keys = listed([f"the {slot.noun}" for slot in slots])
        note = f"{lasting if touch.needed else 'NO touch'} for {keys}."
        self._approve(Approval(Action.CONFIGURE, notes=(note,)))
        self._device.allowances.clear()
        for slot in slots:
            for_good = touch.for_good or self.touch(slot).for_good
            self.set(f"touch {slot.value}", cbor2.dumps(touch._replace(for_good=for_good)))

    def erase(self) -> None:
        """The keys and the card's data. This alone needs no PIN."""
        held = counted(self._keys.count(), "key", "keys")
        self._approve(Approval(Action.ERASE_OPENPGP, hold=LONG_TOUCH, notes=(f"{held}.",)))
        self._device.store.erase(self._keys.credentials(), self._settings.credentials(_SETTINGS))
