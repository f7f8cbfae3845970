"""Making a key the twin of another, from that one's backup, and keeping it in step."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.backup import folder, opened
from qey.host.backup.restoring import ALTERED, Choices, Restore
from qey.host.client import status, vendor
from qey.host.client.access import PERMISSION, PinSession, Token
from qey.host.client.person import Person
from qey.host.client.session import ERR
from qey.shared import envelope
from qey.shared.kinds import Purpose, Tally
from qey.shared.wire import Member, Refused, SpareReport, Subcommand
from qey.shared.words import visible
from qey.storage.backups import archive

_REFUSALS = ALTERED | {
    Refused.NO_TWIN: "This key has secrets of its own, and is no twin of the one that made the "
    "backup; nothing was changed. Only an empty key can become a spare.",
    Refused.OWN_BACKUP: "This is the key that made the backup; plug in the spare in its place, or "
    "name a backup of the other key.",
    Refused.OLDER: "The spare is newer than that backup, and never goes back; make a new backup of "
    "the main key, and use that.",
    Refused.WEAKER: "The spare's protection is weaker than the main key's; first run 'qey protect' "
    "on the spare, or add --allow-weaker.",
    Refused.NO_DEVICE_KEY: "The main key has a device key, and the spare has none; if you mean "
    "that, add --without-device-key.",
    Refused.OTHER_RECOVERY_CODE: "This key does not have that backup's recovery code, and takes "
    "none from a computer. If the two keys are twins, give both the newer code: with the card in "
    "a reader, run 'qey card setup' and answer 'existing'. That loses nothing.",
    Refused.UNPROVEN: "The backup has no secret that this key's PIN has always sealed, so a copy "
    "of a card could have forged it; nothing was changed. Both keys go on working. To join them, "
    "give the main key a new PIN and make the spare again; first back the spare up, and keep that "
    "file, since it alone holds what was made there.",
    ERR.KEY_STORE_FULL: "The spare has no room for all that the backup holds, and took none.",
    ERR.INVALID_PARAMETER: "A later Qey made that backup; upgrade the spare.",
}


class Twinned(NamedTuple):
    held: Tally  # by the backup
    report: SpareReport
    first_time: bool

    def __str__(self) -> str:
        if self.first_time:
            return f"This key is a spare now, with {opened.with_secrets(self.held)}."
        return (
            f"The spare has taken the backup in: {self.report.added:,} added, "
            f"{self.report.changed:,} changed and {self.report.removed:,} deleted."
        )

    def remarks(self) -> list[str]:
        return _remarks(self)


class Spare:
    """The first time it is a restore. After that the backup passes unopened, with no code."""

    def __init__(self, file: Path, choices: Choices, person: Person, data: bytes = b"") -> None:
        self._restore = Restore(file, choices, person, data)
        self._restore.require_fit_for_a_key()
        self._file = file
        self._data = self._restore.data
        self._choices = choices
        self._person = person

    def bring_up_to_date(self, ctap: Ctap2) -> Twinned:
        done = self._update(ctap)
        folder.note_spare(self._file, self._data, done.report.spare, first_time=done.first_time)
        return done

    def _update(self, ctap: Ctap2) -> Twinned:
        state = status.of_qey(ctap).require_in_order()
        if state.empty:
            restored = self._restore.to_key(ctap, as_spare=True)
            assert restored.report is not None
            return Twinned(restored.held, restored.report, first_time=True)
        if self._choices.protect and state.mode and self._choices.protect != state.mode.name:
            raise QeyError("--protect is for an empty key; for this one, run: qey protect")
        token = PinSession.of(ctap, self._person).token(PERMISSION.CREDENTIAL_MGMT)
        with vendor.refusals(_REFUSALS):
            touch = self._begin(ctap, token, has_screen=state.has_screen)
            reply = vendor.upload(ctap, self._data, self._person, touch)
            return Twinned(vendor.held(reply), vendor.spare_report(ctap, reply), first_time=False)

    def _begin(self, ctap: Ctap2, token: Token, *, has_screen: bool) -> str:
        """Return what to say when the key waits."""
        data, tell, begin = self._data, self._person.tell, Subcommand.spareBegin
        members: dict[Member, Any] = vendor.proof(token, begin) | {
            Member.size: len(data),
            Member.time: int(time.time()),
            Member.allowWeaker: self._choices.allow_weaker,
            Member.withoutDeviceKey: self._choices.without_device_key,
            Member.head: data[: envelope.HEAD_SIZE],
        }
        try:
            vendor.call(ctap, begin, members)
        except CtapError as error:
            if int(error.code) != Refused.NOT_PAIRED:
                raise
        else:
            return "Touch the key's button."
        tell(
            "This key is not paired with that backup, as after a stronger protection. The "
            "recovery code pairs them again."
        )
        named = members | {Member.codeName: envelope.code_name(data)}
        enter = "Enter the recovery code on the key."
        if not has_screen or vendor.on_the_key(ctap, begin, named, tell, enter) is None:
            code = opened.ask_code(data, self._person)
            archive.open_backup(data, code, self._file)
            vendor.call(
                ctap, begin, members | vendor.order(ctap, begin, {Member.code: code.secret})
            )
        return "Hold the key's button for 5 seconds."


def _remarks(done: Twinned) -> list[str]:
    said, report = [], done.report
    if done.held.of(Purpose.OTP):
        said.append(
            "If an account counts its codes (HOTP) and does not go by the time, a site refuses "
            "those that the other key has given since that backup; ask for the next."
        )
    if report.own:
        said.append(
            f"It keeps {report.own:,} that the backup lacks. To give the main key those too, back "
            "up the spare, and run 'qey spare' with the main key plugged in."
        )
    if report.conflicts:
        said.append(
            "Both keys have made their own for these accounts, and the spare keeps its own; to "
            "have the main key's, delete the spare's (OpenPGP keys by gpg's factory-reset) and run "
            f"this again:{_named(report.conflicts)}"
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
