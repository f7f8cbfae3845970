"""Runs the suite, as ``python -m tools.conformance [--usb]``."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import pytest

from qey.errors import QeyError
from qey.host.client.connection import open_usb, require_qey
from qey.host.client.emulator import Emulator
from tools.conformance import source
from tools.conformance.plugins import EmulatedKey, OnlyQey, Verdict

# They test a proposed signing extension, which is in no version of CTAP.
PREVIEWS = ("test_preview_sign.py", "test_sign_extension_v4.py")

WARNING = """\
This ERASES the Qey that is plugged in: every passkey, every other credential, and the PIN.
The key must have no PIN to begin with (run `qey reset` first).
You will be asked for about a hundred touches, and to unplug and replug the key about ten times."""


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.conformance", epilog="Other arguments go to pytest."
    )
    parser.add_argument("--usb", action="store_true", help="test and erase the Qey on USB")
    args, for_pytest = parser.parse_known_args()
    try:
        if args.usb:
            _confirm()
        return _run(source.download(), args.usb, for_pytest)
    except QeyError as error:
        print(error, file=sys.stderr)
        return 1


def _confirm() -> None:
    with contextlib.closing(open_usb()) as device:
        require_qey(device)
    print(WARNING)
    print("Type ERASE to go on: ", end="", flush=True)
    if sys.stdin.readline().strip() != "ERASE":
        raise QeyError("Not confirmed; nothing was done to the key.")


def _run(archive: Path, usb: bool, for_pytest: list[str]) -> int:
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        root = Path(directory)
        source.unpack_tests(archive, root)
        suite = root / "tests" / "device"
        key = OnlyQey() if usb else EmulatedKey(stack.enter_context(Emulator(root / "key")))
        verdict = Verdict()
        ignored = [f"--ignore={suite / name}" for name in PREVIEWS]
        options = ["-q", "-rs", "--tb=short", "-W", "ignore::DeprecationWarning", *ignored]
        status = pytest.main([str(suite), *options, *for_pytest], plugins=[key, verdict])
    print(verdict.summary())
    finished = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    return 0 if finished and verdict.holds() else 1


sys.exit(main())
