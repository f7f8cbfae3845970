"""The test's side of the process in ``_process.py``."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from fido2.utils import sha256
from fido2.webauthn import AuthenticatorData

from qey.host.client.emulator import Emulator
from qey.testing._wrong import Signer

_FLAG = AuthenticatorData.FLAG


class SiteEmulator(Emulator):
    def __init__(self, state: Path | None, protect: str) -> None:
        flags = ("--trace", "--protect", protect, "--min-pin-length", "4")
        super().__init__(state, *flags, presence="terminal")
        self._backup_flags = self.scratch / "backup-flags"
        self._backup_flags.write_bytes(b"\0")
        self._signers = self.scratch / "signers"
        script = Path(__file__).with_name("_process.py")
        self.program = [str(script), str(self.scratch), str(self._backup_flags), str(self._signers)]

    def set_backup_flags(self, eligible: bool, state: bool) -> None:
        with self._backup_flags.open("r+b") as file:  # in place, as the key may be reading it
            file.write(bytes([eligible * _FLAG.BE | state * _FLAG.BS]))

    @contextlib.contextmanager
    def noting_signers(self) -> Iterator[None]:
        """Let ``signer_of`` know the messages that the key signs within the block."""
        self._signers.mkdir()
        try:
            yield
        finally:
            shutil.rmtree(self._signers)

    def signer_of(self, message: bytes) -> Signer:
        algorithm, seed = (self._signers / sha256(message).hex()).read_text().split()
        return Signer(int(algorithm), bytes.fromhex(seed))
