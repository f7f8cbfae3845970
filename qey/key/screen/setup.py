"""Sets up a key with no computer: its protection, its recovery code and its PIN."""

from collections.abc import Callable

from qey.device.device import Device
from qey.device.owner import Declined
from qey.key.screen import dialogs, words
from qey.key.screen.pages import Dialog, Menu, Question, ask, notice
from qey.shared.advice import NO_MORE_SECRETS
from qey.shared.limits import LONG_TOUCH
from qey.shared.modes import Mode, consequences
from qey.shared.recovery_code import BackupRecipient
from qey.storage.errors import TpmInUse


class SetUp:
    """Leads the owner through the setting up of a key.

    Each step is stored once it is whole. It skips any choice that the settings already make.
    """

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
            yield notice("On the computer", "Run: qey restore", "Enter the code here.")
            return
        chosen: list[BackupRecipient] = []
        has_file = device.store.recovery_codes.file_holds
        if not (has_file or (yield from self.choose_recovery_code(chosen.append))):
            return
        try:
            declined = yield from dialogs.change_pin(device, computer=False)
        finally:  # after the PIN, which seals what vouches for a backup before the card has it
            for recipient in chosen:
                device.keep_recovery(recipient)
        if declined is None:
            yield notice("Done", "The key is set up.")

    def _choose_mode(self) -> Dialog[bool]:
        mode = yield from self._pick(self._protection.possible_modes())
        if mode:
            self._protection.choose(mode)
        return mode is not None

    def change_protection(self) -> Dialog[None]:
        own = self._protection.mode
        mode = yield from self._pick([m for m in self._protection.possible_modes() if m != own])
        if mode and not self._protection.has_secrets_for(mode):
            yield notice("Nothing changed", NO_MORE_SECRETS)
        elif mode and (yield from dialogs.protect(self._device, mode, computer=False)) is None:
            yield notice("Done", f"The protection is {mode.name}.")

    def _pick(self, modes: list[Mode]) -> Dialog[Mode | None]:
        """Let the owner pick a protection that the key can have. It may raise TpmError."""
        while True:
            chosen = yield from ask(Menu("Protection", [each.headline for each in modes]))
            if isinstance(chosen, Declined):
                return None
            mode, in_use = modes[chosen], not self._device.store.empty
            said = consequences(self._protection.mode, mode) if in_use else []
            rows = words.sentences(mode.summary, *said)
            if (
                yield from ask(Question(f"Protection: {mode.name}", rows, must_read=in_use))
            ) is True:
                return mode if (yield from self._clear_the_way(mode)) else None

    def _clear_the_way(self, mode: Mode) -> Dialog[bool]:
        obstacle = self._protection.obstacle(mode)
        if isinstance(obstacle, TpmInUse):
            lost = words.sentences("It holds something else, which is then lost for good.")
            page = Question("ERASE the TPM?", lost, hold=LONG_TOUCH, destroys=True)
            if (yield from ask(page)) is not True:
                return False
            self._protection.erase_tpm()
        elif obstacle:
            raise obstacle
        return True

    def choose_recovery_code(self, keep: Callable[[BackupRecipient], None]) -> Dialog[bool]:
        """Offer a recovery code, and return whether that is settled, if only by doing without."""
        replacing = self._device.code_name is not None
        ways = {
            "Make a new code": dialogs.new_recovery_code,
            "Enter one I have": dialogs.existing_recovery_code,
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
        recovery_code = yield from way()
        if isinstance(recovery_code, Declined):
            yield notice("Nothing changed", "The key has not taken that code.")
            return False
        keep(recovery_code.recipient())
        if replacing:
            yield notice("Done", "Keep the old paper until you have made a new backup.")
        return True

    def check_paper(self) -> Dialog[None]:
        name = self._device.code_name
        assert name is not None
        entered = yield from dialogs.enter_recovery_code(
            name, dialogs.FROM_THE_PAPER, computer=False
        )
        if not isinstance(entered, Declined):
            yield notice("The paper is right", "It has this key's recovery code.")
