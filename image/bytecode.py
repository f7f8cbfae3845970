"""Compiles Python ahead of time, with Debian's own Python 3.13 for the machine that builds."""

import tempfile
from pathlib import Path

from image.common import run
from image.debian import Archive

_PACKAGES = (
    "python3.13-minimal",
    "libpython3.13-minimal",
    "libpython3.13-stdlib",
    "libc6",
    "libexpat1",
    "zlib1g",
)
_STANDARD_LIBRARY = "usr/lib/python3.13/"


def compile_all(root):
    """Replace each module's source with its bytecode, so that an import reads little."""
    with tempfile.TemporaryDirectory() as scratch:
        usr = Path(scratch, "usr")
        for package in Archive(run("dpkg", "--print-architecture").strip()).fetch(*_PACKAGES):
            package.unpack(usr.parent)
        loader = min(usr.glob("lib/*-linux-*/ld-linux*"))
        python = [loader, "--library-path", loader.parent, usr / "bin/python3.13", "-SPB"]
        python += ["-Xno_debug_ranges", "-m", "compileall", "-qbf", "-s", root, "-p", "/"]
        python += ["--invalidation-mode=unchecked-hash"]
        environment = {"PYTHONHOME": str(usr), "PYTHONHASHSEED": "0"}
        run(*python, "-x", _STANDARD_LIBRARY, root, **environment)
        # It alone loses its docstrings, and with them its assertions.
        run(*python, "-o2", root / _STANDARD_LIBRARY, **environment)
    for source in list(root.rglob("*.py")):
        source.unlink()
