"""The key's process: ``qey run``, with three things that only a test's key has.

It runs as a file, ``_process.py SCRATCH BACKUP_FLAGS SIGNERS run ...``, to load no browser.
"""

import contextlib
import hashlib
import os
import shutil
import sys
import threading
from pathlib import Path

from qey import cli
from qey.crypto.algorithms import ALGORITHMS, Algorithm, CoseKey
from qey.crypto.engines import Engine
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


def _tell_signers(folder: Path) -> None:
    """While the folder exists, note in it the algorithm and the seed that sign each message.

    With them the test's process makes its wrong answers, so the key's own are always right.
    """

    def telling(number: int, algorithm: Algorithm) -> Algorithm:
        class Pair:
            def __init__(self, engine: Engine, seed: bytes) -> None:
                self._pair = algorithm.expand(engine, seed)
                self._note = f"{number} {seed.hex()}"

            def cose_parameters(self) -> CoseKey:
                return self._pair.cose_parameters()

            def sign(self, message: bytes) -> bytes:
                with contextlib.suppress(FileNotFoundError):
                    (folder / hashlib.sha256(message).hexdigest()).write_text(self._note)
                return self._pair.sign(message)

        return algorithm._replace(expand=Pair)

    ALGORITHMS.update({number: telling(number, each) for number, each in ALGORITHMS.items()})


if __name__ == "__main__":
    _end_with_the_test(Path(sys.argv[1]))
    _sign_backup_flags(Path(sys.argv[2]))
    _tell_signers(Path(sys.argv[3]))
    sys.exit(cli.main(sys.argv[4:]))
