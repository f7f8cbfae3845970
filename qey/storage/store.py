"""The store as the commands see it. Whatever a method changes is on the card when it returns."""

import contextlib
import hmac
import os
from pathlib import Path
from typing import Any, Self

from qey.crypto.symmetric import Stretch, derive
from qey.storage import database, medium
from qey.storage.database import Database
from qey.storage.errors import Locked, StoreError
from qey.storage.snapshot import Contents
from qey.storage.vault import Vault
from qey.storage.vital import PIN_RETRIES, Keying, Record, VitalFiles, new_epoch

SEALED_MIN_PIN_LENGTH = 12
COUNTER_BLOCK = 4096
COUNTER_MAX = 0xFFFF_FFFF
# A restored key must count higher than the lost one did after the backup: 8,192 power-ups' worth.
RESTORE_LEAP = 8192 * COUNTER_BLOCK


class Store:
    def __init__(
        self, directory: Path, protect: str | None = None, device_key: bytes | None = None
    ) -> None:
        """Open the store, or make one where there is none. ``protect=None`` keeps its mode."""
        self._directory = directory
        self._secret: bytes | None = None
        self._vault: Vault | None = None
        with contextlib.ExitStack() as opened, medium.reporting(directory):
            opened.enter_context(medium.claim(directory))
            self._vital = VitalFiles(directory, device_key)
            if self._vital.newest is None:
                self._vital.write(Keying.new(device_key), Record.new(protect or "file"))
            self._database = Database(directory, self.record.epoch, may_create=self.record.empty)
            opened.callback(self._database.close)
            self._adopt(protect or self.record.protect, device_key)
            self._opened = opened.pop_all()
        self._tidy()
        self._use(self.record.secret)
        self._counter = self._reserved = self.record.counter_ceiling

    def _adopt(self, protect: str, device_key: bytes | None) -> None:
        """Take on another protection. Flash keeps old blocks, so only an empty store may."""
        same_keying = (device_key is None) == (self._keying.device_key is None)
        if protect == self.record.protect and same_keying:
            return
        if not self.record.empty:
            has = f'protect = "{self.record.protect}"' if same_keying else "no device key"
            raise StoreError(
                f"The store in {self._directory} is in use with {has}, and the card keeps old "
                "blocks, so its protection can change only after a reset (nothing was changed)."
            )
        self._switch(self.record._replace(epoch=new_epoch(), protect=protect), device_key)

    def _tidy(self) -> None:
        """Finish what a power cut or damage left undone. A card that refuses can still be read."""
        with contextlib.suppress(StoreError):
            self._settle()
            self._database.sweep()

    def _settle(self) -> None:
        """A write that failed may have reached one file, and would win at the next start."""
        if self._vital.behind:
            self.update()

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # The vital record

    @property
    def record(self) -> Record:
        assert self._vital.newest is not None
        return self._vital.newest.record

    @property
    def _keying(self) -> Keying:
        assert self._vital.newest is not None
        return self._vital.newest.keying

    def update(self, **changes: Any) -> None:
        self._vital.write(self._keying, self.record._replace(**changes))

    @property
    def sealed_under_pin(self) -> bool:
        return self.record.protect == "pin"

    @property
    def always_uv(self) -> bool:
        return self.record.always_uv or self.sealed_under_pin

    @property
    def min_pin_length(self) -> int:
        return max(self.record.min_pin_length, SEALED_MIN_PIN_LENGTH * self.sealed_under_pin)

    def reset(self) -> None:
        """Return to the empty state, in one write. The mode stays.

        The counter goes on too, unless it is half used up: no credential is left to mind.
        """
        ceiling = self.record.counter_ceiling
        record = Record.new(self.record.protect, ceiling if ceiling < COUNTER_MAX // 2 else 0)
        self._switch(record, self._keying.device_key)
        self._tidy()
        if not self._database.is_sound():
            with medium.reporting(self._directory):
                self._database.recreate()

    def _switch(self, record: Record, device_key: bytes | None) -> None:
        try:
            self._vital.write(Keying.new(device_key), record)
        finally:
            # One file is enough for the switch to have happened, even if the other failed.
            if self._database.epoch != self.record.epoch:
                self._database.enter(self.record.epoch)
                self._use(self.record.secret)
                self._counter = self._reserved = self.record.counter_ceiling

    # The credential secret

    def _use(self, secret: bytes | None) -> None:
        self._secret = secret
        self._vault = Vault(secret, self._database) if secret else None

    @property
    def unlocked(self) -> bool:
        return self._vault is not None

    def vault(self) -> Vault | None:
        """The vault, or None if the key is empty. Raises Locked."""
        if self._vault is None and self.sealed_under_pin:
            raise Locked
        return self._vault

    def ensure_vault(self) -> Vault:
        """The vault, to write to; its secret is made at first need. Raises Locked."""
        self._settle()
        if self.vault() is None:
            secret = self.record.secret or os.urandom(32)
            self.update(secret=secret)
            self._use(secret)
        assert self._vault is not None
        return self._vault

    # The PIN

    def set_pin(self, pin_hash: bytes, length: int) -> None:
        """Set or replace the PIN, in one write. To replace it, ``try_pin`` must have passed."""
        secret = self._secret or self.record.secret
        if secret is None and self.record.has_pin:
            raise Locked
        secret = secret or os.urandom(32)
        guard: dict[str, Any]
        if self.sealed_under_pin:
            stretch = Stretch.new()
            guard = {"stretch": stretch, "sealed_secret": stretch.seal(pin_hash).close(secret, b"")}
        else:
            guard = {"secret": secret, "pin_verifier": _verifier(secret, pin_hash)}
        self.update(
            **guard,
            pin_length=length,
            pin_retries=PIN_RETRIES,
            force_pin_change=False,
            token_nonce=os.urandom(16),
        )
        self._use(secret)

    def charge_pin_attempt(self) -> None:
        self.update(pin_retries=self.record.pin_retries - 1)

    def try_pin(self, pin_hash: bytes) -> bool:
        """Compare a charged attempt. The right PIN restores the retries and unlocks the vault."""
        secret = _secret_behind(self.record, pin_hash)
        if secret is None:
            return False
        self.update(pin_retries=PIN_RETRIES)
        if self._vault is None:
            self._use(secret)
        return True

    # The signature counter

    @property
    def count(self) -> int:
        """No lower than any value given out, and lower than the next."""
        return self._counter

    def next_count(self) -> int:
        """A value above all before it. The random step hides how often other sites are used."""
        count = self._counter + 1 + os.urandom(1)[0] % 8
        if count > COUNTER_MAX:
            raise StoreError("The signature counter is used up.")
        if count > self._reserved:
            self.update(counter_ceiling=min(self._counter + COUNTER_BLOCK, COUNTER_MAX))
            self._reserved = self.record.counter_ceiling  # only now do both files hold it
        self._counter = count
        return count

    # Passkeys and the large-blob array

    def passkey_count(self) -> int:
        return self._database.count()

    def passkey_room(self) -> int:
        room = max(database.CAPACITY - self._database.count(), 0)
        return room if medium.has_room(self._directory) else 0

    def large_blob(self) -> bytes | None:
        return self._keying.open_large_blob(self._database.large_blob())

    def set_large_blob(self, array: bytes) -> None:
        self._settle()
        self._database.set_large_blob(self._keying.seal_large_blob(array))

    # Restoring a backup

    def restore(self, contents: Contents, age: int) -> None:
        """Fill an empty store. The rows do not count until the last write names their epoch.

        The counter also leaps by the backup's ``age`` in seconds, so that a later restore of the
        same backup starts above what an earlier one has counted since.
        """
        if not self.record.empty:
            raise StoreError(
                f"The store in {self._directory} is in use; reset the key or move the directory "
                "aside first (nothing was changed)."
            )
        ceiling = max(contents.record.counter_ceiling, self.record.counter_ceiling)
        ceiling += RESTORE_LEAP + age
        if ceiling > COUNTER_MAX - RESTORE_LEAP:
            raise StoreError("The backup's signature counter is too high to be moved ahead.")
        record = contents.record._replace(counter_ceiling=ceiling, pin_retries=PIN_RETRIES)
        self._database.enter(record.epoch)
        self._database.put_all(contents.rows)
        if contents.large_blob is not None:
            self.set_large_blob(contents.large_blob)
        self._vital.write(self._keying, record)
        self._use(record.secret)
        self._counter = self._reserved = ceiling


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


def _verifier(secret: bytes, pin_hash: bytes) -> bytes:
    return derive(secret + pin_hash, "PIN verifier")


def _secret_behind(record: Record, pin_hash: bytes) -> bytes | None:
    """The credential secret, if the PIN is right. For a sealed one, unsealing is the check."""
    if record.stretch and record.sealed_secret:
        return record.stretch.seal(pin_hash).open(record.sealed_secret, b"")
    assert record.secret is not None and record.pin_verifier is not None
    right = hmac.compare_digest(_verifier(record.secret, pin_hash), record.pin_verifier)
    return record.secret if right else None
