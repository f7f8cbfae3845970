"""Restoring a backup, to a running key or to a store's directory."""

import hashlib
import time
from pathlib import Path
from typing import NamedTuple

from fido2.ctap2 import Ctap2

from qey.config import Settings
from qey.errors import QeyError
from qey.host.backup import opened
from qey.host.client import management, status, vendor
from qey.host.client.person import Person
from qey.host.client.session import ERR, when_waiting
from qey.host.ownership import as_owner_of
from qey.shared import envelope
from qey.shared.envelope import Order
from qey.shared.kinds import Tally
from qey.shared.limits import normalized
from qey.shared.modes import MODES, Mode
from qey.shared.wire import Member, Response, Subcommand
from qey.storage import counter, reprotect
from qey.storage.archive import Backup
from qey.storage.protection import read_device_key
from qey.storage.snapshot import Contents, tally
from qey.storage.store import Store
from qey.storage.tpm import open_guard
from qey.storage.vital import BY_PASSPHRASE, VitalFiles

_IN_USE = "The key is in use; erase it with 'qey reset' first (nothing was changed)."
_REFUSALS: dict[int, str] = {
    ERR.NOT_ALLOWED: _IN_USE,
    ERR.NO_CREDENTIALS: "That is not the code of this key's recovery file; nothing was changed.",
    ERR.INTEGRITY_FAILURE: "The backup has been altered or cut short; nothing was changed.",
}


class Choices(NamedTuple):
    """Each is a flag of ``qey restore``."""

    protect: str | None = None
    new_pin: bool = False
    no_pin: bool = False
    allow_weaker: bool = False
    without_device_key: bool = False


class Restored(NamedTuple):
    held: Tally
    now: int  # which the signature counter starts from
    renewed: bool  # the key has a fresh secret
    one_pin_per_plug_in: bool
    kept_pin: bool = False


