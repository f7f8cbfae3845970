"""Starts what is measured: the emulator, a yardstick, or a key inside a program that counts."""

import contextlib
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.host.client.emulator import Emulator

ROOT = Path(__file__).parents[2]


class Running(NamedTuple):
    port: int


def emulator(state: Path, *flags: str, engine: str = "cryptography") -> Emulator:
    return Emulator(state, "--engine", engine, *flags)


def run_arguments(state: Path) -> list[str]:
    emulated = ["--transport", "udp", "--port", "0", "--presence", "auto"]
    return ["run", *emulated, "--engine", "cryptography", "--state", str(state.absolute())]


@contextlib.contextmanager
def launch(*command: str) -> Iterator[Running]:
    """Enter as soon as the process prints the line that says where it is ready."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            assert process.stdout is not None
            ready = re.search(rb"ready on udp [\d.]+:(\d+)", process.stdout.readline())
            if ready is None:
                process.wait()
                log.seek(0)
                cause = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise QeyError(f"A process to be measured did not start: {cause}")
            yield Running(int(ready[1]))
        finally:
            process.kill()
