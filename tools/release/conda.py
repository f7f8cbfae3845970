"""Fetches packages of conda-forge with micromamba."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import NamedTuple

from image.common import CACHE, BuildError, run

HOME = CACHE.with_name("release")


class Package(NamedTuple):
    name: str
    version: str
    sha256: str
    licence: str
    files: Path  # with the licence's text in info/licenses, if it has one


def environment(*arguments: str) -> Path:
    """Return a conda environment, which is made once for these packages and options."""
    prefix = HOME / f"conda-{hashlib.sha256(repr(arguments).encode()).hexdigest()[:16]}"
    if not (prefix / "made").exists():
        if not shutil.which("micromamba"):
            raise BuildError("First install micromamba, which fetches Python from conda-forge.")
        shutil.rmtree(prefix, ignore_errors=True)
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix]
        create += ["--override-channels", "--channel=conda-forge"]
        # With packages of its own, so that several can be made at once.
        run(*create, *arguments, CONDA_PKGS_DIRS=f"{prefix}-packages")
        (prefix / "made").touch()
    return prefix


def for_windows(lock: Path) -> list[Package]:
    """Fetch the locked packages for Windows, and check their hashes.

    Each line of the lock is ``name=version=build sha256``.
    """
    pins = dict(line.split() for line in lock.read_text().splitlines() if not line.startswith("#"))
    prefix = environment("--platform=win-64", "--no-deps", *pins)
    packages = []
    for pin, sha256 in pins.items():
        record = json.loads((prefix / f"conda-meta/{pin.replace('=', '-')}.json").read_text())
        if record["sha256"] != sha256:
            raise BuildError(f"{pin} does not have the hash that {lock} gives.")
        files = Path(record["extracted_package_dir"])
        packages.append(
            Package(record["name"], record["version"], sha256, record["license"], files)
        )
    return packages
