"""Keeps the OpenPGP card's keys and data in the store."""

import contextlib
from collections.abc import Sequence

from qey.crypto.openpgp import Pair
from qey.device.device import Device
from qey.device.owner import Action, Approval, Approve
from qey.device.proposal import Proposal
from qey.shared.kinds import Purpose
from qey.shared.limits import LONG_TOUCH, MIN_OPENPGP_PIN_LENGTH
from qey.shared.openpgp import SETTINGS, TOUCH_SETTINGS, PublicKey, Slot, Touch
from qey.shared.words import counted, listed
from qey.storage.contents.records import SealedRecord
from qey.storage.errors import Locked, StoreError

_USES = {
    Slot.SIGN: Action.SIGN_WITH_OPENPGP,
    Slot.DECRYPT: Action.DECRYPT_WITH_OPENPGP,
    Slot.AUTHENTICATE: Action.AUTHENTICATE_WITH_OPENPGP,
}
_MOST_SIGNATURES = 0xFF_FFFF


def _refuse(approval: Approval) -> None:
    raise AssertionError("This caller collects touches only for proposals.")


class OpenPgp:
    """Keeps the card's keys and settings, and decides which changes and uses need a touch.

    gpg reads the public keys and the settings before it asks for the PIN, so those are labels. The
    private keys are sealed, and so is what names the cardholder.
    """

    def __init__(self, device: Device, approve: Approve = _refuse) -> None:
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
        return PublicKey.decode(label) if label else None

    def approve_new_key(self, slot: Slot) -> None:
        if self._keys.get(bytes([slot])):
            self._approve(Approval(Action.REPLACE_OPENPGP_KEY, notes=(f"The {slot.noun}.",)))

    def put_key(self, slot: Slot, attributes: bytes, pair: Pair, *, imported: bool) -> None:
        """Store a key, and from now on refuse any new PIN that is too short for gpg.

        The write that replaces the old key comes last, so a failure leaves that key in place.
        """
        policy = self._device.store.policy
        self._device.allowances.clear()
        policy.keep_pins_at_least(MIN_OPENPGP_PIN_LENGTH)
        label = PublicKey(attributes, pair.parts, imported, touch=self.touch(slot)).encode()
        self._keys.put(SealedRecord(bytes([slot]), slot.noun, pair.secret, label=label))

    def describe_key(self, slot: Slot, public: PublicKey) -> None:
        self._keys.update(bytes([slot]), self._labelled(slot, public, self.touch(slot)))

    def _labelled(self, slot: Slot, public: PublicKey, touch: Touch) -> SealedRecord:
        return self._record(slot)._replace(label=public._replace(touch=touch).encode())

    def use_key(self, slot: Slot, public: PublicKey) -> Pair:
        """Give the private key for one use, after a touch unless the owner has waived that."""
        record, touch, name = self._record(slot), self.touch(slot), SETTINGS + bytes([slot])
        if touch.needed and not self._device.allowances.covering([name]):
            self._approve(Approval(_USES[slot], lasts=touch.lasts))
            self._device.allowances.grant_to(name, touch.lasts)
        return Pair(record.data, public.parts)

    def count_signature(self, public: PublicKey) -> None:
        """Count a signature. The count is only shown, so a failure to store it is ignored."""
        counted_on = public._replace(signatures=min(public.signatures + 1, _MOST_SIGNATURES))
        with contextlib.suppress(StoreError):
            self._keys.relabel(bytes([Slot.SIGN]), counted_on.encode())

    def _record(self, slot: Slot) -> SealedRecord:
        if record := self._keys.get(bytes([slot])):
            return record
        raise Locked

    # Settings

    def setting(self, name: str) -> bytes | None:
        return self._settings.labels().get(SETTINGS + name.encode()) or None

    def personal(self, name: str) -> bytes:
        """Read something that names the cardholder. It is empty while the key is locked."""
        record = self._settings.get(SETTINGS + name.encode())
        return record.data if record else b""

    def set(self, name: str, value: bytes, *, personal: bool = False) -> None:
        self._settings.put(_setting(name, value, personal=personal))

    def touch(self, slot: Slot) -> Touch:
        """Say when a slot's key needs a touch. That travels with the key, and to no other."""
        if (public := self.public(slot)) and public.touch:
            return public.touch
        value = self._settings.labels().get(TOUCH_SETTINGS[slot])
        return Touch.decode(value) if value else Touch()

    def set_touch(self, slots: Sequence[Slot], touch: Touch) -> Proposal[None]:
        """Set when these keys need a touch, in one write.

        That takes a touch itself, or a program with the PIN could do away with them all.
        """
        lasting = f"A touch lasts {touch.lasts} s" if touch.lasts else "A touch each time"
        keys = listed([f"the {slot.noun}" for slot in slots])
        note = f"{lasting if touch.needed else 'NO touch'} for {keys}."

        def store() -> None:
            self._device.allowances.clear()
            of_keys, of_slots = [], []
            for slot in slots:
                kept = touch._replace(for_good=touch.for_good or self.touch(slot).for_good)
                if public := self.public(slot):
                    labelled = self._labelled(slot, public, kept)
                    of_keys += self._keys.editing(labelled.handle, labelled)
                else:
                    of_slots.append(_setting(f"touch {slot.value}", kept.encode()))
            self._device.store.write([*of_keys, *self._settings.adding(*of_slots)])

        return Proposal(Approval(Action.CONFIGURE, notes=(note,)), store)

    def erase(self) -> None:
        """Erase the keys and the card's data. Like a reset, it takes a long touch and no PIN."""
        held = counted(self._keys.count(), "key", "keys")
        self._approve(Approval(Action.ERASE_OPENPGP, hold=LONG_TOUCH, notes=(f"{held}.",)))
        self._device.store.erase(*self._keys.credentials(), *self._settings.credentials(SETTINGS))


def _setting(name: str, value: bytes, *, personal: bool = False) -> SealedRecord:
    label = b"" if personal else value
    return SealedRecord(SETTINGS + name.encode(), f"OpenPGP {name}", value, label=label)
