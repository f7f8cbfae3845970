"""A TPM for the tests: an swtpm of their own, on a socket in a private directory."""

import contextlib
import importlib.util
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import needs

STATE = "tpm2-00.permall"


class Swtpm:
    """Its state lasts in ``directory``. Like a Pi's chip, it waits for TPM2_Startup."""

    def __init__(self, directory):
        needs.programs("swtpm", "tpm2_clear")  # the second stands for all of tpm2-tools
        if not importlib.util.find_spec("tpm2_pytss"):
            needs.unmet("tpm2-pytss is missing; .ci/tpm installs it")
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self._sockets = tempfile.TemporaryDirectory(prefix="qey-tpm-")  # whose path must be short
        self.socket = Path(self._sockets.name, "tpm")
        self.tcti = f"swtpm:path={self.socket}"
        self._process = None
        self.start()

    def start(self):
        control = f"{self.socket}.ctrl"
        self._process = subprocess.Popen(
            [
                *("swtpm", "socket", "--tpm2", "--flags=not-need-init"),
                f"--tpmstate=dir={self.directory}",
                f"--server=type=unixio,path={self.socket}",
                f"--ctrl=type=unixio,path={control}",
            ],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # it tells of every connection
        )
        while not (_listens(self.socket) and _listens(control)):
            assert self._process.poll() is None, "swtpm has stopped"
            time.sleep(0.002)

    def stop(self):
        """Without warning, as an unplug does."""
        self._process.kill()
        self._process.wait()

    def cut(self):
        self.stop()
        self.start()

    @property
    def state(self):
        return (self.directory / STATE).read_bytes()

    def become(self, state):
        """Power up as the chip that had this state, or as a new one."""
        self.stop()
        (self.directory / STATE).unlink(missing_ok=True)
        if state:
            (self.directory / STATE).write_bytes(state)
        self.start()

    def tool(self, name, *arguments, stdin=b""):
        """Run one of tpm2-tools on this chip."""
        return subprocess.run(
            [f"tpm2_{name}", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            cwd=self._sockets.name,
            env=os.environ | {"TPM2TOOLS_TCTI": self.tcti},
        )

    def close(self):
        self.stop()
        self._sockets.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


@contextlib.contextmanager
def for_qemu(directory):
    """Yield the socket of a chip that QEMU powers up, and that loses its power afterwards."""
    directory.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="qey-tpm-") as sockets:
        control = Path(sockets, "control")
        options = f"--tpmstate=dir={directory}", f"--ctrl=type=unixio,path={control}"
        with subprocess.Popen(["swtpm", "socket", "--tpm2", *options]) as process:
            try:
                while not control.exists():
                    assert process.poll() is None, "swtpm has stopped"
                    time.sleep(0.01)
                yield control
            finally:
                process.kill()


def _listens(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0
