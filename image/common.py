"""Provides what every step of the build uses."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qey/image"

# Every file's time: 2026-01-01. The Pi has no clock, and the key needs none.
EPOCH = 1767225600
# The user and the group that the key runs as.
QEY_ID = 900

_SETTLED = {
    "PATH": os.environ.get("PATH", "") + ":/usr/sbin:/sbin",
    "LC_ALL": "C",
    "TZ": "UTC",
    "SOURCE_DATE_EPOCH": str(EPOCH),
    "E2FSPROGS_FAKE_TIME": str(EPOCH),
}


def run(*command, cwd=None, stdin="", **variables):
    """Run a program, and return its output. What it complains of is shown only if it fails."""
    return subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | _SETTLED | variables,
        input=stdin,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


@contextlib.contextmanager
def locked(path):
    """Hold a lock on this file, after waiting for any other build that has it."""
    import fcntl  # which Windows lacks, and its tests load this module

    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def require_packages(listing):
    """Raise BuildError unless every package that the file ``listing`` names is installed."""
    if not shutil.which("dpkg-query"):
        raise BuildError("The image is built on Debian or Ubuntu.")
    known = run("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n")
    needed = listing.read_text().split()
    if missing := [name for name in needed if f"installed {name}" not in known.splitlines()]:
        raise BuildError(f"First run: sudo apt install {' '.join(missing)}")


class BuildError(Exception):
    """Ends the build, with one sentence that gives the cause."""
