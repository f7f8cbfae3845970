"""Setting up an empty key, and changing the protection of one that is in use."""

from typing import NamedTuple

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.client import entries, status, vendor
from qey.host.client.access import has_pin, require_attempt_left, worth_a_try
from qey.host.client.person import Person
from qey.host.client.session import ERR, when_waiting
from qey.host.client.status import Modes, Status
from qey.shared.limits import hash_pin
from qey.shared.modes import TPM, Mode, consequences
from qey.shared.recovery_code import RecoveryCode
from qey.shared.wire import Member, Response, Subcommand
from qey.shared.words import counted, visible


class InUse(QeyError):
    def __init__(self, state: Status) -> None:
        if state.has_recovery:
            super().__init__(
                "The key is in use and has a recovery code, so nothing was changed. If you have "
                "lost its paper, put the card in a reader and run: qey card setup"
            )
        elif state.has_screen:
            super().__init__(f"The key is in use, so nothing was changed. {state.without_code}")
        else:
            super().__init__(
                "The key is in use, so only its card can give it a recovery code; put that in a "
                "reader and run 'qey card setup', or run this on a terminal to be led through it."
            )
        self.state = state


class Moved(NamedTuple):
    old: Mode
    unsealed: int  # stored credentials that some card gives away without a PIN

    def remarks(self, new: Mode, ctap: Ctap2) -> list[str]:
        said = []
        if self.unsealed:
            some = counted(self.unsealed, "passkey or key", "passkeys or keys")
            said.append(f"{some} may be readable from the card with no PIN; see: qey passkeys list")
        if ctap.get_info().options["alwaysUv"]:
            said.append("The key asks for its PIN at every use; see 'qey config always-uv'.")
        elif new.seals_all and not self.old.seals_all:
            said.append(
                "Before git or sudo, run 'qey unlock' after each plug-in. A disk that opened with "
                "a touch alone no longer opens at boot, so enrol it again with the PIN."
            )
        if new.outranks(self.old):
            said.append("If you have a spare, its next update takes the recovery code.")
        return said


class Protecting:
    """All is checked, and every question asked, before the touch with which the key changes."""

    def __init__(self, ctap: Ctap2, person: Person) -> None:
        self._ctap = ctap
        self._person = person
        self._state = status.of_qey(ctap).require_in_order()
        assert self._state.mode is not None
        self._mode = self._state.mode

    def set_up(self, mode: Mode | None, *, existing_code: bool = False) -> Mode:
        """Raises InUse, or NeedsReplug before it has asked for anything but an existing code."""
        ctap, person = self._ctap, self._person
        if not self._state.empty:
            raise InUse(self._state)
        modes = Modes.of(ctap)
        mode = mode or self._best(modes)
        min_length, members = modes.min_pin_length(mode), {Member.protect: mode.name}
        if self._state.has_screen:
            waiting = when_waiting(person.tell, "Go on with the key's screen.")
            vendor.call(
                ctap, Subcommand.setUp, {**members, Member.existingCode: existing_code}, waiting
            )
            return mode
        code = entries.recovery_code(person) if existing_code else RecoveryCode.new()
        vendor.require_no_replug(ctap, code.recipient().name)
        entries.offer_pin(person, mode, min_length)
        pin = entries.new_pin(person, min_length)
        if not existing_code:
            person.take_down(code)
        try:
            secret = {Member.code: code.secret, Member.newPin: pin}
            vendor.with_long_touch(ctap, Subcommand.setUp, members, secret, person)
        except CtapError as error:
            if error.code != ERR.USER_ACTION_TIMEOUT:
                raise
            void = ", and that code is void" * (not existing_code)
            raise QeyError(f"The key was not touched in time; nothing was changed{void}.") from None
        return mode

    def _best(self, modes: Modes) -> Mode:
        """With no chip that is the key's present mode: to seal more would stop git and sudo."""
        if modes.chosen:
            return modes.chosen
        if modes.tpm_obstacle and not modes.tpm_is_taken:
            self._person.tell(f"The TPM is not used. {visible(modes.tpm_obstacle)}")
        return TPM if TPM in modes.min_pin_lengths or modes.tpm_is_taken else self._mode

    def protect(self, mode: Mode, *, allow_weaker: bool = False) -> Moved | None:
        """None if the key has that mode already."""
        ctap, person, old = self._ctap, self._person, self._mode
        if mode == old:
            return None
        if old.outranks(mode) and not allow_weaker:
            raise QeyError(
                f"The key's protection is {old.name}, and {mode.name} is weaker; if you mean "
                "that, add --allow-weaker."
            )
        min_length = Modes.of(ctap).min_pin_length(mode)
        if has_pin(ctap):
            require_attempt_left(ctap)
        for sentence in [] if self._state.empty else consequences(old, mode):
            person.tell(sentence)
        person.confirm(f"Change the protection from {old.name} to {mode.name}?")
        members = {Member.protect: mode.name, Member.allowWeaker: allow_weaker}
        if self._state.has_screen:
            go_on = "Go on with the key's screen."
            reply = vendor.on_the_key(ctap, Subcommand.protect, members, person.tell, go_on)
            if reply is not None:
                return Moved(old, reply[Response.unsealed])
        current, new = self._pins(mode, min_length)
        pins = {Member.pinHash: current and hash_pin(current), Member.newPin: new}
        reply = vendor.with_long_touch(ctap, Subcommand.protect, members, pins, person)
        return Moved(old, reply[Response.unsealed])

    def _pins(self, mode: Mode, min_length: int) -> tuple[str | None, str | None]:
        """The current one if there is one, and a new one if that will not do."""
        person, current = self._person, None
        if has_pin(self._ctap):
            require_attempt_left(self._ctap)  # some may have gone on the key
            current = worth_a_try(person.ask_secret("current PIN"))
            unfit = self._ctap.info.force_pin_change or self._state.needs_new_pin
            if mode.outranks(self._mode):
                person.tell("Old blocks of the card may give that PIN away, so choose another.")
            elif len(current) < min_length or unfit:
                person.tell(f"The key needs a new PIN, of at least {min_length} characters.")
            else:
                return current, None
        entries.offer_pin(person, mode, min_length)
        return current, entries.new_pin(person, min_length, other_than=current)
