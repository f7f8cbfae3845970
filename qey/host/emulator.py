"""An emulated key in a process of its own."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self

from fido2.hid import CtapHidDevice

from qey.errors import QeyError
from qey.host.connection import open_udp


class Emulator:
    """``qey run --transport udp``, on a free port that it keeps across replugs."""

    def __init__(self, state: Path, *flags: str, presence: str = "auto") -> None:
        self.state = state
        self.flags = [*flags]
        self.presence = presence
        self.port = 0
        self.process: subprocess.Popen[bytes] | None = None
        self._devices: list[CtapHidDevice] = []
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed by __exit__

    def plug_in(self) -> None:
        command = [sys.executable, "-P", "-m", "qey", "run", "--transport", "udp"]
        command += ["--port", str(self.port), "--state", str(self.state)]
        command += ["--presence", self.presence, *self.flags]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
        )
        assert self.process.stdout is not None
        ready = re.search(rb"ready on udp [\d.]+:(\d+)", self.process.stdout.readline())
        if ready is None:
            self.unplug()
            cause = self.log().strip().rpartition("\n")[2].removeprefix("qey: ")
            raise QeyError(f"The emulated key did not start: {cause}")
        self.port = int(ready[1])

    def unplug(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def replug(self) -> None:
        self.unplug()
        self.plug_in()

    def connect(self) -> CtapHidDevice:
        self._devices.append(open_udp(self.port))
        return self._devices[-1]

    def log(self) -> str:
        """All that the key has written to standard error."""
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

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
        self._log.close()
