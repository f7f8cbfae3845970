"""The key's process: ``qey run``, with two things that only a test's key has.

It runs as a file, ``_process.py SCRATCH BACKUP_FLAGS run ...``, so as not to load the browser.
"""

import os
import shutil
import sys
import threading
from pathlib import Path

from qey import cli
from qey.ctap import ceremony

_STDIN = 0


def _end_with_the_test(scratch: Path) -> None:
    """However the test's process ends, its end of our input closes. The button gets a copy."""
    from_test = os.dup(_STDIN)
    reader, to_button = os.pipe()
    os.dup2(reader, _STDIN)

    def relay() -> None:
        try:
            while typed := os.read(from_test, 4096):
                os.write(to_button, typed)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            os._exit(0)

    threading.Thread(target=relay, name="lifeline", daemon=True).start()


def _sign_backup_flags(file: Path) -> None:
    """From outside, so that the firmware holds no code that could make them untrue."""
    ceremony.backup_flags = lambda context, found: file.read_bytes()[0]


if __name__ == "__main__":
    _end_with_the_test(Path(sys.argv[1]))
    _sign_backup_flags(Path(sys.argv[2]))
    sys.exit(cli.main(sys.argv[3:]))
