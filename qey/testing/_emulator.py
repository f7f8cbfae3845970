"""The test's side of the process in ``_process.py``."""

from pathlib import Path

from fido2.webauthn import AuthenticatorData

from qey.host.client.emulator import Emulator

_FLAG = AuthenticatorData.FLAG


class SiteEmulator(Emulator):
    def __init__(self, protect: str) -> None:
        flags = ("--trace", "--protect", protect, "--min-pin-length", "4")
        super().__init__(None, *flags, presence="terminal")
        self._backup_flags = self.scratch / "backup-flags"
        self._backup_flags.write_bytes(b"\0")
        script = Path(__file__).with_name("_process.py")
        self.program = [str(script), str(self.scratch), str(self._backup_flags)]

    def set_backup_flags(self, eligible: bool, state: bool) -> None:
        with self._backup_flags.open("r+b") as file:  # in place, as the key may be reading it
            file.write(bytes([eligible * _FLAG.BE | state * _FLAG.BS]))
