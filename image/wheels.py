"""Fetches the Python libraries, which are the installer's locked wheels."""

import hashlib
import re
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from image.common import CACHE, PROJECT, run

LOCK = PROJECT / "install/requirements.txt"
_PLATFORMS = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 42))]


class Wheel(NamedTuple):
    name: str
    version: str
    sha256: str
    file: Path

    def unpack(self, directory):
        with zipfile.ZipFile(self.file) as wheel:
            wheel.extractall(directory)


def fetch(*names):
    locked = LOCK.read_text().replace("\\\n", " ")
    pins = "".join(re.findall(rf"^(?:{'|'.join(names)})==.*\n", locked, re.MULTILINE))
    directory = CACHE / "wheels" / hashlib.sha256(pins.encode()).hexdigest()[:16]
    with tempfile.NamedTemporaryFile("w") as requirements:
        print(pins, file=requirements, flush=True)
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--require-hashes"]
        pip += ["--only-binary=:all:", "--python-version=3.13", f"--dest={directory}"]
        pip += [f"--platform={platform}_aarch64" for platform in _PLATFORMS]
        run(*pip, "--requirement", requirements.name)
    return [
        Wheel(*file.name.split("-")[:2], hashlib.sha256(file.read_bytes()).hexdigest(), file)
        for file in sorted(directory.iterdir())
    ]
