"""Gives the vault, as far as the key is unlocked, and counts what it can without it."""

from qey.shared.kinds import RECORDS, Purpose
from qey.storage.contents.ids import record_site
from qey.storage.contents.vault import Vault
from qey.storage.errors import Locked
from qey.storage.medium import database
from qey.storage.medium.files import Files
from qey.storage.secrets.pin import Pin
from qey.storage.secrets.ring import Ring, Secret


class Credentials:
    def __init__(self, files: Files, pin: Pin) -> None:
        self._files = files
        self._pin = pin
        self._vault: Vault | None = None
        pin.on_lock.append(self._forget)

    def vault(self) -> Vault:
        if self._vault is None or self._vault.ring is not self._pin.ring:
            record = self._files.vital.record
            self._vault = Vault(
                self._pin.ring,
                self._files.database,
                has_version_1_ids=record.has_version_1_ids,
                knows_deletions=record.knows_deletions,
            )
        return self._vault

    def vault_to_write(self) -> Vault:
        """Return the vault, ready for a write, or raise Locked.

        An empty key makes its first secret now.
        """
        self._files.prepare_to_write()
        record = self._files.vital.record
        if record.empty:
            if record.mode.seals_all:  # it has nothing to seal a secret under
                raise Locked
            ring = Ring([Secret.new(needs_pin=False)]).in_mode(record.mode)
            self._files.vital.save(record._replace(ring=ring))
        return self.vault()

    def persistent_token(self) -> bytes | None:
        if not self._pin.is_set or self._pin.locked:
            return None
        return self.vault().persistent_token(self._files.vital.record.token_nonce)

    def count(self) -> int:
        """Count the credentials that FIDO lists, which leaves out the records."""
        held = self._files.database
        return held.count() - sum(held.count_at(record_site(each)) for each in RECORDS)

    def count_of(self, purpose: Purpose) -> int:
        """Count the records of one purpose. An account's copies from a twin do not count."""
        return self._files.database.count_at(
            record_site(purpose), with_aside=purpose is not Purpose.OTP
        )

    def room(self) -> int:
        room = max(database.CAPACITY - self._files.database.count(), 0)
        return room if self._files.has_room() else 0

    def _forget(self) -> None:
        self._vault = None
