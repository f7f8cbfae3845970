"""Setting up a key with no computer: its protection, its recovery code and its PIN."""

from qey.ctap import verification
from qey.ctap.context import Context
from qey.ctap.owner import Declined
from qey.ctap.status import COMMAND_CODES
from qey.key.screen import words
from qey.key.screen.dialogs import Ask, Dialogs
from qey.key.screen.entries import CodeEntry, code_rows
from qey.key.screen.pages import PATIENCE_FOR_PAPER, Choice, Question, menu, notice
from qey.shared.code import Code
from qey.shared.limits import LONG_TOUCH
from qey.storage.errors import TpmInUse


class SetUp:
    """Each step is stored once it is whole, and what the settings name is not asked."""

    def __init__(self, context: Context, ask: Ask, dialogs: Dialogs, *, mode_is_set: bool) -> None:
        self._context = context
        self._store = context.store
        self._ask = ask
        self._dialogs = dialogs
        self._mode_is_set = mode_is_set

    @property
    def may_keep_a_code(self) -> bool:
        return not self._context.settings_name_recovery

    def offer(self) -> None:
        ways = ["As a new key", "From a backup"]
        way = self._ask(menu("Set up? B skips", ways))
        if isinstance(way, Declined) or not (self._mode_is_set or self._choose_mode()):
            return
        if way == ways.index("From a backup"):
            self._ask(
                notice("On the computer", "Run: qey restore FILE --usb", "Enter the code here.")
            )
            return
        if self.may_keep_a_code and not self._context.recovery and not self.choose_code():
            return
        verification.enter_new_pin(self._context, COMMAND_CODES)
        self._ask(notice("Done", "The key is set up."))

    def _choose_mode(self) -> bool:
        modes = sorted(self._store.possible_modes(), key=lambda mode: mode != self._store.mode)

        def describe(at: int) -> list[str]:
            return words.sentences(f"{modes[at].name}: {modes[at].summary}")

        chosen = self._ask(Choice("Protection", len(modes), describe))
        if isinstance(chosen, Declined):
            return False
        try:
            if modes[chosen] != self._store.mode:
                self._store.choose_mode(modes[chosen])
        except TpmInUse:
            lost = words.sentences("It holds something else, which is then lost for good.")
            if self._ask(Question("ERASE the TPM?", lost, hold=LONG_TOUCH)) is not True:
                return False
            self._store.erase_tpm()
            self._store.choose_mode(modes[chosen])
        return True

    def choose_code(self) -> bool:
        """Return whether the owner has settled it, if only by doing without."""
        replacing = self._context.recovery is not None
        ways = {
            "Make a new code": self._new_code,
            "Enter one I have": self._existing_code,
            "Keep the old one" if replacing else "No backups": None,
        }
        chosen = self._ask(menu("Recovery code", list(ways)))
        if isinstance(chosen, Declined):
            return False
        way = list(ways.values())[chosen]
        if way is None and self._store.mode.uses_tpm and not replacing:
            rows = words.sentences("If the TPM dies, the key and its accounts are lost for good.")
            return self._ask(Question("No backups?", rows)) is True
        if way is None:
            return True
        code = way()
        if isinstance(code, Declined):
            self._ask(notice("Nothing changed", "The key has not taken that code."))
            return False
        self._store.keep_recovery(code.card_part())
        if replacing:
            self._ask(notice("Done", "Keep the old paper until you have made a new backup."))
        return True

    def _new_code(self) -> Code | Declined:
        code = Code.new()
        rows = [*code_rows(str(code).replace(" ", "")), "Keep it from the key"]
        while True:
            page = Question(
                "Write this on paper", rows, "A done   B no", patience=PATIENCE_FOR_PAPER
            )
            if isinstance(shown := self._ask(page), Declined):
                return shown
            confirmed = self._dialogs.enter_code(code.card_part().name, "Code, from the paper")
            if confirmed is not Declined.DENIED:  # B shows it again
                return confirmed

    def _existing_code(self) -> Code | Declined:
        return self._ask(CodeEntry("Your recovery code", lambda code: True, computer=False))

    def check_paper(self) -> None:
        assert self._context.recovery is not None
        entered = self._dialogs.enter_code(self._context.recovery.name, "Code, from the paper")
        if not isinstance(entered, Declined):
            self._ask(notice("The paper is right", "It has this key's recovery code."))
