"""Debian 13's programs for this machine, unpacked and not installed.

QEMU 10 has the Pi's I2C controller, which Debian 12's lacks.
"""

import fcntl
import functools
import hashlib
import tempfile
from pathlib import Path

from image.common import CACHE, run
from image.debian import Archive

_PACKAGES = ("qemu-system-arm", "libsimavrparts1")
_ALONE = ("console-setup-linux", "libsimavr-dev")  # for the font, and for headers


@functools.cache
def root():
    name = hashlib.sha256(" ".join(_PACKAGES + _ALONE).encode()).hexdigest()[:16]
    directory = CACHE / f"programs-{name}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "programs.lock").open("w") as lock:  # Pis that run side by side all ask at once
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            _unpack(directory)
    return directory


def _unpack(directory):
    archive = Archive(run("dpkg", "--print-architecture").strip())
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        for package in archive.fetch(*archive.with_dependencies(*_PACKAGES), *_ALONE):
            package.unpack(Path(scratch, "root"))
        Path(scratch, "root").rename(directory)


def libraries():
    return min(root().glob("usr/lib/*-linux-*/ld-linux*")).parent


def command(program):
    """``program`` is a path, or a name in usr/bin. It runs on Debian 13's own libraries."""
    return [
        min(libraries().glob("ld-linux*")),
        "--library-path",
        libraries(),
        root() / "usr/bin" / program,
    ]
