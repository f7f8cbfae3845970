"""Restores a backup to a running key."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.backup import opened
from qey.host.client import entries, refusals, status
from qey.host.client.failures import Failure, Remark, Remedy
from qey.host.client.otp import key_may_have_hotp
from qey.host.client.person import Person
from qey.host.client.pin import ERR
from qey.host.client.session import Session
from qey.host.otp.backups import backup_may_have_hotp
from qey.shared import envelope
from qey.shared.kinds import Purpose, Tally
from qey.shared.modes import MODES, Mode
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import messages, table
from qey.shared.vendor.status import Status
from qey.shared.wire import SpareReport
from qey.storage.backups import archive, reprotect, twins
from qey.storage.backups.snapshot import Contents
from qey.storage.contents import counter

ALTERED: refusals.Meanings = {
    ERR.INTEGRITY_FAILURE: "The backup has been altered or cut short; nothing was changed."
}
_REFUSALS = {**ALTERED, ERR.NOT_ALLOWED: "Another program has begun to use the key meanwhile."}


class Choices(NamedTuple):
    """Holds what the owner has asked of a restore, beyond the usual."""

    protect: str | None = None
    new_pin: bool = False
    no_pin: bool = False
    allow_weaker: bool = False
    without_device_key: bool = False

    @property
    def consent(self) -> messages.Consent:
        return messages.Consent(self.allow_weaker, self.without_device_key)


class Restored(NamedTuple):
    held: Tally
    now: int  # which the signature counter starts from
    renewed: bool  # the key has a fresh secret
    one_pin_per_plug_in: bool
    has_counting_ids: bool  # which send the signature counter
    may_have_hotp: bool
    kept_pin: bool = False
    report: SpareReport | None = None

    def remarks(self) -> list[str | Remark]:
        said: list[str | Remark] = []
        if self.has_counting_ids:
            now = opened.date(self.now)
            said.append(
                f"Its signature counter starts from this computer's clock, which says {now}."
            )
        if self.may_have_hotp:
            said.append(
                "If an account counts its codes (HOTP) and does not go by the time, a site refuses "
                "those that it has had since the backup; ask for the next until it takes one."
            )
        if self.renewed:
            said.append(
                "It has a fresh secret for what you make from now on, so make a new backup."
            )
        if self.one_pin_per_plug_in:
            said.append(
                Remark("It asks for its PIN once after each plug-in.", Remedy.SEE_ALWAYS_UV)
            )
        if self.kept_pin:
            said.append("The PIN is the one that the key had when the backup was made.")
        return said


class Restore:
    """Restores one file. All is checked, and every question asked, before anything is changed."""

    def __init__(
        self,
        file: Path,
        choices: Choices,
        person: Person,
        data: bytes = b"",
        passed_over: Sequence[Path] = (),
    ) -> None:
        """Read the file, unless its ``data`` is given.

        ``passed_over`` are other keys' backups, which may hold more, if nobody named this file.
        """
        self._passed_over = passed_over
        self._file = file
        self.data = data or opened.read(file)
        self._choices = choices
        self._person = person

    def require_fit_for_a_key(self) -> None:
        if not opened.needs_code(self.data):
            raise Failure(
                f"{self._file} is a passphrase backup, and a key accepts over USB only what was "
                "made for its recovery code.",
                Remedy.RESTORE_TO_CARD,
            )

    def to_key(self, session: Session, *, as_spare: bool = False) -> Restored:
        """Fill an empty key. It checks all this again; it is checked here to say why.

        Raises NeedsReplug before it has asked for anything.
        """
        self.require_fit_for_a_key()
        state, now = session.working_qey(), int(time.time())
        if not state.empty:
            raise Failure(*status.in_use(state))
        mode = MODES[self._choices.protect] if self._choices.protect else None
        if mode:
            status.min_pin_length(session.call(table.GET_MODES, messages.Nothing()), mode)
        reply, contents = None, None
        with refusals.meaning(_REFUSALS):
            if state.has_screen:
                request = messages.RestoreOnKey(self.data, now, mode, as_spare)
                enter = "Enter the recovery code on the key, and finish the restore there."
                reply = session.on_the_screen(table.RESTORE_ON_KEY, request, enter)
            if reply is None:
                reply, contents = self._from_the_computer(session, state, as_spare)
            elif reply.clock_looks_wrong:
                self._warn_of_clock(now)
        state = session.qey_status()
        assert state.mode is not None
        may_have_hotp = reply.held.of(Purpose.OTP) > 0 and (
            backup_may_have_hotp(contents) if contents else key_may_have_hotp(session)
        )
        return Restored(
            reply.held,
            now,
            renewed=state.has_unsaved_secret,
            one_pin_per_plug_in=bool(contents and asks_once(contents, state.mode.name)),
            has_counting_ids=bool(contents and contents.record.has_counting_ids),
            may_have_hotp=may_have_hotp,
            report=reply.report,
        )

    def _from_the_computer(
        self, session: Session, state: Status, as_spare: bool
    ) -> tuple[messages.Restored, Contents]:
        """Restore with the recovery code and the new PIN typed here."""
        session.require_no_replug(envelope.code_name(self.data))
        backup, recovery_code = self._unlock()
        assert recovery_code is not None
        contents, consent = backup.contents, self._choices.consent
        mode, min_length = self._mode(session, state, contents.record.mode)
        self._require_no_weakening(contents, mode.name, state.has_device_key)
        pin, now = self._new_pin(contents, mode.name, min_length), int(time.time())
        request = messages.Restore(self.data, now, mode, as_spare, consent, recovery_code, pin)
        return session.call(table.RESTORE, request), contents

    def _mode(self, session: Session, state: Status, old: Mode) -> tuple[Mode, int]:
        """Choose the restored key's protection, and give its shortest PIN.

        Where nobody has chosen one, an owner who is there to read it gets the old key's strength.
        """
        choices = self._choices
        mode = MODES[choices.protect] if choices.protect else state.mode
        assert mode is not None
        if mode == state.mode and not old.outranks(mode):
            return mode, state.min_new_pin_length
        offer = session.call(table.GET_MODES, messages.Nothing())
        chosen = choices.protect or choices.allow_weaker or offer.chosen
        if old in offer.min_pin_lengths and self._person.can_answer_again and not chosen:
            self._person.tell(f"This key gets the backup's protection, which is {old.name}.")
            mode = old
        return mode, status.min_pin_length(offer, mode)

    def _unlock(self) -> opened.Opened:
        unlocked, now = opened.unlock(self.data, self._file, self._person), int(time.time())
        contents, created, _ = unlocked.backup
        if unlocked.code:
            self._require_no_fuller_twin(contents, unlocked.code)
        if counter.clock_looks_wrong(contents.record.counter_ceiling, created, now):
            self._warn_of_clock(now)
        return unlocked

    def _require_no_fuller_twin(self, contents: Contents, recovery_code: RecoveryCode) -> None:
        """Stop if a twin's backup holds more, since the newest may be a stale spare's."""
        for other in self._passed_over:
            try:
                theirs = archive.open_backup(opened.read(other), recovery_code, other).contents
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

    def _require_no_weakening(self, contents: Contents, protect: str, has_device_key: bool) -> None:
        weakening = reprotect.Weakening.of(contents, MODES[protect], has_device_key)
        if weakening.mode and not self._choices.allow_weaker:
            old = contents.record.protect
            weaker = f'The backup is of a key with protect = "{old}", and "{protect}" is weaker.'
            raise Failure(weaker, Remedy.ALLOW_WEAKER_RESTORE, (old, protect))
        if weakening.device_key and not self._choices.without_device_key:
            raise Failure(
                "The backup is of a store with a device key, and this one has none.",
                Remedy.ALLOW_NO_DEVICE_KEY,
            )

    def _new_pin(self, contents: Contents, protect: str, floor: int | None) -> str | None:
        if self._choices.no_pin:
            if reprotect.needs_pin(contents, protect):
                raise QeyError('Only a key that had no PIN, with protect = "file", can do without.')
            return None
        if contents.record.pin_length and MODES[protect].strength > contents.record.mode.strength:
            self._person.tell("Warning: the old card may give its PIN away, so choose another.")
        length, weaker = (
            reprotect.min_pin_length(contents, protect, floor),
            self._choices.allow_weaker,
        )
        return entries.new_pin(self._person, length, mode=MODES[protect], allow_weaker=weaker)


def asks_once(contents: Contents, protect: str) -> bool:
    return MODES[protect].seals_all and not contents.record.always_uv
