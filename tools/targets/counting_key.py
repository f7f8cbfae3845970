"""Runs a key that adds a byte to the file TALLY for each decryption.

Run it as ``python -m tools.targets.counting_key TALLY run ...``.
"""

import sys
from unittest import mock

from qey import cli
from qey.crypto.symmetric import Seal


def main(tally_path: str, *arguments: str) -> int:
    really_open = Seal.open

    def counted(seal: Seal, sealed: bytes, context: bytes) -> bytes | None:
        tally.write(b".")
        return really_open(seal, sealed, context)

    with open(tally_path, "wb", buffering=0) as tally, mock.patch.object(Seal, "open", counted):
        return cli.main(arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
