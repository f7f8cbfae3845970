"""Setting up a key with no computer: its protection, its recovery code and its PIN."""

from qey.device.device import Device
from qey.device.owner import Declined
from qey.key.screen import dialogs, words
from qey.key.screen.entries import CodeEntry, code_rows
from qey.key.screen.pages import PATIENCE_FOR_PAPER, Dialog, Menu, Question, ask, notice
from qey.shared.code import Code
from qey.shared.limits import LONG_TOUCH
from qey.shared.modes import Mode
from qey.storage.errors import TpmInUse

_FROM_THE_PAPER = "Code, from the paper"


class SetUp:
    """Each step is stored once it is whole. It skips any choice that the settings already make."""

    def __init__(self, device: Device, *, mode_is_set: bool) -> None:
        self._device = device
        self._protection = device.store.protection
        self._mode_is_set = mode_is_set

    def offer(self) -> Dialog[None]:
        device, ways = self._device, ["As a new key", "From a backup"]
        way = yield from ask(Menu("Set up?", ways, way_out="skip"))
        if isinstance(way, Declined) or not (self._mode_is_set or (yield from self._choose_mode())):
            return
        if way == ways.index("From a backup"):
            yield notice("On the computer", "Run: qey restore FILE --usb", "Enter the code here.")
            return
        # Even if a reset has left a code here, since that may be an earlier owner's.
        if not (device.settings_name_recovery or (yield from self.choose_code())):
            return
        if (yield from dialogs.change_pin(device, computer=False)) is None:
            yield notice("Done", "The key is set up.")

    def _choose_mode(self) -> Dialog[bool]:
        modes = self._protection.possible_modes()
        while True:
            chosen = yield from ask(Menu("Protection", [each.headline for each in modes]))
            if isinstance(chosen, Declined):
                return False
            mode = modes[chosen]
            page = Question(f"Protection: {mode.name}", words.sentences(mode.summary))
            if (yield from ask(page)) is True:
                return mode == self._protection.mode or (yield from self._change_mode(mode))

    def _change_mode(self, mode: Mode) -> Dialog[bool]:
        try:
            self._protection.choose(mode)
        except TpmInUse:
            lost = words.sentences("It holds something else, which is then lost for good.")
            page = Question("ERASE the TPM?", lost, hold=LONG_TOUCH, destroys=True)
            if (yield from ask(page)) is not True:
                return False
            self._protection.erase_tpm()
            self._protection.choose(mode)
        return True

    def choose_code(self) -> Dialog[bool]:
        """Return whether the owner has settled it, if only by doing without."""
        replacing = self._device.recovery is not None
        ways = {
            "Make a new code": self._new_code,
            "Enter one I have": self._existing_code,
            "Keep the old one" if replacing else "No backups": None,
        }
        chosen = yield from ask(Menu("Recovery code", list(ways)))
        if isinstance(chosen, Declined):
            return False
        way = list(ways.values())[chosen]
        if way is None and self._protection.mode.uses_tpm and not replacing:
            rows = words.sentences("If the TPM dies, the key and its accounts are lost for good.")
            return (yield from ask(Question("No backups?", rows, destroys=True))) is True
        if way is None:
            return True
        code = yield from way()
        if isinstance(code, Declined):
            yield notice("Nothing changed", "The key has not taken that code.")
            return False
        self._device.keep_recovery(code.card_part())
        if replacing:
            yield notice("Done", "Keep the old paper until you have made a new backup.")
        return True

    def _new_code(self) -> Dialog[Code | Declined]:
        code = Code.new()
        rows = [*code_rows(str(code).replace(" ", "")), "Keep it from the key"]
        while True:
            hint = "{a} done   {b} no"
            page = Question("Write this on paper", rows, hint, patience=PATIENCE_FOR_PAPER)
            if isinstance(shown := (yield from ask(page)), Declined):
                return shown
            name = code.card_part().name
            confirmed = yield from dialogs.enter_code(name, _FROM_THE_PAPER, computer=False)
            if confirmed is not Declined.DENIED:  # B shows it again
                return confirmed

    def _existing_code(self) -> Dialog[Code | Declined]:
        return ask(CodeEntry("Your recovery code", lambda code: True, computer=False))

    def check_paper(self) -> Dialog[None]:
        assert self._device.recovery is not None
        name = self._device.recovery.name
        entered = yield from dialogs.enter_code(name, _FROM_THE_PAPER, computer=False)
        if not isinstance(entered, Declined):
            yield notice("The paper is right", "It has this key's recovery code.")
