"""Guards the master key, which opens the ring, with the PIN: by the card alone, or with a TPM."""

import hmac
import os
from abc import ABC, abstractmethod
from collections.abc import Callable

from qey.crypto.symmetric import KdfParameters, derive
from qey.shared.limits import PIN_RETRIES
from qey.storage.medium.vital import BY_PASSPHRASE, VitalFiles, VitalRecord

Comparison = Callable[[], bytes | None]  # gives the master key if the PIN is right


class Guard(ABC):
    """Seals the master key under a PIN, and counts the guesses at it.

    A guard may write the vital record, before a step that a power cut must not leave unknown.
    """

    def __init__(self, vital: VitalFiles) -> None:
        self._vital = vital

    @abstractmethod
    def seal(self, record: VitalRecord, master_key: bytes, pin_hash: bytes) -> VitalRecord:
        """Put the key under this PIN, in a record that has no PIN and is to be saved next."""

    def finish(self, record: VitalRecord) -> None:
        """Save what ``seal`` gave. After an error, the PIN is the one from before."""
        self._vital.commit(record)

    def reseal(self, record: VitalRecord, master_key: bytes, pin_hash: bytes) -> None:
        """Seal and save as ``seal`` and ``finish`` do, when the present PIN is not known."""
        self.finish(self.seal(record, master_key, pin_hash))

    def is_present_pin(self, pin_hash: bytes) -> bool:
        """Tell, without spending a try, whether the card alone shows this to be the PIN."""
        return False

    @abstractmethod
    def unseal(self, pin_hash: bytes | None, paid: Callable[[], None]) -> bytes | None:
        """Spend a try, call ``paid``, and give the master key if the PIN is right."""

    def forget(self) -> None:
        """Keep nothing in memory that came from the PIN."""
        return

    @abstractmethod
    def tries_left(self) -> int: ...

    def doubt(self) -> None:
        """Keep no earlier answer of a part that is off the card."""
        return

    def start(self) -> str | None:
        """Finish what a cut or a reset left off the card, and name the part that is there."""
        return None

    def claim(self) -> bytes:
        """Return a ``guard_state`` that notes a chip as the key's, so that it is cleared later."""
        return self._vital.record.guard_state

    def release(self) -> None:
        """Clear what the record claims."""
        return


def with_new_pin(record: VitalRecord, length: int) -> VitalRecord:
    """Apply to the record what a new PIN changes in any mode."""
    if record.pin_length and (last := record.last_backup) and last.opened_by == BY_PASSPHRASE:
        record = record._replace(last_backup=last._replace(opened_by=b""))  # it has the old PIN
    return record._replace(
        pin_length=length,
        pin_retries=PIN_RETRIES,
        force_pin_change=False,
        token_nonce=os.urandom(16),
    )


class CardGuard(Guard):
    """Seals the master key under Argon2id of the PIN, and checks a PIN by unsealing it.

    Once it has been unsealed, a value in memory checks the PIN, so Argon2id runs once a plug-in.
    """

    def __init__(self, vital: VitalFiles) -> None:
        super().__init__(vital)
        self._opened: tuple[bytes, bytes, bytes] | None = None  # a seal, its key, and a verifier

    def seal(self, record: VitalRecord, master_key: bytes, pin_hash: bytes) -> VitalRecord:
        kdf = KdfParameters.new()
        sealed = kdf.seal(pin_hash).close(master_key, b"")
        self._opened = sealed, master_key, _verifier(master_key, pin_hash)
        return record._replace(sealed_secret=sealed, stretch=kdf, pin_verifier=None)

    def unseal(self, pin_hash: bytes | None, paid: Callable[[], None]) -> bytes | None:
        record = self._vital.record
        compare = self._prepare(record, pin_hash) if pin_hash else lambda: None
        self._vital.save(record._replace(pin_retries=record.pin_retries - 1))
        paid()
        master_key = compare()
        if master_key and pin_hash and record.sealed_secret:
            self._opened = record.sealed_secret, master_key, _verifier(master_key, pin_hash)
        return master_key

    def is_present_pin(self, pin_hash: bytes) -> bool:
        return self._prepare(self._vital.record, pin_hash)() is not None

    def forget(self) -> None:
        self._opened = None

    def tries_left(self) -> int:
        return self._vital.record.pin_retries

    def _prepare(self, record: VitalRecord, pin_hash: bytes) -> Comparison:
        """Do all that tells nothing of the PIN, and return the step that is to be paid for.

        If Argon2id runs out of memory, or the kernel kills the key for it, no try is lost.
        """
        sealed, secret = record.sealed_secret, record.ring[0].value
        if record.pin_verifier and secret:
            return _comparison(secret, record.pin_verifier, pin_hash)
        if self._opened and self._opened[0] == sealed:
            return _comparison(self._opened[1], self._opened[2], pin_hash)
        assert record.stretch and sealed
        seal = record.stretch.seal(pin_hash)
        return lambda: seal.open(sealed, b"")


def _comparison(master_key: bytes, verifier: bytes, pin_hash: bytes) -> Comparison:
    offered = _verifier(master_key, pin_hash)
    return lambda: master_key if hmac.compare_digest(offered, verifier) else None


def _verifier(master_key: bytes, pin_hash: bytes) -> bytes:
    return derive(master_key + pin_hash, "PIN verifier")
