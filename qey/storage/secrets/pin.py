"""Sets and checks the PIN, and keeps the ring in memory while the key is unlocked."""

import hmac
import os
from collections.abc import Callable
from typing import NamedTuple

import cbor2

from qey.crypto.symmetric import Seal, derive
from qey.shared.limits import MIN_OPENPGP_PIN_LENGTH, PIN_HASH_SIZE, PIN_RETRIES, hash_pin
from qey.shared.modes import Mode
from qey.storage.contents.ids import old_key_sites
from qey.storage.errors import Locked, StoreDamaged, StoreError
from qey.storage.medium.files import Files
from qey.storage.medium.power import PowerUp
from qey.storage.medium.vital import VitalRecord
from qey.storage.secrets import recovery_codes
from qey.storage.secrets.guard import CardGuard, Guard, with_new_pin
from qey.storage.secrets.ring import Ring, Secret


class NewPin(NamedTuple):
    hash: bytes
    length: int

    @classmethod
    def of(cls, pin: str) -> "NewPin":
        return cls(hash_pin(pin), len(pin))

    def __repr__(self) -> str:
        return "<a PIN>"


class Unsealed(NamedTuple):
    """Holds all that the right PIN gives."""

    master_key: bytes
    ring: Ring
    leaked_pin: bytes = b""  # the hashes of those that old blocks of the card give away

    @classmethod
    def of(cls, ring: Ring, leaked_pin: bytes = b"") -> "Unsealed":
        """Give a ring a new master key, so that an old one opens no secret that was made since."""
        return cls(os.urandom(32), ring, leaked_pin)

    @classmethod
    def open(cls, record: VitalRecord, master_key: bytes) -> "Unsealed":
        if record.sealed_ring is None:  # a PIN from before version 4
            ring = record.ring
            return cls(master_key, ring.with_values([master_key]) if ring.locked else ring)
        content = Seal(derive(master_key, "ring")).open(record.sealed_ring, b"")
        if content is None:
            raise StoreDamaged("The PIN is right, but does not open the key's secrets.")
        members = cbor2.loads(content)
        return cls(master_key, record.ring.with_values(members["secrets"]), members["leaked_pin"])

    def stored_in(self, record: VitalRecord) -> VitalRecord:
        """Put in the record what a locked key needs to know its ids, and count SSH and age keys."""
        assert self.ring[0].value
        return recovery_codes.sealed(record, self.ring)._replace(
            ring=self.ring.as_stored(record.mode), key_sites=old_key_sites(self.ring[0].value)
        )

    def sealed_in(self, record: VitalRecord) -> VitalRecord:
        members = {"secrets": [each.value for each in self.ring], "leaked_pin": self.leaked_pin}
        sealed = Seal(derive(self.master_key, "ring")).close(cbor2.dumps(members), b"")
        return self.stored_in(record)._replace(sealed_ring=sealed)

    def has_leaked(self, pin_hash: bytes) -> bool:
        leaked, starts = self.leaked_pin, range(0, len(self.leaked_pin), PIN_HASH_SIZE)
        return any(hmac.compare_digest(pin_hash, leaked[at : at + PIN_HASH_SIZE]) for at in starts)

    def for_new_pin(self, pin_hash: bytes) -> "Unsealed":
        """Add a secret that this PIN alone guards, if there is none and the PIN has not leaked."""
        if self.ring.seals_new_passkeys or self.has_leaked(pin_hash):
            return self
        return self.of(self.ring.plus(Secret.new(needs_pin=True)), self.leaked_pin)

    def __repr__(self) -> str:
        return "<the unsealed ring>"


