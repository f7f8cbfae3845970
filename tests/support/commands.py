"""The ``qey`` command as a process."""

import subprocess
import sys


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


def snapshot(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != "lock"}