class Restore:
    """Of one file. All is checked, and every question asked, before anything is changed."""

    def __init__(self, file: Path, choices: Choices, person: Person) -> None:
        self._file = file
        self._data = opened.read(file)
        self._choices = choices
        self._person = person

    def require_fit_for_a_key(self) -> None:
        if not opened.needs_code(self._data):
            raise QeyError(
                f"{self._file} is a passphrase backup, and a key accepts over USB only what was "
                "made for its recovery code; restore it to the card's directory with --state."
            )

    def to_key(self, ctap: Ctap2) -> Restored:
        """The key checks all this again. It is checked here to say why, and before the touch."""
        self.require_fit_for_a_key()
        data, tell, now = self._data, self._person.tell, int(time.time())
        state = status.of_qey(ctap).require_in_order()
        assert state.mode is not None
        if not (state.has_recovery or state.has_screen):
            raise QeyError(status.NO_RECOVERY_FILE)
        if not state.empty:
            raise QeyError(_IN_USE)
        if self._choices.protect not in (None, protect := state.mode.name):
            raise QeyError(f'The key has protect = "{protect}", which only its card can change.')

        file = {Member.size: len(data), Member.codeName: envelope.code_name(data), Member.time: now}
        with vendor.refusals(_REFUSALS):
            on_key = state.has_screen and vendor.on_the_key(
                ctap, Subcommand.restoreOnKey, file, tell, "Enter the recovery code on the key."
            )
            contents = None if on_key else self._order(ctap, state, protect)
            with self._person.transfer("Sent", len(data)) as progress:
                reply = vendor.upload(ctap, data, progress, tell)
        if on_key and reply[Response.clockLooksWrong]:
            self._warn_of_clock(now)
        return Restored(
            contents.tally() if contents else vendor.held(reply),
            now,
            renewed=status.of_qey(ctap).has_unsaved_secret,
            one_pin_per_plug_in=bool(contents and _asks_once(contents, protect)),
        )

    def _order(self, ctap: Ctap2, state: status.Status, protect: str) -> Contents:
        """With the code and the new PIN typed here."""
        if not state.has_recovery:
            raise QeyError(status.NO_RECOVERY_FILE)
        (contents, _), code = self._unlock()
        assert code is not None
        self._require_no_weakening(contents, protect, state.has_device_key)
        order = Order(
            code.secret,
            size=len(self._data),
            digest=hashlib.sha256(self._data).digest(),
            new_pin=self._new_pin(contents, protect, state.min_new_pin_length),
            allow_weaker=self._choices.allow_weaker or self._choices.without_device_key,
            now=int(time.time()),
        )
        public_key = vendor.call(ctap, Subcommand.restoreBegin)[Response.publicKey]
        waiting = when_waiting(self._person.tell, "Hold the key's button for 5 s.")
        vendor.call(ctap, Subcommand.restoreOrder, {Member.order: order.seal(public_key)}, waiting)
        return contents

    def to_directory(self, settings: Settings, tpm: str | None) -> Restored:
        state, device_key = settings.state, read_device_key(settings.device_key)
        (contents, created), code = self._unlock()
        vital = VitalFiles(state, device_key)
        vital.require_empty()
        old, here = contents.record.mode, vital.record.protect if vital.newest else None

        new_pin, floor = None, settings.min_pin_length
        if code or (self._choices.new_pin and not old.seals_all):
            protect = settings.protect or here or old.name
            self._require_no_weakening(contents, protect, device_key is not None)
            new_pin = self._new_pin(contents, protect, floor)
            if new_pin and contents.record.ring.locked:
                contents = self._past_the_old_pin(contents, new_pin)
        else:
            protect = old.name
            self._require_same_mode(old, settings.protect, here)
            self._require_no_weakening(contents, protect, device_key is not None)
        now, opener = int(time.time()), code.card_part().name if code else BY_PASSPHRASE
        if MODES[protect].uses_tpm:
            open_guard(vital, tpm)  # the store's owner may be unable to read the library
        with (
            as_owner_of(state),
            Store.open(state, protect, device_key, tpm=tpm, pin_floor=floor) as store,
        ):
            store.backups.restore(Backup(contents, created), now, opener, new_pin)
            renewed = len(store.credentials.vault().ring) > len(contents.record.ring)
        kept_pin = not (code or self._choices.new_pin)
        return Restored(contents.tally(), now, renewed, _asks_once(contents, protect), kept_pin)

    def _past_the_old_pin(self, contents: Contents, new_pin: str) -> Contents:
        """What is sealed opens only with the old PIN. The rest is worth having without it."""
        if whole := reprotect.unsealed(contents, new_pin):
            return whole
        if old_pin := self._person.ask_optional_secret("old PIN, or nothing if it is forgotten"):
            if whole := reprotect.unsealed(contents, normalized(old_pin)):
                return whole
            raise QeyError("That is not the PIN of this backup; nothing was changed.")
        part = reprotect.open_part(contents)
        sealed = tally(contents.record, [row.rp for row in set(contents.rows) - set(part.rows)])
        self._person.tell(
            f"Warning: without the old PIN, this leaves out {sealed}, and any disk or SSH key "
            "that needs the PIN. The backup still holds them, so keep it."
        )
        return part

    def _unlock(self) -> opened.Opened:
        unlocked, now = opened.unlock(self._data, self._file, self._person), int(time.time())
        contents, created = unlocked.backup
        if counter.clock_looks_wrong(contents.record.counter_ceiling, created, now):
            self._warn_of_clock(now)
        return unlocked

    def _warn_of_clock(self, now: int) -> None:
        self._person.tell(
            f"Warning: this computer's clock ({opened.date(now)}) does not agree with the backup. "
            "The signature counter is set by it, so now or after a later restore a site may see "
            "the counter go back, and refuse the key; set the clock before you restore."
        )

    def _require_same_mode(self, old: Mode, asked: str | None, here: str | None) -> None:
        """A passphrase backup keeps its PIN, and with it its mode."""
        new_pin, no_pin = self._choices.new_pin, self._choices.no_pin
        if old.seals_all and (new_pin or no_pin or asked not in (None, old.name)):
            raise QeyError(
                f'The backup has protect = "{old.name}", so it is sealed under its PIN and keeps '
                f'both; restore it with protect = "{old.name}", and then run: qey pin change'
            )
        if MODES[asked or here or old.name].strength > old.strength:
            raise QeyError(
                f'The backup has protect = "{old.name}", which is weaker than this store; add '
                f'--new-pin to seal it, or set protect = "{old.name}" to restore it as it is.'
            )
        if no_pin:
            raise QeyError(
                "A passphrase backup keeps its PIN, or its lack of one; leave out --no-pin."
            )

    def _require_no_weakening(self, contents: Contents, protect: str, has_device_key: bool) -> None:
        if reprotect.weakens_mode(contents, protect) and not self._choices.allow_weaker:
            old = contents.record.protect
            raise QeyError(
                f'The backup is of a key with protect = "{old}", and "{protect}" is weaker; set '
                f'protect = "{old}" for the new key, or add --allow-weaker.'
            )
        if contents.had_device_key and not (has_device_key or self._choices.without_device_key):
            raise QeyError(
                "The backup is of a store with a device key; give the new store one, "
                "or add --without-device-key to restore it with less protection."
            )

    def _new_pin(self, contents: Contents, protect: str, floor: int | None) -> str | None:
        if self._choices.no_pin:
            if reprotect.needs_pin(contents, protect):
                raise QeyError('--no-pin is only for a key that had no PIN, with protect = "file".')
            return None
        if contents.record.pin_length and MODES[protect].strength > contents.record.mode.strength:
            self._person.tell("Warning: the old card may give its PIN away, so choose another.")
        return management.new_pin(self._person, reprotect.min_pin_length(contents, protect, floor))


def _asks_once(contents: Contents, protect: str) -> bool:
    return MODES[protect].seals_all and not contents.record.always_uv
