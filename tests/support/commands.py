"""The ``qey`` command as a process."""

import shutil
import subprocess
import sys

from qey.host.folders import rights


def qey(*arguments, input="", env=None):
    return subprocess.run(
        [sys.executable, "-m", "qey", *map(str, arguments)],
        input=input,
        capture_output=True,
        encoding="utf-8",
        env=env,
        timeout=120,
    )


def refusal(result):
    """The one line that a command failed with."""
    lines = [line for line in result.stderr.splitlines() if not line.startswith("Warning")]
    assert result.returncode == 1, result
    assert len(lines) == 1, lines
    return lines[0]


def forget_rights():
    """From now on this is a computer that may refresh no backup."""
    shutil.rmtree(rights.location())


def snapshot(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != "lock"}
