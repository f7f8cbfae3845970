"""Starting a process that answers on loopback UDP."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError

_ROOT = Path(__file__).parents[2]
# An installed key has its bytecode, so a checkout must not be timed compiling it at every start.
_ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
QEY = (sys.executable, "-m", "qey")


class Running(NamedTuple):
    pid: int
    port: int


def run_arguments(state: Path, engine: str = "cryptography") -> list[str]:
    emulated = ["--transport", "udp", "--port", "0", "--presence", "auto"]
    return ["run", *emulated, "--engine", engine, "--state", str(state.absolute())]


@contextlib.contextmanager
def launch(*command: str) -> Iterator[Running]:
    """Enter as soon as the process prints the line that says where it is ready."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command, cwd=_ROOT, env=_ENVIRONMENT, stdout=subprocess.PIPE, stderr=log
        ) as process,
    ):
        try:
            assert process.stdout is not None
            ready = re.search(rb"ready on udp [\d.]+:(\d+)", process.stdout.readline())
            if ready is None:
                process.wait()
                log.seek(0)
                cause = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise QeyError(f"A process to be measured did not start: {cause}")
            yield Running(process.pid, int(ready[1]))
        finally:
            process.kill()


def launch_key(
    state: Path, engine: str = "cryptography"
) -> contextlib.AbstractContextManager[Running]:
    return launch(*QEY, *run_arguments(state, engine))
