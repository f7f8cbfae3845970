"""Prepares a backup's contents for another protection, before the card changes."""

from typing import NamedTuple

from qey.errors import QeyError
from qey.shared.limits import hash_pin, pin_flaw
from qey.shared.modes import Mode
from qey.shared.wire import Refused
from qey.storage.backups.snapshot import Contents, Guarded
from qey.storage.contents.vault import Ciphers
from qey.storage.secrets import pin
from qey.storage.secrets.pin import Unsealed
from qey.storage.secrets.ring import Ring, Secret


class Weakening(NamedTuple):
    """Names the two ways in which a key can be weaker than the one that made a backup.

    Each takes a consent of its own. A spare stores them, so that its owner is asked only once.
    """

    mode: str = ""  # such as "pin to file"
    device_key: str = ""

    @classmethod
    def of(cls, former: Guarded, mode: Mode, has_device_key: bool) -> "Weakening":
        """Compare a backup with the key that is to hold it."""
        old = former.mode
        return cls(
            f"{old.name} to {mode.name}" if old.outranks(mode) else "",
            "no device key" if former.has_device_key and not has_device_key else "",
        )

    def added_to(self, stored: str) -> str:
        return ",".join(sorted({*stored.split(","), *self} - {""}))

    def beyond(self, stored: str) -> "Weakening":
        """Leave out what the owner has allowed before."""
        return Weakening(*("" if each in stored.split(",") else each for each in self))

    def objection(self, *, allow_weaker: bool, without_device_key: bool) -> Refused | None:
        """Name the first weakening that the owner has not allowed."""
        if self.mode and not allow_weaker:
            return Refused.WEAKER
        if self.device_key and not without_device_key:
            return Refused.NO_DEVICE_KEY
        return None


def is_stronger(former: Guarded, mode: Mode, *, has_device_key: bool) -> bool:
    return mode.outranks(former.mode) or (has_device_key and not former.has_device_key)


def min_pin_length(former: Guarded, mode: Mode, floor: int | None) -> int:
    return max(former.min_pin_length, mode.pin_floor(floor))


def needs_pin(former: Guarded, mode: Mode) -> bool:
    """Tell whether the restored key must get a PIN.

    Only a key that had no PIN, and is not to seal everything, may go without.
    """
    return mode.seals_all or former.pin_length > 0


def check_new_pin(former: Guarded, mode: Mode, floor: int | None, new_pin: str | None) -> None:
    has_pin = new_pin is not None or needs_pin(former, mode)
    if has_pin and (flaw := pin_flaw(new_pin or "", min_pin_length(former, mode, floor))):
        raise QeyError(f"The new PIN must have {flaw}.")


def renewed(ring: Ring, mode: Mode, *, with_pin: bool) -> Ring:
    """Add fresh secrets to the ring, so that the weaker card signs for nothing made from now on."""
    if with_pin:
        return pin.new_secrets(ring, mode)
    return ring.plus(Secret.new(needs_pin=False)).in_mode(mode)


def unsealed(contents: Contents, old_pin: str) -> Contents | None:
    """Open the ring of a passphrase backup that no TPM guards, or return None for a wrong PIN."""
    record = contents.record
    assert record.stretch and record.sealed_secret
    master_key = record.stretch.seal(hash_pin(old_pin)).open(record.sealed_secret, b"")
    if master_key is None:
        return None
    return contents._replace(record=pin.unguarded(record, Unsealed.open(record, master_key).ring))


def open_part(contents: Contents) -> Contents:
    """Reduce the contents to the secrets and rows that need no PIN."""
    ring = Ring(each for each in contents.record.ring if each.value)
    rows = list(filter(Ciphers(ring).unseal, contents.rows))
    return contents._replace(record=pin.unguarded(contents.record, ring), rows=rows)
