"""Restoring a backup, to a running key or to a store's directory."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fido2.ctap2 import Ctap2

from qey.config import Settings
from qey.errors import QeyError
from qey.host.backup import opened
from qey.host.client import entries, status, vendor
from qey.host.client.person import Person
from qey.host.client.session import ERR
from qey.host.client.status import Modes
from qey.host.files.ownership import as_owner_of
from qey.shared import envelope
from qey.shared.kinds import Purpose, Tally
from qey.shared.limits import normalized
from qey.shared.modes import MODES, Mode
from qey.shared.recovery_code import RecoveryCode
from qey.shared.wire import Member, Response, SpareReport, Subcommand
from qey.storage.backups import archive, reprotect, twins
from qey.storage.backups.snapshot import Contents, tally
from qey.storage.contents import counter
from qey.storage.medium.vital import VitalFiles
from qey.storage.secrets.protection import read_device_key
from qey.storage.secrets.tpm import open_guard
from qey.storage.store import Store

ALTERED: dict[int, str] = {
    ERR.INTEGRITY_FAILURE: "The backup has been altered or cut short; nothing was changed."
}
_REFUSALS = ALTERED | {ERR.NOT_ALLOWED: "Another program has begun to use the key meanwhile."}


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
    report: SpareReport | None = None

    def remarks(self) -> list[str]:
        clock = opened.date(self.now)
        said = [f"Its signature counter starts from this computer's clock, which says {clock}."]
        if self.held.of(Purpose.OTP):
            said.append(
                "If an account counts its codes (HOTP) and does not go by the time, a site refuses "
                "those that it has had since the backup; ask for the next until it takes one."
            )
        if self.renewed:
            said.append(
                "It has a fresh secret for what you make from now on, so make a new backup."
            )
        if self.one_pin_per_plug_in:
            said.append("It asks for its PIN once after each plug-in; see 'qey config always-uv'.")
        if self.kept_pin:
            said.append("The PIN is the one that the key had when the backup was made.")
        return said


class Restore:
    """Of one file. All is checked, and every question asked, before anything is changed."""

    def __init__(
        self,
        file: Path,
        choices: Choices,
        person: Person,
        data: bytes = b"",
        passed_over: Sequence[Path] = (),
    ) -> None:
        """With ``data``, the file is only a name. ``passed_over`` are for one that nobody named."""
        self._passed_over = passed_over
        self._file = file
        self.data = data or opened.read(file)
        self._choices = choices
        self._person = person

    def require_fit_for_a_key(self) -> None:
        if not opened.needs_code(self.data):
            raise QeyError(
                f"{self._file} is a passphrase backup, and a key accepts over USB only what was "
                "made for its recovery code; restore it to the card's directory with --state."
            )

    def to_key(self, ctap: Ctap2, *, as_spare: bool = False) -> Restored:
        """The key checks all this again. It is checked here to say why, and before the touch.

        Raises NeedsReplug before it has asked for anything.
        """
        self.require_fit_for_a_key()
        data, tell, now = self.data, self._person.tell, int(time.time())
        state = status.of_qey(ctap).require_in_order()
        if not state.empty:
            raise QeyError(state.refusal_of_a_key_in_use())
        members: dict[Member, Any] = {Member.size: len(data), Member.asSpare: as_spare}
        if protect := self._choices.protect:
            Modes.of(ctap).min_pin_length(MODES[protect])
            members[Member.protect] = protect
        named = members | {Member.codeName: envelope.code_name(data), Member.time: now}
        contents, enter = None, "Enter the recovery code on the key."
        with vendor.refusals(_REFUSALS):
            if not state.has_screen or (
                vendor.on_the_key(ctap, Subcommand.restoreOnKey, named, tell, enter) is None
            ):
                contents = self._order(ctap, state, members)
            reply = vendor.upload(ctap, data, self._person, "Finish the restore on the key.")
            report = vendor.spare_report(ctap, reply) if as_spare else None
        if contents is None and reply[Response.clockLooksWrong]:
            self._warn_of_clock(now)
        state = status.of_qey(ctap)
        assert state.mode is not None
        return Restored(
            contents.tally() if contents else vendor.held(reply),
            now,
            renewed=state.has_unsaved_secret,
            one_pin_per_plug_in=bool(contents and _asks_once(contents, state.mode.name)),
            report=report,
        )

    def _order(self, ctap: Ctap2, state: status.Status, members: dict[Member, Any]) -> Contents:
        """With the code and the new PIN typed here."""
        vendor.require_no_replug(ctap, envelope.code_name(self.data))
        backup, code = self._unlock()
        assert code is not None
        contents, choices = backup.contents, self._choices
        mode, min_length = self._mode(ctap, state, contents.record.mode)
        self._require_no_weakening(contents, mode.name, state.has_device_key)
        order = members | {
            Member.code: code.secret,
            Member.protect: mode.name,
            Member.digest: hashlib.sha256(self.data).digest(),
            Member.newPin: self._new_pin(contents, mode.name, min_length),
            Member.allowWeaker: choices.allow_weaker,
            Member.withoutDeviceKey: choices.without_device_key,
            Member.time: int(time.time()),
        }
        vendor.with_long_touch(ctap, Subcommand.restoreOrder, {}, order, self._person)
        return contents

    def _mode(self, ctap: Ctap2, state: status.Status, old: Mode) -> tuple[Mode, int]:
        """The restored key's, and its shortest PIN.

        Where nobody has chosen one, an owner who is there to read it gets the old key's strength.
        """
        choices = self._choices
        mode = MODES[choices.protect] if choices.protect else state.mode
        assert mode is not None
        if mode == state.mode and not old.outranks(mode):
            return mode, state.min_new_pin_length
        offer = Modes.of(ctap)
        chosen = choices.protect or choices.allow_weaker or offer.chosen
        if old in offer.min_pin_lengths and self._person.can_answer_again and not chosen:
            self._person.tell(f"This key gets the backup's protection, which is {old.name}.")
            mode = old
        return mode, offer.min_pin_length(mode)

    def to_directory(self, settings: Settings, tpm: str | None) -> Restored:
        state, device_key = settings.state, read_device_key(settings.device_key)
        backup, code = self._unlock()
        contents = backup.contents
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
        now, card = int(time.time()), code.recipient() if code else None
        if MODES[protect].uses_tpm:
            open_guard(vital, tpm)  # the store's owner may be unable to read the library
        with (
            as_owner_of(state),
            Store.open(state, protect, device_key, tpm=tpm, pin_floor=floor) as store,
        ):
            store.backups.restore(backup._replace(contents=contents), now, card, new_pin)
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
        unlocked, now = opened.unlock(self.data, self._file, self._person), int(time.time())
        contents, created, _ = unlocked.backup
        if unlocked.code:
            self._require_no_fuller_twin(contents, unlocked.code)
        if counter.clock_looks_wrong(contents.record.counter_ceiling, created, now):
            self._warn_of_clock(now)
        return unlocked

    def _require_no_fuller_twin(self, contents: Contents, code: RecoveryCode) -> None:
        """The newest backup may be that of a spare which was behind."""
        for other in self._passed_over:
            try:
                theirs = archive.open_backup(opened.read(other), code, other).contents
            except (OSError, QeyError):
                continue
            if lacking := twins.lacking(contents, theirs):
                fact = (
                    f"{self._file} lacks {lacking} that a twin key's last backup holds. To have "
                    f"all, restore {other}, and then update that key as a spare, from the first."
                )
                if not self._person.can_answer_again:
                    raise QeyError(f"{fact} Name the file (nothing was changed).")
                self._person.confirm(f"{fact} Go on without?")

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
        weakening = reprotect.Weakening.of(contents, MODES[protect], has_device_key)
        if weakening.mode and not self._choices.allow_weaker:
            old = contents.record.protect
            raise QeyError(
                f'The backup is of a key with protect = "{old}", and "{protect}" is weaker; add '
                f"--protect {old}, or else --protect {protect} --allow-weaker."
            )
        if weakening.device_key and not self._choices.without_device_key:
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
        return entries.new_pin(self._person, reprotect.min_pin_length(contents, protect, floor))


def _asks_once(contents: Contents, protect: str) -> bool:
    return MODES[protect].seals_all and not contents.record.always_uv