class Pin:
    """Locks and unlocks the ring.

    A guard turns the right PIN into the master key, and that opens the ring's sealed secrets. They
    stay in memory until ``lock`` or the unplug. Each attempt is paid for before it is judged.
    """

    def __init__(self, files: Files, tcti: str | None) -> None:
        self.on_lock: list[Callable[[], None]] = []
        self.changes = 0  # locks, unlocks and wrong PINs
        self._files = files
        self._vital = files.vital
        self._tcti = tcti
        self._guards: dict[Mode, Guard] = {}
        self._unsealed: Unsealed | None = None

    def guard(self, mode: Mode) -> Guard:
        """Return the guard of a mode, or raise TpmError. Only the store calls this."""
        if mode not in self._guards:
            if mode.uses_tpm:
                from qey.storage.secrets import tpm

                self._guards[mode] = tpm.open_guard(self._vital, self._tcti)
            else:
                self._guards[mode] = CardGuard(self._vital)
        return self._guards[mode]

    @property
    def is_set(self) -> bool:
        return self._vital.record.has_pin

    @property
    def retries(self) -> int:
        return self.guard(self._vital.record.mode).tries_left() if self.is_set else PIN_RETRIES

    @property
    def length(self) -> int:
        """Return the PIN's length in code points."""
        return self._vital.record.pin_length

    @property
    def suits_openpgp(self) -> bool:
        return self.seals and self.length >= MIN_OPENPGP_PIN_LENGTH

    @property
    def must_change(self) -> bool:
        return self._vital.record.force_pin_change

    @property
    def locked(self) -> bool:
        return self.ring.locked

    @property
    def seals(self) -> bool:
        """Tell whether what is made now is sealed. A PIN from before version 4 does not count."""
        return self.ring.seals_new_passkeys

    @property
    def ring(self) -> Ring:
        """Return the ring, with the values that can be read now."""
        return self._unsealed.ring if self._unsealed else self._vital.record.ring

    def lock(self) -> None:
        """Forget what is sealed, as an unplug does."""
        self.changes += 1
        self._unsealed = None
        for guard in self._guards.values():
            guard.forget()
        for listener in self.on_lock:
            listener()

    def would_unseal(self, pin_hash: bytes) -> bool:
        """Tell whether to go back to this PIN would give a thief what has been sealed since."""
        return self.seals and self._unsealed is not None and self._unsealed.has_leaked(pin_hash)

    def set(self, pin: str) -> None:
        """Set or replace the PIN. To replace it, an attempt must have passed."""
        self._files.clear_database_if_empty()
        record, new = self._vital.record, NewPin.of(pin)
        held = self.held(record.mode).for_new_pin(new.hash)
        if record.mode.uses_tpm:
            self.lock()  # if this fails midway, only an attempt can tell which PIN the chip has
        self.put(record, held, new)

    def reset(self, ring: Ring, pin: str) -> None:
        """Replace a PIN that is not known. ``ring`` is from ``pin_reset.recovered``.

        A key that does not seal yet has a PIN that old blocks give away. If the owner chooses that
        one again, it still seals nothing.
        """
        record, new = self._vital.record, NewPin.of(pin)
        guard = self.guard(record.mode)
        has_leaked = not self.seals and guard.is_present_pin(new.hash)
        held = Unsealed.of(ring, new.hash if has_leaked else b"").for_new_pin(new.hash)
        self.lock()  # if this fails midway, the old master key may no longer be the chip's
        guard.reseal(self._to_seal(record, held, new), held.master_key, new.hash)
        self._unsealed = held

    def held(self, mode: Mode) -> Unsealed:
        """Return the unsealed ring, or raise Locked. Only the store calls this.

        An empty key gets its first secrets, for this mode.
        """
        if self.is_set and self._unsealed is None:
            raise Locked
        return self._unsealed or Unsealed.of(self._vital.record.ring or new_secrets(Ring(), mode))

    def put(self, record: VitalRecord, held: Unsealed, new: NewPin) -> None:
        """Save the record, with this ring under this PIN. Only the store calls this."""
        self.guard(record.mode).finish(self.guarded(record, held, new))
        self._unsealed = held

    def hold(self, held: Unsealed) -> None:
        """Be unlocked with the ring of a record that was just saved. Only the store calls this."""
        self._unsealed = held

    def put_ring(self, record: VitalRecord, ring: Ring) -> None:
        """Save the record, with a longer ring under the present PIN. Only the store calls this."""
        held = self.held(record.mode)._replace(ring=ring)
        self._vital.commit(held.sealed_in(record))
        self._unsealed = held

    def guarded(self, record: VitalRecord, held: Unsealed, new: NewPin) -> VitalRecord:
        """Give the record a new PIN, which guards the ring as the record's mode says."""
        record = self._to_seal(record, held, new)
        return self.guard(record.mode).seal(record, held.master_key, new.hash)

    def _to_seal(self, record: VitalRecord, held: Unsealed, new: NewPin) -> VitalRecord:
        """Give the record all of a new PIN but the sealed master key, which a guard adds."""
        record = held.sealed_in(with_new_pin(unguarded(record, held.ring), new.length))
        return record if record.mode.uses_tpm else record._replace(guard_state=self.claim())

    def claim(self) -> bytes:
        """Return the ``guard_state`` of a record that needs no chip, and must yet clear its own."""
        return self.guard(self._vital.record.mode).claim()

    def attempt(self, pin_hash: bytes | None, power: PowerUp) -> bool:
        """Pay for a guess, then compare it. The right PIN restores the retries, and unlocks."""
        guard = self.guard(self._vital.record.mode)
        master_key = guard.unseal(pin_hash, lambda: power.set_wrong_pins(power.wrong_pins + 1))
        if master_key is None or pin_hash is None:
            self.changes += 1
            return False
        if self._unsealed is None:
            self.changes += 1
        held = self._unsealed or Unsealed.open(self._vital.record, master_key)
        record = held.stored_in(self._vital.record)._replace(pin_retries=PIN_RETRIES)
        if record != self._vital.record:
            try:
                self._vital.save(record)
            except StoreError:
                if not record.mode.uses_tpm:  # whose chip has restored the tries by itself
                    raise
        power.set_wrong_pins(0)
        if record.pin_verifier:
            from qey.storage import old_formats

            held = old_formats.replace_pin_verifier(self._vital.record, guard, held, pin_hash)
        self._unsealed = held
        return True


def new_secrets(ring: Ring, mode: Mode) -> Ring:
    """Add one secret of each kind to the ring."""
    return ring.plus(Secret.new(needs_pin=False), Secret.new(needs_pin=True)).in_mode(mode)


def unguarded(record: VitalRecord, ring: Ring) -> VitalRecord:
    """Put the ring into the record in the open, and remove all of the PIN but its length."""
    return record._replace(
        ring=ring,
        pin_verifier=None,
        sealed_secret=None,
        stretch=None,
        sealed_ring=None,
        key_sites=(),
        guard_state=b"",
        pin_retries=PIN_RETRIES,
        force_pin_change=False,
        token_nonce=os.urandom(16),
    )
