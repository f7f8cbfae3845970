"""``qey test-key`` offers an emulated key to any language, on standard input and output."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from qey.errors import QeyError
from qey.testing import _attachment, _lines
from qey.testing._errors import WebAuthnError
from qey.testing._key import EmulatedKey


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--state", type=Path, metavar="DIR", help="keep the key here between runs")
    parser.add_argument("--pin", help="what the person types; a new key starts with it")
    parser.add_argument(
        "--script",
        action="store_true",
        help="only print the script that passes a page's requests to its function qeyAsk",
    )
    parser.set_defaults(run=_serve)


def _serve(args: argparse.Namespace) -> None:
    if args.script:
        print(_attachment.script_for("qeyAsk"))
        return
    try:
        with EmulatedKey(state=args.state, pin=args.pin) as key:
            for line in _read_lines(sys.stdin.buffer):
                print(json.dumps(_reply(key, line)), flush=True)
    except WebAuthnError as error:
        raise QeyError(f"The emulated key did not take the PIN: {error.reason}") from None


def _reply(key: EmulatedKey, line: bytes) -> object:
    try:
        return _lines.perform(key, _lines.parse(line))
    except WebAuthnError as error:
        return _lines.refusal(error)


def _read_lines(source: BinaryIO) -> Iterator[bytes]:
    """Yield each line. One that is too long is cut just past the limit, and its rest is dropped."""
    while line := source.readline(_lines.MAX_SIZE + 1):
        yield line.removesuffix(b"\n")
        while line and not line.endswith(b"\n"):
            line = source.readline(_lines.MAX_SIZE)
