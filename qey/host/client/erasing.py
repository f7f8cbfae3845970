"""Erases a key. It accepts a reset only in its first ten seconds, so this keeps offering one."""

from collections.abc import Callable

from fido2.ctap import STATUS, CtapError

from qey.host.client import status
from qey.host.client.failures import Failure, KeyLost, NoKey, Remark, Remedy
from qey.host.client.features import when_waiting
from qey.host.client.person import Wanted
from qey.host.client.pin import ERR
from qey.host.client.refusals import after_blocked_pin
from qey.host.client.replugging import ask_for_replug
from qey.host.client.session import Session
from qey.host.folders.standing import Standing
from qey.shared.kinds import AGE, Purpose
from qey.shared.limits import reset_hold
from qey.shared.modes import TPM
from qey.shared.vendor import table
from qey.shared.vendor.messages import Nothing
from qey.shared.vendor.status import Status
from qey.shared.words import listed, visible

_WINDOW = "A key accepts a reset only in its first 10 seconds"
_LOST_WITH = {
    AGE: "Every file that is encrypted only to such an age key is lost with it.",
    Purpose.OPENPGP: "No file for such an OpenPGP key can be decrypted afterwards.",
    Purpose.CHALLENGE: "A database that needs such a secret no longer opens.",
}


class _NotAsAgreed(Exception):
    """Reports that the key has more or less to lose than when its owner was asked."""


class Erasing:
    """Resets a key, or erases its TPM.

    Its session must not be open yet, since the key is replugged on the way.
    """

    def __init__(self, session: Session, back_up: Callable[[Session], object]) -> None:
        self._back_up = back_up
        self._session = session
        self._person = session.person
        self._agreed: Remark | None = None

    def erase_tpm(self) -> None:
        with self._session as session:
            state = session.qey_status()
            if state.mode and state.mode.uses_tpm and not state.empty:
                raise Failure("This key's secrets depend on its TPM, so that was not erased.")
            if not (state.mode and state.mode.uses_tpm):
                modes = session.call(table.GET_MODES, Nothing())
                if not modes.tpm_is_taken:
                    status.min_pin_length(modes, TPM)
        self._person.confirm(
            "This destroys all that the TPM holds, for good. Any card, disk or program that "
            "depends on it is lost. Erase the TPM?"
        )
        with self._session as session:
            session.call(table.ERASE_TPM, Nothing())

    def reset(self) -> None:
        """Erase the key. If it has gained something since the question, ask again."""
        while True:
            try:
                return self._ask_and_reset()
            except _NotAsAgreed:
                continue

    def _ask_and_reset(self) -> None:
        with self._session as session:
            self._agreed = self._loss(session.working_qey())
            if self._agreed:
                self._person.tell(self._agreed)
            can_mend = self._agreed and self._agreed.remedy is Remedy.BACK_UP_IF_PIN_KNOWN
            if can_mend and self._person.offer("Make a backup first?"):
                self._back_up(session)
                raise _NotAsAgreed
        self._person.confirm(
            "A reset erases the PIN, the recovery code and every credential for good, and you "
            "lose any account that has no other way in. Erase the key?"
        )
        if not self._offer_reset():
            self._reset_after_replug()

    def _loss(self, state: Status) -> Remark | None:
        """Name what is in no backup."""
        ctap, unsaved = self._session.ctap, state.unsaved
        if unsaved is None:
            return Remark("Warning: the key cannot say whether it has a backup.")
        standing, sentences = Standing(state), []
        if standing.file and standing.backed_up:
            path = visible(str(standing.file.path))
            whole = f"The key's last backup holds {standing.what_it_holds}: {path}"
            opener = "passphrase" if standing.file.code_name is None else "recovery code"
            alone = " Name that file to the restore, or it takes in a twin's later changes too."
            # A partial file needs the earlier ones, which hold what the card has lost.
            more = alone * (standing.restores_with_more and not standing.is_partial)
            return Remark(f"{whole}. Its {opener} restores that.{more}")
        if standing.backed_up:
            return None
        if standing.is_elsewhere:
            sentences.append(
                f"Warning: the key's last backup was {standing.whereabouts}. Unless you have that "
                "file, a reset may erase what no backup holds."
            )
        if unsaved.parts():
            lost = listed(unsaved.parts())
            sentences.append(f"Warning: a reset erases what is in no backup: {lost}.")
        sentences += [lost for kind, lost in _LOST_WITH.items() if unsaved.held.of(kind)]
        warning = " ".join(sentences)
        if state.mode and status.pin_state(ctap)[0] == "blocked":
            return after_blocked_pin(ctap).after(warning)
        if state.has_recovery:
            return Remark(warning, Remedy.BACK_UP_IF_PIN_KNOWN)
        return status.without_recovery_code(state).after(warning)

    def _reset_after_replug(self) -> None:
        unplugged = False
        for _ in ask_for_replug(self._session):
            try:
                if self._offer_reset():
                    return
            except NoKey:
                if not unplugged:
                    self._person.tell(Wanted("Waiting for the key to come back."))
                unplugged = True
            except KeyLost:
                pass  # unplugged in the middle of an offer
            else:
                if unplugged:
                    raise Failure(
                        f"{_WINDOW}, and this one came back without restarting; "
                        "try again, and unplug its power too."
                    )
        missed = "did not come back" if unplugged else "was not replugged"
        raise Failure(f"{_WINDOW}, and this one {missed} in time; try again, and replug it.")

    def _offer_reset(self) -> bool:
        """Send the reset, and return whether the key is erased. False means that it is too late."""
        has_waited = False

        def on_keepalive(state: int) -> None:
            nonlocal has_waited
            has_waited |= state == STATUS.UPNEEDED
            ask_touch(state)

        try:
            with self._session as session:
                if self._loss(state := session.qey_status()) != self._agreed:
                    raise _NotAsAgreed
                long = session.ctap.info.long_touch_for_reset
                hold = reset_hold(in_use=not state.empty, long=long)
                held = f"Hold the key's button for {hold:.0f} seconds."
                ask_touch = when_waiting(self._person, held if hold else "Touch the key's button.")
                try:
                    session.ctap.reset(on_keepalive=on_keepalive)
                except CtapError as error:
                    if error.code == ERR.NOT_ALLOWED:
                        return False
                    if error.code == ERR.OTHER and session.qey_status().empty and not state.empty:
                        raise Failure(
                            "The key is erased, but its card has a fault.", Remedy.CHECK_KEY
                        ) from None
                    raise
        except KeyLost as error:
            if has_waited:  # to unplug it now is to say no, so it is not offered again
                raise Failure(str(error)) from None
            raise
        return True
