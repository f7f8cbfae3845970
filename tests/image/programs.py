"""Debian 13's programs for this machine, unpacked and not installed."""

import functools
import hashlib
import tempfile
from pathlib import Path

from image.common import CACHE, locked, run
from image.debian import Archive

_PACKAGES = ("libsimavrparts1",)
_ALONE = ("console-setup-linux", "libsimavr-dev", "meson")  # a font, headers, and for QEMU's build


def cached(name, inputs, make):
    """Return a directory that ``make`` has filled, once for each value of the bytes ``inputs``."""
    directory = CACHE / f"{name}-{hashlib.sha256(inputs).hexdigest()[:16]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with locked(CACHE / f"{name}.lock"):  # Pis that run side by side all ask at once
        if not directory.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                (draft := Path(scratch, name)).mkdir()
                make(draft)
                draft.rename(directory)
    return directory


@functools.cache
def root():
    return cached("programs", " ".join(_PACKAGES + _ALONE).encode(), _unpack)


def _unpack(directory):
    archive = Archive(run("dpkg", "--print-architecture").strip())
    for package in archive.fetch(*archive.with_dependencies(*_PACKAGES), *_ALONE):
        package.unpack(directory)


def libraries():
    return min(root().glob("usr/lib/*-linux-*/ld-linux*")).parent


def command(program):
    """Return the words that run ``program`` on Debian 13's own libraries."""
    return [min(libraries().glob("ld-linux*")), "--library-path", libraries(), program]
