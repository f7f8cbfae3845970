"""Guards the master key with a TPM, and orders the writes to card and chip so that a cut is safe.

Before the chip changes, the card notes what the next start or the next PIN needs to finish with.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cbor2

from qey.crypto.symmetric import KdfParameters, Seal, derive
from qey.shared.limits import PIN_RETRIES
from qey.storage.errors import START_ANEW, StoreError, TpmError, TpmInUse
from qey.storage.medium.vital import VitalFiles, VitalRecord
from qey.storage.secrets.guard import Guard, with_new_pin
from qey.storage.secrets.tpm import chip, proof
from qey.storage.secrets.tpm.bus import Bus, connect
from qey.storage.secrets.tpm.lock import Lock

_IN_USE = (
    "The TPM holds something else, such as an earlier card's key; to destroy that for good, and "
    "nothing on this card, run: qey reset --erase-tpm"
)


class State(NamedTuple):
    """Holds the record's ``guard_state``.

    In a record that needs no chip, it claims one that is to be cleared.
    """

    name: bytes  # of the chip's identity
    public_key: bytes = b""
    # While a change of PIN is open: the master key sealed under the new one, and its length.
    next_seal: bytes = b""
    next_length: int = 0
    resetting: bool = False  # a PIN reset has begun, so the chip may be blank or half filled

    def encode(self) -> bytes:
        return cbor2.dumps(list(self))


class TpmGuard(Guard):
    def __init__(self, vital: VitalFiles, tcti: str) -> None:
        super().__init__(vital)
        self._tcti = tcti
        self._tries: int | None = None

    @property
    def _in_force(self) -> bool:
        """Tell whether the key's secrets depend on the chip."""
        return self._vital.record.mode.uses_tpm and not self._vital.record.empty

    def start(self) -> str:
        if not self._in_force:
            with connect(self._tcti) as bus:
                self._require_blank(bus)
                return chip.describe(bus)
        with connect(self._tcti) as bus:
            self._tries = self._count(bus)
            return chip.describe(bus)

    def examine(self) -> tuple[str, int]:
        """Return the chip's name and the tries left. This changes nothing, so the key may run."""
        with connect(self._tcti) as bus:
            if self._in_force:
                tries = 0 if self._awaits_new_pin(bus) else self._lock_on(bus).tries_left()
                return chip.describe(bus), min(tries, self._vital.record.pin_retries)
            chip.require_fit(bus)
            if not (self._claims(bus) or chip.is_blank(bus)):
                raise TpmInUse(_IN_USE)
            return chip.describe(bus), PIN_RETRIES

    def tries_left(self) -> int:
        if self._tries is None:
            with connect(self._tcti) as bus:
                self._tries = self._count(bus)
        return min(self._tries, self._vital.record.pin_retries)

    def _count(self, bus: Bus) -> int:
        return 0 if self._awaits_new_pin(bus) else self._ready_lock(bus).tries_left()

    def _awaits_new_pin(self, bus: Bus) -> bool:
        """Tell whether a PIN reset was cut short after it had cleared the chip.

        No PIN opens the key then, so it counts as blocked until the reset is repeated.
        """
        state = self._state
        if not state.resetting:
            return False
        return not state.public_key if self._claims(bus) else chip.is_blank(bus)

    def doubt(self) -> None:
        self._tries = None

    def unseal(self, pin_hash: bytes | None, paid: Callable[[], None]) -> bytes | None:
        record, state = self._vital.record, self._state
        sealed = record.sealed_secret
        assert record.stretch and sealed
        pin_key = record.stretch.key(pin_hash) if pin_hash else os.urandom(32)
        with self._own_lock() as lock:
            self._tries = None
            share = lock.guess(_password(pin_key))
        paid()
        if share is None:
            self._count_on_the_card()
            return None
        seal = _seal(pin_key, share)
        if master_key := seal.open(state.next_seal, b""):  # the chip had taken the new PIN
            record = with_new_pin(record, state.next_length)._replace(sealed_secret=state.next_seal)
        elif not (master_key := seal.open(sealed, b"")):
            raise StoreError("This card is a copy from before the PIN was changed; " + START_ANEW)
        if state.next_seal or state.resetting:
            closed = State(state.name, state.public_key)
            self._vital.save(record._replace(guard_state=closed.encode()))
        return master_key

    def _count_on_the_card(self) -> None:
        """Count a wrong PIN in the vital record too, if the card allows.

        A chip answers even if it cannot write its own count.
        """
        record = self._vital.record
        with contextlib.suppress(StoreError):
            self._vital.save(record._replace(pin_retries=max(record.pin_retries - 1, 0)))

    def seal(self, record: VitalRecord, master_key: bytes, pin_hash: bytes) -> VitalRecord:
        self._tries = None
        if not self._in_force:
            return self._set_up(record, master_key, pin_hash)
        return self._change_pin(record, master_key, pin_hash)

    def finish(self, record: VitalRecord) -> None:
        """Save the record that ``seal`` gave.

        A change of PIN holds even if that fails: the chip has the new PIN by now, and the card has
        a seal for it.
        """
        try:
            super().finish(record)
        except StoreError:
            if not self._in_force:
                raise

    def _set_up(self, record: VitalRecord, master_key: bytes, pin_hash: bytes) -> VitalRecord:
        kdf = KdfParameters.new()
        pin_key = kdf.key(pin_hash)
        with connect(self._tcti) as bus:
            self._require_blank(bus)
            try:
                return self._fill(bus, record._replace(stretch=kdf), master_key, pin_key)
            except TpmError:
                self._release(bus)
                raise

    def reseal(self, record: VitalRecord, master_key: bytes, pin_hash: bytes) -> None:
        """Clear the chip and fill it anew, since its owner's password is lost with the old PIN."""
        self._tries, kdf = None, KdfParameters.new()
        pin_key = kdf.key(pin_hash)
        with connect(self._tcti) as bus:
            self._require_own_chip(bus)
            chip.require_fit(bus)
            self._note(self._state._replace(resetting=True))
            chip.clear(bus)
            record = self._fill(bus, record._replace(stretch=kdf), master_key, pin_key)
        self._vital.commit(record)

    def _fill(
        self, bus: Bus, record: VitalRecord, master_key: bytes, pin_key: bytes
    ) -> VitalRecord:
        """Claim and fill a blank chip, and return the record that depends on it."""

        def claim(name: bytes) -> None:
            self._note(State(name, resetting=self._in_force))

        chip.drop_leftovers(bus)
        state = State(*chip.give_identity(bus, claim))
        lock = Lock(bus, state.public_key)
        share = proof.install(lock, _owner_password(master_key), _password(pin_key))
        sealed = _seal(pin_key, share).close(master_key, b"")
        return record._replace(sealed_secret=sealed, guard_state=state.encode())

    def _change_pin(self, record: VitalRecord, master_key: bytes, pin_hash: bytes) -> VitalRecord:
        """Seal the master key under a new PIN, and give the chip its password.

        The salt stays, so that after a cut one try serves whichever PIN the chip has.
        """
        state, kdf, owner = self._state, self._vital.record.stretch, _owner_password(master_key)
        assert kdf and not state.next_seal
        pin_key = kdf.key(pin_hash)
        with self._own_lock() as lock:
            sealed = _seal(pin_key, lock.read_share(owner)).close(master_key, b"")
            self._note(state._replace(next_seal=sealed, next_length=record.pin_length))
            lock.change_password(owner, _password(pin_key))
        return record._replace(sealed_secret=sealed, stretch=kdf, guard_state=state.encode())

    def claim(self) -> bytes:
        if not self._in_force:
            return self._vital.record.guard_state
        with connect(self._tcti) as bus:
            self._require_own_chip(bus)
        return State(self._state.name).encode()

    def release(self) -> None:
        if not self._in_force:
            with connect(self._tcti) as bus:
                self._release(bus)

    def erase(self) -> None:
        """Clear a chip that the key does not depend on, whatever it holds."""
        if self._in_force:
            self._vital.require_empty()
        with connect(self._tcti) as bus:
            chip.clear(bus)

    def _require_blank(self, bus: Bus) -> None:
        self._release(bus)
        chip.require_fit(bus)
        if not chip.is_blank(bus):
            raise TpmInUse(_IN_USE)

    def _release(self, bus: Bus) -> None:
        """Clear the chip that the record claims."""
        if self._vital.record.guard_state:
            self._vital.settle()  # or a record that needs the chip might yet win
            if self._claims(bus):
                chip.clear(bus)
            self._vital.save(self._vital.record._replace(guard_state=b""))

    def _claims(self, bus: Bus) -> bool:
        return bool(self._vital.record.guard_state) and chip.holds(bus, self._state.name)

    @contextlib.contextmanager
    def _own_lock(self) -> Iterator[Lock]:
        with connect(self._tcti) as bus:
            yield self._ready_lock(bus)

    def _require_own_chip(self, bus: Bus) -> None:
        if not self._awaits_new_pin(bus):
            self._ready_lock(bus)

    def _ready_lock(self, bus: Bus) -> Lock:
        lock = self._lock_on(bus)
        chip.drop_leftovers(bus)
        return lock

    def _lock_on(self, bus: Bus) -> Lock:
        if not self._claims(bus):
            raise TpmError(
                "The TPM is not this key's, or has been cleared (nothing was changed); fit the "
                f"key's own, or {START_ANEW}"
            )
        return Lock(bus, self._state.public_key)

    @property
    def _state(self) -> State:
        return State(*cbor2.loads(self._vital.record.guard_state))

    def _note(self, state: State) -> None:
        self._vital.save(self._vital.record._replace(guard_state=state.encode()))


def _password(pin_key: bytes) -> bytes:
    return derive(pin_key, "tpm/password")


def _seal(pin_key: bytes, share: bytes) -> Seal:
    return Seal(derive(pin_key + share, "tpm/seal"))


def _owner_password(master_key: bytes) -> bytes:
    return derive(master_key, "tpm/owner")
