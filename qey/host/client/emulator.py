"""Runs an emulated key in a process of its own."""

import contextlib
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from fido2.hid import CtapHidDevice

from qey.errors import QeyError
from qey.hid.udp import HOST
from qey.host.client.connection import open_udp

_PORTS = range(20_000, 32_768)  # below those that a system gives to any socket that asks


@contextlib.contextmanager
def claimed_port() -> Iterator[int]:
    """Claim a UDP port that stays free while its key is unplugged.

    A TCP socket of the same number, which never listens, keeps other emulators off it.
    """
    for _ in range(100):
        address = HOST, secrets.choice(_PORTS)
        with socket.socket() as claim:
            try:
                claim.bind(address)
                with socket.socket(type=socket.SOCK_DGRAM) as probe:
                    probe.bind(address)
            except OSError as error:
                cause = error.strerror
            else:
                yield address[1]
                return
    raise QeyError(f"The emulated key has found no port on {HOST}: {cause}.")


class Emulator:
    """Runs ``qey run --transport udp``, on a free port that it keeps across replugs.

    With no ``state``, it has a new one that goes with it.
    """

    def __init__(self, state: Path | None, *flags: str, presence: str = "auto") -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="qey-")
        self.scratch = Path(self._scratch.name)
        self.state = state or self.scratch / "key"
        self.program = ["-m", "qey"]
        self.flags = [*flags]
        self.presence = presence
        self.port = 0
        self._claim = contextlib.ExitStack()
        self.process: subprocess.Popen[bytes] | None = None
        self._devices: list[CtapHidDevice] = []
        self.log_file = self.scratch / "log"
        self.log_file.touch()

    def plug_in(self) -> None:
        self.port = self.port or self._claim.enter_context(claimed_port())
        command = [sys.executable, "-P", "-X", "utf8", *self.program, "run", "--transport", "udp"]
        command += ["--port", str(self.port), "--state", str(self.state)]
        command += ["--presence", self.presence, *self.flags]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )
        assert self.process.stdout is not None
        if b"ready on udp" not in self.process.stdout.readline():
            self.unplug()
            cause = self.log().strip().rpartition("\n")[2].removeprefix("qey: ")
            raise QeyError(f"The emulated key did not start: {cause}")

    def unplug(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def replug(self) -> None:
        self.unplug()
        self.plug_in()

    def touch(self) -> None:
        """Answer the prompt that the key shows when it runs with ``presence="terminal"``."""
        if self.process and self.process.stdin:
            with contextlib.suppress(OSError):  # it has stopped, which its client will notice
                self.process.stdin.write(b"\n")

    def connect(self) -> CtapHidDevice:
        self._devices.append(open_udp(self.port))
        return self._devices[-1]

    def log(self) -> str:
        """Return all that the key has written to standard error."""
        return self.log_file.read_bytes().decode(errors="replace")

    def __enter__(self) -> Self:
        try:
            self.plug_in()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.unplug()
        for device in self._devices:
            device.close()
        self._claim.close()
        self._scratch.cleanup()
