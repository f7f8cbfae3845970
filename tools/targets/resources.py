"""The key's memory, and what it does when idle, as Linux accounts for them."""

import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from qey.host.bench.terminal import progress
from tools.targets.client import Client, registration
from tools.targets.launch import launch_key
from tools.targets.result import Result

_HAS_PROC = sys.platform == "linux"
_NEEDS_LINUX = "needs Linux"
_TICKS_PER_SECOND = 100  # USER_HZ
_IDLE_SECONDS = 3
_SETTLING_SECONDS = 0.2


def resident(pid: int, passkeys: int) -> Result:
    name, limit = f"Resident MiB with {passkeys:,} passkeys", 60
    if not _HAS_PROC:
        return Result(name, None, limit, _NEEDS_LINUX)
    peak = _field(Path(f"/proc/{pid}/status"), "VmHWM") / 1024
    return Result(name, peak, limit, "the peak, over sign-ins and listing")


def idle(directory: Path) -> Iterator[Result]:
    """A loop that sleeps briefly shows as wake-ups, and one that never sleeps as CPU time."""
    wake_ups = busy = None
    if _HAS_PROC:
        with launch_key(directory / "idle") as key, Client(key.port) as client:
            client.ask(registration("ES256"))  # whatever a request sets going must stop again
            time.sleep(_SETTLING_SECONDS)
            sleeps, ticks = _sleeps(key.pid), _ticks(key.pid)
            for _ in progress("Idle", _IDLE_SECONDS):
                time.sleep(1)
            wake_ups = (_sleeps(key.pid) - sleeps) / _IDLE_SECONDS
            busy = 100 * (_ticks(key.pid) - ticks) / _TICKS_PER_SECOND / _IDLE_SECONDS
    detail = f"all threads, over {_IDLE_SECONDS} s" if _HAS_PROC else _NEEDS_LINUX
    yield Result("Idle wake-ups per second", wake_ups, 5, detail)
    yield Result("Idle CPU, per cent", busy, 1, detail)


def _sleeps(pid: int) -> int:
    threads = Path(f"/proc/{pid}/task").glob("*/status")
    return sum(_field(status, "voluntary_ctxt_switches") for status in threads)


def _ticks(pid: int) -> int:
    """utime and stime, the 14th and 15th fields of proc_pid_stat(5)."""
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(after_name[11]) + int(after_name[12])


def _field(status: Path, name: str) -> int:
    [value] = re.findall(rf"^{name}:\s*(\d+)", status.read_text(), re.MULTILINE)
    return int(value)
