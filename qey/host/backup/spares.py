"""Makes a key the twin of another, from that one's backup, and keeps it in step."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from qey.host.backup import folder, opened
from qey.host.backup.restoring import ALTERED, Choices, Restore
from qey.host.client import refusals
from qey.host.client.failures import Failure, Remark, Remedy
from qey.host.client.otp import key_may_have_hotp
from qey.host.client.person import Person
from qey.host.client.pin import ERR
from qey.host.client.session import Session
from qey.shared import envelope
from qey.shared.kinds import Purpose, Tally
from qey.shared.vendor import table
from qey.shared.vendor.messages import Bytes, PairSpare, Updated, UpdateSpare
from qey.shared.wire import Refused, SpareReport
from qey.shared.words import visible
from qey.storage.backups import archive

_MAKE_IT_AGAIN = (
    "give the main key a new PIN, back it up, and make the spare again. First back the spare up, "
    "and keep that file, since it alone holds what was made on the spare."
)
_REFUSALS: refusals.Meanings = {
    **ALTERED,
    Refused.NO_TWIN: "This key has secrets of its own, and is no twin of the one that made the "
    "backup; nothing was changed. Only an empty key can become a spare.",
    Refused.OWN_BACKUP: "This is the key that made the backup; plug in the spare in its place, or "
    "name a backup of the other key.",
    Refused.OLDER: "The spare is newer than that backup, and never goes back; make a new backup of "
    "the main key, and use that.",
    Refused.WEAKER: Remark(
        "The spare's protection is weaker than the main key's.", Remedy.ALLOW_WEAKER_SPARE
    ),
    Refused.NO_DEVICE_KEY: Remark(
        "The main key has a device key, and the spare has none.", Remedy.ALLOW_NO_DEVICE_KEY
    ),
    Refused.OTHER_RECOVERY_CODE: Remark(
        "This key does not have that backup's recovery code, and takes none from a computer. If "
        "the two keys are twins, give the newer code to the one that lacks it, by its card or its "
        "screen, which loses nothing. Then make a new backup, and try again.",
        Remedy.GIVE_EXISTING_CODE,
    ),
    Refused.UNPROVEN: "The backup has no secret that this key's PIN has always sealed, so a copy "
    "of a card could have forged it; nothing was changed, and both keys go on working. If it is "
    f"your own main key's, {_MAKE_IT_AGAIN}",
    ERR.KEY_STORE_FULL: "The spare has no room for all that the backup holds, and took none.",
    ERR.INVALID_PARAMETER: "A later Qey made that backup; upgrade the spare.",
}


class Twinned(NamedTuple):
    held: Tally  # by the backup
    report: SpareReport
    may_have_hotp: bool
    first_time: bool

    def __str__(self) -> str:
        if self.first_time:
            return f"This key is a spare now, with {opened.with_secrets(self.held)}."
        return (
            f"The spare has taken the backup in: {self.report.added:,} added, "
            f"{self.report.changed:,} changed and {self.report.removed:,} deleted."
        )

    def remarks(self) -> list[str | Remark]:
        return _remarks(self)


class Spare:
    """Makes an empty key a spare, by a restore, or updates one. An update needs no code."""

    def __init__(self, file: Path, choices: Choices, person: Person, data: bytes = b"") -> None:
        self._restore = Restore(file, choices, person, data)
        self._restore.require_fit_for_a_key()
        self._file = file
        self._data = self._restore.data
        self._choices = choices
        self._person = person

    def bring_up_to_date(self, session: Session) -> Twinned:
        state = session.working_qey()
        if state.empty:
            restored = self._restore.to_key(session, as_spare=True)
            assert restored.report is not None
            done = Twinned(restored.held, restored.report, restored.may_have_hotp, first_time=True)
        elif self._choices.protect and state.mode and self._choices.protect != state.mode.name:
            raise Failure("Only an empty key gets its protection this way.", Remedy.PROTECT)
        else:
            with refusals.meaning(_REFUSALS):
                held, report = self._update(session, state.has_screen)
            may_have_hotp = held.of(Purpose.OTP) > 0 and key_may_have_hotp(session)
            done = Twinned(held, report, may_have_hotp, first_time=False)
        folder.note_spare(self._file, self._data, done.report.spare, first_time=done.first_time)
        return done

    def _update(self, session: Session, has_screen: bool) -> Updated:
        data, person = self._data, self._person
        is_paired = session.call(table.IS_PAIRED, Bytes(data[: envelope.HEAD_SIZE])).yes
        update = UpdateSpare(data, int(time.time()), self._choices.consent)
        if is_paired:
            return session.call(table.UPDATE_SPARE, update)
        person.tell(
            "This key is not paired with that backup, as after a stronger protection. The "
            "recovery code pairs them again."
        )
        enter = "Enter the recovery code on the key, and finish there."
        if has_screen and (done := session.on_the_screen(table.PAIR_SPARE_ON_KEY, update, enter)):
            return done
        recovery_code = opened.ask_code(data, person)
        archive.open_backup(data, recovery_code, self._file)
        return session.call(table.PAIR_SPARE, PairSpare(update, recovery_code))


def _remarks(done: Twinned) -> list[str | Remark]:
    said: list[str | Remark] = []
    report = done.report
    if not report.can_be_updated:
        said.append(
            "It cannot be updated, because the main key had no PIN that seals its passkeys. For "
            f"a spare that stays in step, {_MAKE_IT_AGAIN}"
        )
    if done.may_have_hotp:
        said.append(
            "If an account counts its codes (HOTP) and does not go by the time, a site refuses "
            "those that the other key has given since that backup; ask for the next."
        )
    if report.own:
        own = f"It keeps {report.own:,} that the backup lacks."
        said.append(Remark(own, Remedy.UPDATE_MAIN_KEY))
    if report.conflicts:
        said.append(
            "Both keys have made their own for these accounts, and the spare keeps its own; to "
            "have the main key's, delete the spare's (OpenPGP keys by gpg's factory-reset) and "
            f"update it again:{_named(report.conflicts)}"
        )
    if report.lacking:
        said.append(f"It still lacks {report.lacking:,} that were deleted or replaced on it.")
    if report.keeps_large_blob:
        said.append("It keeps its own large blobs, which differ from the backup's.")
    if report.counting:
        said.append(
            "These passkeys are from an earlier release and count their signatures, so use each "
            f"with only one of the two keys, or register it again:{_named(report.counting)}"
        )
    if report.others_may_count:
        said.append(
            "There may be others that count, and that the key cannot list: second factors made by "
            "U2F or by an earlier release. A site may refuse those once both keys have used them."
        )
    return said


def _named(passkeys: Sequence[tuple[str, str]]) -> str:
    return "".join(f"\n  {visible(site)}  {visible(user)}".rstrip() for site, user in passkeys)
