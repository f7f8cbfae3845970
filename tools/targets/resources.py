"""Measures the key's memory, and what it does when idle, as Linux accounts for them."""

import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from qey.host.client.emulator import Emulator
from qey.host.terminal import progress
from tools.targets.client import Client, registration
from tools.targets.launch import emulator
from tools.targets.result import Result

_HAS_PROC = sys.platform == "linux"
NEEDS_LINUX = "needs Linux"
_TICKS_PER_SECOND = 100  # USER_HZ
_IDLE_SECONDS = 3
_SETTLING_SECONDS = 0.2


def resident(key: Emulator, passkeys: int) -> Result:
    """Measure the memory that is resident now.

    The peak is that of Argon2id at the first PIN, whatever the store holds.
    """
    name = f"Resident MiB with {passkeys:,} passkeys"
    if not _HAS_PROC:
        return Result(name, None, 60, NEEDS_LINUX)
    now = _field(_proc(key) / "status", "VmRSS") / 1024
    return Result(name, now, 60, f"after listing; {peak_mib(key):.0f} during Argon2id")


def peak_mib(key: Emulator) -> float | None:
    """Return the most memory that was resident since the key was plugged in."""
    assert key.process is not None
    return peak_mib_of(key.process.pid)


def peak_mib_of(process: int | str) -> float | None:
    return _field(Path(f"/proc/{process}/status"), "VmHWM") / 1024 if _HAS_PROC else None


def idle(directory: Path) -> Iterator[Result]:
    """Measure an idle key's wake-ups and CPU time.

    A loop that sleeps briefly shows as wake-ups, and one that never sleeps as CPU time.
    """
    wake_ups = busy = None
    if _HAS_PROC:
        with emulator(directory / "idle") as key, Client(key.port) as client:
            client.ask(registration("ES256"))  # whatever a request sets going must stop again
            time.sleep(_SETTLING_SECONDS)
            sleeps, ticks = _sleeps(key), _ticks(key)
            for _ in progress("Idle", _IDLE_SECONDS):
                time.sleep(1)
            wake_ups = (_sleeps(key) - sleeps) / _IDLE_SECONDS
            busy = 100 * (_ticks(key) - ticks) / _TICKS_PER_SECOND / _IDLE_SECONDS
    detail = f"all threads, over {_IDLE_SECONDS} s" if _HAS_PROC else NEEDS_LINUX
    yield Result("Idle wake-ups per second", wake_ups, 5, detail)
    yield Result("Idle CPU, per cent", busy, 1, detail)


def _proc(key: Emulator) -> Path:
    assert key.process is not None
    return Path(f"/proc/{key.process.pid}")


def _sleeps(key: Emulator) -> int:
    threads = _proc(key).glob("task/*/status")
    return sum(_field(status, "voluntary_ctxt_switches") for status in threads)


def _ticks(key: Emulator) -> int:
    """Add up utime and stime, the 14th and 15th fields of proc_pid_stat(5)."""
    after_name = (_proc(key) / "stat").read_text().rpartition(")")[2].split()
    return int(after_name[11]) + int(after_name[12])


def _field(status: Path, name: str) -> int:
    [value] = re.findall(rf"^{name}:\s*(\d+)", status.read_text(), re.MULTILINE)
    return int(value)
