"""Sets up an empty key, and changes the protection of one that is in use."""

from typing import NamedTuple

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.host.client import entries, guessing, status
from qey.host.client.failures import Cancelled, Failure, Remark, Remedy
from qey.host.client.features import has_pin
from qey.host.client.pin import ERR, require_attempt_left, worth_a_try
from qey.host.client.session import Session
from qey.shared.limits import hash_pin
from qey.shared.modes import DEFAULT, TPM, Mode, consequences
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from qey.shared.vendor.messages import Nothing, Protect, ProtectOnKey, SetUp, SetUpOnKey
from qey.shared.vendor.status import Modes, Status
from qey.shared.words import counted, visible

VOID_SHEET = "The key does not have the recovery code that you were shown, so that sheet is void."
_MAYBE_VOID = (
    "If the key is still new when you plug it in again, the sheet with its recovery code is void. "
    "Keep it until you know."
)
_GO_ON = "Go on with the key's screen."
_NOT_APPROVED = (ERR.USER_ACTION_TIMEOUT, ERR.OPERATION_DENIED, ERR.KEEPALIVE_CANCEL)


class InUse(Failure):
    """Reports that a key cannot be set up because it is not empty."""

    def __init__(self, state: Status) -> None:
        if state.has_recovery:
            super().__init__(
                "The key is in use and has a recovery code, so nothing was changed. If you have "
                "lost its paper, its card can give it a new one.",
                Remedy.GIVE_NEW_CODE,
            )
        elif state.has_screen:
            in_use = "The key is in use, so nothing was changed."
            super().__init__(*status.without_recovery_code(state).after(in_use))
        else:
            super().__init__(
                "The key is in use, so only its card can give it a recovery code.",
                Remedy.GIVE_NEW_CODE,
            )
        self.state = state


class Moved(NamedTuple):
    old: Mode
    unsealed: int  # stored credentials that some card gives away without a PIN

    def remarks(self, new: Mode, ctap: Ctap2) -> list[Remark]:
        said = []
        if self.unsealed:
            some = counted(self.unsealed, "passkey or key", "passkeys or keys")
            readable = f"{some} may be readable from the card with no PIN."
            said.append(Remark(readable, Remedy.LIST_PASSKEYS))
        if ctap.get_info().options["alwaysUv"]:
            said.append(Remark("The key asks for its PIN at every use.", Remedy.SEE_ALWAYS_UV))
        elif new.seals_all and not self.old.seals_all:
            said += [
                Remark("git and sudo cannot ask for the PIN after a plug-in.", Remedy.UNLOCK),
                Remark(
                    "A disk that opened with a touch alone no longer opens at boot, so enrol it "
                    "again with the PIN."
                ),
            ]
        if new.outranks(self.old):
            said.append(Remark("If you have a spare, its next update takes the recovery code."))
        return said


class Protecting:
    """Sets up a key, or changes its protection.

    All is checked, and every question asked, before the touch with which the key changes.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._ctap = session.ctap
        self._person = session.person
        self._state = session.working_qey()
        assert self._state.mode is not None
        self._mode = self._state.mode

    def set_up(
        self, mode: Mode | None, *, existing_code: bool = False, allow_weaker: bool = False
    ) -> Mode:
        """Give an empty key its protection, its PIN and its recovery code.

        Raises InUse, or NeedsReplug before it has asked for anything but an existing code.
        """
        session, person = self._session, self._person
        if not self._state.empty:
            raise InUse(self._state)
        modes = session.call(table.GET_MODES, Nothing())
        mode = mode or self._best(modes)
        min_length = status.min_pin_length(modes, mode)
        if self._state.has_screen:
            session.call(table.SET_UP_ON_KEY, SetUpOnKey(mode, existing_code), _GO_ON)
            return mode
        recovery_code = entries.ask_recovery_code(person) if existing_code else RecoveryCode.new()
        session.require_no_replug(recovery_code.recipient().name)
        entries.offer_pin(person, mode, min_length)
        pin = entries.new_pin(person, min_length, mode=mode, allow_weaker=allow_weaker)
        if not existing_code:
            person.take_down(recovery_code)
        try:
            session.call(table.SET_UP, SetUp(mode, recovery_code, pin))
        except BaseException as error:
            was_refused = isinstance(error, CtapError) and error.code in _NOT_APPROVED
            if not existing_code:
                person.tell(
                    VOID_SHEET if was_refused or isinstance(error, Cancelled) else _MAYBE_VOID
                )
            raise
        return mode

    def _best(self, modes: Modes) -> Mode:
        """Choose the TPM if there is one. Without it, to seal more would stop git and sudo.

        The protection that a reset has left behind does not count: it may be an earlier owner's.
        """
        if modes.chosen:
            return modes.chosen
        if modes.tpm_obstacle and not modes.tpm_is_taken:
            self._person.tell(f"The TPM is not used. {visible(modes.tpm_obstacle)}")
        return TPM if TPM in modes.min_pin_lengths or modes.tpm_is_taken else DEFAULT

    def protect(
        self, mode: Mode, *, allow_weaker: bool = False, allow_weak_pin: bool = False
    ) -> Moved | None:
        """Change the key's protection. Return None if it has that one already."""
        ctap, person, old = self._ctap, self._person, self._mode
        if mode == old:
            return None
        if old.outranks(mode) and not allow_weaker:
            weaker = f"The key's protection is {old.name}, and {mode.name} is weaker."
            raise Failure(weaker, Remedy.ALLOW_WEAKER)
        min_length = status.min_pin_length(self._session.call(table.GET_MODES, Nothing()), mode)
        if has_pin(ctap):
            require_attempt_left(ctap)
        for sentence in [] if self._state.empty else consequences(old, mode):
            person.tell(sentence)
        person.confirm(f"Change the protection from {old.name} to {mode.name}?")
        if self._state.has_screen:
            request = ProtectOnKey(mode, allow_weaker)
            if reply := self._session.on_the_screen(table.PROTECT_ON_KEY, request, _GO_ON):
                return Moved(old, reply.unsealed)
        current, new = self._pins(mode, min_length, allow_weak_pin)
        pin_hash = hash_pin(current) if current else None
        reply = self._session.call(table.PROTECT, Protect(mode, allow_weaker, pin_hash, new))
        return Moved(old, reply.unsealed)

    def _pins(
        self, mode: Mode, min_length: int, allow_weaker: bool
    ) -> tuple[str | None, str | None]:
        """Ask for the present PIN if there is one, and for a new one if that will not do."""
        person, current = self._person, None
        if has_pin(self._ctap):
            require_attempt_left(self._ctap)  # some may have gone on the key
            current = worth_a_try(person.ask_secret("current PIN"))
            unfit = self._ctap.info.force_pin_change or self._state.needs_new_pin
            if mode.outranks(self._mode):
                person.tell("Old blocks of the card may give that PIN away, so choose another.")
            elif len(current) < min_length or unfit:
                person.tell(f"The key needs a new PIN, of at least {min_length} characters.")
            elif not (self._mode.uses_tpm and guessing.is_guessable(current, mode)):
                return current, None
            elif allow_weaker and not person.can_answer_again:
                person.tell(guessing.WARNING)
                return current, None
            else:
                person.tell(f"{guessing.TOO_EASY} So choose another.")
        entries.offer_pin(person, mode, min_length)
        return current, entries.new_pin(
            person, min_length, current, mode=mode, allow_weaker=allow_weaker
        )
