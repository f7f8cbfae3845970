"""Gives a key a new PIN in place of a forgotten one, by its recovery code and a backup.

The computer never opens the backup. It offers the key one file after another, and the key, which
alone knows what it needs, refuses those that will not do before it asks for a touch.
"""

from collections.abc import Iterator

from fido2.ctap import CtapError

from qey.host.backup import saving
from qey.host.backup.finding import Finder
from qey.host.client import entries
from qey.host.client.failures import Failure, PinNotSet, Remedy
from qey.host.client.features import has_pin
from qey.host.client.pin import ERR
from qey.host.client.session import Session
from qey.host.folders.shelf import File, Shelf
from qey.shared import envelope
from qey.shared.advice import saved_from_the_card
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from qey.shared.vendor.messages import Bytes, ResetPin
from qey.shared.wire import Refused

DONE = "The key has its new PIN, and all that it held."

_LAST_RESORT = " After that, a reset and a restore bring back what the backups do hold."
_FLAWS: dict[int, str] = {
    ERR.INTEGRITY_FAILURE: "has been altered or cut short",
    Refused.LACKS_A_SECRET: "lacks a secret of this key, so it is another key's, or from before "
    "this one had its first PIN or a stronger protection",
}


class PinReset:
    """Resets the PIN of one key. The recovery code and the new PIN are typed here at most once."""

    def __init__(
        self, session: Session, *, allow_weaker: bool = False, shelf: Shelf | None = None
    ) -> None:
        self._allow_weaker = allow_weaker
        self._session = session
        self._person = session.person
        self._state = state = session.working_qey()
        assert state.mode is not None
        self._mode = state.mode
        if not has_pin(session.ctap):
            raise PinNotSet
        if not state.has_recovery:
            raise Failure(
                "A PIN reset takes the key's recovery code, and this key has none. "
                f"{saved_from_the_card(state.mode)} If you have a backup, first give the key that "
                "backup's code by its card.",
                Remedy.GIVE_EXISTING_CODE,
            )
        self._code_name = state.code_name
        self._finder = Finder(session.person, shelf)
        self._typed: tuple[RecoveryCode, str] | None = None

    def run(self, named: File | None = None) -> None:
        """Use the named backup, or else the first on this computer that the key accepts."""
        if named:
            self._require_for_the_key(named)
        refusal = None
        for path, data in [named] if named else self._backups():
            if refusal:
                self._person.tell(f"{refusal} The next is {path}")
            try:
                self._offer(data)
            except CtapError as error:
                if error.code not in _FLAWS:
                    raise
                refusal = f"{path} {_FLAWS[error.code]}."
                continue
            if saving.is_due(self._session):
                saving.after_new_secret(self._session)
            return
        if named:
            raise Failure(f"{refusal} Nothing was changed.")
        none = f"There is no backup for this key's recovery code in {self._finder.where}."
        raise Failure(
            f"{refusal} No other backup here serves." if refusal else none,
            Remedy.FETCH_BACKUP,
            (saved_from_the_card(self._mode) + _LAST_RESORT * bool(refusal),),
        )

    def _require_for_the_key(self, file: File) -> None:
        path, data = file
        if not file.needs_code:
            raise Failure(
                f"{path} is a passphrase backup, and a PIN reset takes one that was made for the "
                "key's recovery code."
            )
        if envelope.code_name(data) != self._code_name:
            raise Failure(
                f"{path} was made for another recovery code than this key's. If it is a backup of "
                "this key, first give the key that code by its card.",
                Remedy.GIVE_EXISTING_CODE,
            )

    def _offer(self, data: bytes) -> None:
        if self._state.has_screen and self._typed is None:
            enter = "Enter the recovery code on the key, and choose the new PIN there."
            if self._session.on_the_screen(table.RESET_PIN_ON_KEY, Bytes(data), enter) is not None:
                return
        self._typed = self._typed or self._ask()
        self._session.call(table.RESET_PIN, ResetPin(data, *self._typed))

    def _ask(self) -> tuple[RecoveryCode, str]:
        person, length = self._person, self._state.min_new_pin_length
        recovery_code = entries.ask_recovery_code(person, self._code_name, "this key's")
        person.tell("Choose a PIN that this key has never had; its card may give an old one away.")
        entries.offer_pin(person, self._mode, length)
        pin = entries.new_pin(person, length, mode=self._mode, allow_weaker=self._allow_weaker)
        return recovery_code, pin

    def _backups(self) -> Iterator[File]:
        """Read the backups for the key's code, beginning with the likeliest to have its secrets."""
        shelf, noted = self._finder.shelf, self._state.noted
        own = [each for each in shelf.files if each.code_name == self._code_name]
        family = [each for each in shelf.of_twins(self._state.twins) if each in own]
        last = [each for each in family if noted and each.id in noted.ids and shelf.is_whole(each)]
        older = sorted(shelf.older(self._code_name), key=lambda each: each.path.name, reverse=True)
        in_turn = {it.id or it.path: it for it in (*last, *shelf.heads(family), *family, *older)}
        return filter(None, map(shelf.load, in_turn.values()))
