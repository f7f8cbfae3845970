"""Restores backups to a running key."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.backup import opened, saving, wording
from qey.host.backup.finding import Finder
from qey.host.backup.opened import Opened
from qey.host.client import entries, refusals, status
from qey.host.client.failures import Failure, Remark, Remedy
from qey.host.client.person import Person
from qey.host.client.pin import ERR
from qey.host.client.session import Session
from qey.host.folders.shelf import File, Listed, Shelf
from qey.host.folders.standing import Standing, lacks
from qey.shared import envelope
from qey.shared.changes import Cautions, Change, Keeps
from qey.shared.kinds import Tally
from qey.shared.modes import MODES, Mode
from qey.shared.recovery_code import RecoveryCode
from qey.shared.summary import Summary
from qey.shared.vendor import messages, table
from qey.shared.vendor.status import Status
from qey.shared.wire import Refused
from qey.shared.words import dated, visible
from qey.storage.backups import reprotect
from qey.storage.backups.snapshot import Guarded
from qey.storage.contents import counter
from qey.storage.history import policy

SpareName = Callable[[Summary | None], str]

ALTERED: refusals.Meanings = {
    ERR.INTEGRITY_FAILURE: "The backup has been altered or cut short; nothing was changed."
}
UNJOINED: refusals.Meanings = {
    **ALTERED,
    Refused.UNPROVEN: "The backups here for that code are not all known to be of one key; name "
    "the file of one, or enter the code on the computer.",
}
_REFUSALS = {**UNJOINED, ERR.NOT_ALLOWED: "Another program has begun to use the key meanwhile."}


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
    cautions: Cautions
    partial: bool
    kept_pin: bool = False
    summary: Summary | None = None
    ahead: Sequence[Remark] = ()  # other backups here have what was not restored
    lost: Sequence[Change] = ()  # what a twin's backup has deleted or weakened

    def remarks(self) -> list[str | Remark]:
        said: list[str | Remark] = [*wording.of_changes(self.lost)]
        if self.partial:
            said.append("Warning: that backup is of a damaged card, and lacks what was unreadable.")
        if self.cautions.keys_aside:
            said.append(wording.of_keys_aside(self.cautions.keys_aside))
        if self.cautions.others_may_count:
            now = dated(self.now)
            said.append(
                f"Its signature counter starts from this computer's clock, which says {now}."
            )
        if self.cautions.has_hotp:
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
        return [*said, *self.ahead]


class Restore:
    """Restores the named files, or else all that this computer has for one key.

    All is checked, and every question asked, before anything is changed.
    """

    def __init__(
        self, named: Sequence[File], choices: Choices, person: Person, shelf: Shelf | None = None
    ) -> None:
        self._named = named
        self._choices = choices
        self._person = person
        self._finder = Finder(person, shelf)
        self._code: RecoveryCode | None = None  # so that a replug does not cost it
        self._lost: Sequence[Change] = ()
        self._has_warned_of_clock = False

    def require_fit_for_a_key(self) -> None:
        if not self._named:
            self._finder.require_any()
        for file in self._named:
            if not file.needs_code:
                raise Failure(
                    f"{file.path} is a passphrase backup, and a key accepts over USB only what was "
                    "made for its recovery code.",
                    Remedy.RESTORE_TO_CARD,
                )

    def to_key(self, session: Session, *, spare_name: SpareName | None = None) -> Restored:
        """Fill an empty key. It checks all this again; it is checked here to say why.

        Raises NeedsReplug before it has asked for a PIN.
        """
        self.require_fit_for_a_key()
        state, now = session.working_qey(), int(time.time())
        if not state.empty:
            raise Failure(*status.in_use(state))
        mode = MODES[self._choices.protect] if self._choices.protect else None
        if mode:
            status.min_pin_length(session.call(table.GET_MODES, messages.Nothing()), mode)
        reply, asks_once = None, False
        with refusals.meaning(_REFUSALS):
            if state.has_screen:
                files = self._named or self._finder.unopened()
                data = [each.data for each in files]
                if summary := files[0].summary:  # its counter is known only once the key opens it
                    self._check_clock(0, summary.created)
                request = self._filling(data, summary, mode, spare_name)
                enter = "Enter the recovery code on the key, and finish the restore there."
                reply = session.on_the_screen(table.RESTORE_ON_KEY, request, enter)
            if reply is None:
                reply, asks_once = self._from_the_computer(session, state, spare_name)
            elif reply.clock_looks_wrong:
                self._warn_of_clock(now)
        session.follow_new_identity()
        if reply.summary.partial:
            saving.shelve(self._named, self._person)
        # This backup earns the right to refresh. A spare's job makes its own.
        if not spare_name:
            saving.after_new_secret(session, "this computer has no backup of the restored key yet")
        summary, state = reply.summary, session.qey_status()
        renewed, ahead = state.has_unsaved_secret, wording.of_twins_ahead(Standing(state))
        done = Restored(summary.held, now, renewed, asks_once, reply.cautions, summary.partial)
        return done._replace(summary=summary, ahead=ahead, lost=self._lost or reply.lost.named)

    def _filling(
        self,
        files: list[bytes],
        of: Summary | None,
        mode: Mode | None,
        spare_name: SpareName | None,
    ) -> messages.Filling:
        name, keeps = (spare_name(of), Keeps.NOTHING) if spare_name else (None, self._keeps())
        return messages.Filling(files, int(time.time()), mode, name, keeps)

    def _keeps(self, rescued: Summary | None = None) -> Keeps:
        """Decide what to keep. An owner who names a file, and has a later one, wants it all back.

        Otherwise the file stands for the key as it was last, and a twin's deletions still count.
        """
        if not self._named:
            return Keeps.NOTHING
        shelf, first = self._finder.shelf, self._named[0]
        if rescued:
            family = (each.summary for each in shelf.of_twins(rescued.twins))
            has_later = any(each and each.created > rescued.created for each in family)
        elif first.summary:
            named = [Listed(each.path, None, each.summary, each.id) for each in self._named]
            family_files = [*shelf.of_twins(first.summary.twins), *named]
            has_later = any(
                all(lacks(it, each, family_files) for it in named) for each in family_files
            )
        else:
            others = (each for each in shelf.files if each.path.name != first.path.name)
            has_later = any(each.code_name == envelope.code_name(first.data) for each in others)
        return Keeps.ALL if has_later else Keeps.KEYS

    def _from_the_computer(
        self, session: Session, state: Status, spare_name: SpareName | None
    ) -> tuple[messages.Restored, bool]:
        """Restore with the recovery code and the new PIN typed here."""
        if self._named:
            session.require_no_replug(envelope.code_name(self._named[0].data))
        else:
            self._code = self._code or self._finder.ask_code()
            session.require_no_replug(self._code.recipient().name)
        found = self._open()
        backup, former = found.backup, found.backup.guarded
        mode, min_length = self._mode(session, state, former.mode)
        self._require_no_weakening(former, mode, state.has_device_key)
        pin = self._new_pin(former, mode, min_length)
        filling = self._filling([found.as_one_file()], backup.summary, mode, spare_name)
        request = messages.Restore(filling, self._choices.consent, found.code, pin)
        always_uv = policy.value_of(backup.history.items, policy.ALWAYS_UV)
        return session.call(table.RESTORE, request), mode.seals_all and not always_uv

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
        chosen = choices.protect or offer.chosen
        if old in offer.min_pin_lengths and self._person.can_answer_again and not chosen:
            self._person.tell(f"This key gets the backup's protection, which is {old.name}.")
            mode = old
        return mode, status.min_pin_length(offer, mode)

    def _open(self) -> Opened:
        if self._named:
            found = opened.with_code(self._named, self._person)
        else:
            found = self._finder.open_all(self._code or self._finder.ask_code())
            for path in found.paths:
                self._person.tell(f"Using {path}")
        self._check_clock(found.backup.history.counter_ceiling, found.backup.summary.created)
        if losses := found.backup.losses():
            name = visible(found.backup.summary.key_name)
            self._person.tell(f"The restore includes an update of '{name}' from a twin's backup.")
            found = found._replace(
                backup=found.backup.keeping(wording.ask_what_to_keep(self._person, losses))
            )
            self._lost = found.backup.losses()
        return found

    def _check_clock(self, ceiling: int, created: int) -> None:
        if counter.clock_looks_wrong(ceiling, created, now := int(time.time())):
            self._warn_of_clock(now)

    def _warn_of_clock(self, now: int) -> None:
        if self._has_warned_of_clock:
            return
        self._has_warned_of_clock = True
        self._person.tell(
            f"Warning: this computer's clock ({dated(now)}) does not agree with the backup. "
            "The signature counter is set by it, so now or after a later restore a site may see "
            "the counter go back, and refuse the key; set the clock before you restore."
        )

    def _require_no_weakening(self, former: Guarded, mode: Mode, has_device_key: bool) -> None:
        weakening = reprotect.Weakening.of(former, mode, has_device_key)
        if weakening.mode:
            old, new = former.mode.name, mode.name
            weaker = f'The backup is of a key with protect = "{old}", and "{new}" is weaker.'
            if not self._choices.allow_weaker:
                raise Failure(weaker, Remedy.ALLOW_WEAKER_RESTORE, (old, new))
            if not self._choices.protect:  # the flag may have been meant for the PIN
                self._person.tell(f"Warning: {weaker}")
        if weakening.device_key and not self._choices.without_device_key:
            raise Failure(
                "The backup is of a store with a device key, and this one has none.",
                Remedy.ALLOW_NO_DEVICE_KEY,
            )

    def _new_pin(self, former: Guarded, mode: Mode, floor: int | None) -> str | None:
        if self._choices.no_pin:
            if reprotect.needs_pin(former, mode):
                raise QeyError('Only a key that had no PIN, with protect = "file", can do without.')
            return None
        if former.pin_length and mode.outranks(former.mode):
            self._person.tell("Warning: the old card may give its PIN away, so choose another.")
        length, weaker = reprotect.min_pin_length(former, mode, floor), self._choices.allow_weaker
        return entries.new_pin(self._person, length, mode=mode, allow_weaker=weaker)
