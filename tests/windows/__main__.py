"""``make test-windows``: an owner's use of the zip, and the suite's tests on the zip's Python.

Arguments are paths of tests to run in place of these.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from image.common import PROJECT
from tests.windows import programs
from tools.release import windows
from tools.release.__main__ import WITHOUT_IMAGE

ZIP = WITHOUT_IMAGE / windows.ZIP
OWNER = "tests/windows/wine"
# Those that meet the system: its files, locks, sockets and threads.
SUITE = (
    "tests/hid/test_link.py",
    "tests/host/card/test_drive.py",
    "tests/host/client/test_silence_on_windows.py",
    "tests/storage/test_files.py",
    "tests/storage/test_released_formats.py",
    "tests/test_config.py",
)
# pip judges a requirement's markers by the system that it runs on, and so misses colorama.
_TEST_TOOLS = ("pytest", "colorama", "dilithium-py", "webauthn")


def main(arguments):
    chosen = arguments or [OWNER, *SUITE]
    owner = [path for path in chosen if path.startswith(OWNER)]
    rest = [path for path in chosen if path not in owner]
    with ThreadPoolExecutor() as pool, tempfile.TemporaryDirectory(prefix="qey-wine-") as scratch:
        age = pool.submit(programs.age)
        with booted(Path(scratch)) as wine:
            suite = rest and pool.submit(run_suite, wine, Path(scratch, "suite"), rest)
            failed = owner and run_owner(wine, age.result(), owner)
            if suite:
                print(suite.result().stdout)
            return bool(failed or (suite and suite.result().returncode))


@contextlib.contextmanager
def booted(scratch):
    """A new Windows, which sees no HID device of this machine. Yields the program that runs one."""
    directory = programs.wine()
    os.environ.pop("DISPLAY", None)
    os.environ.update(
        WINEPREFIX=str(scratch / "prefix"),
        WINEDEBUG="-all",
        WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,winebus.sys=",
        LC_ALL="C.UTF-8",  # which gives the code pages 1252 and 437
    )
    (scratch / "prefix").mkdir()
    # Wine's services start now, or they would hold a test's pipes open.
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run([directory / "wineserver", "--persistent"], check=True, **quiet)
    try:
        subprocess.run([directory / "wine64", "wineboot", "--init"], check=True, **quiet)
        yield directory / "wine64"
    finally:
        subprocess.run([directory / "wineserver", "--kill"])
        subprocess.run([directory / "wineserver", "--wait"])


def run_owner(wine, age, paths):
    variables = {"QEY_WINE": str(wine), "QEY_AGE": str(age), "QEY_ZIP": str(ZIP)}
    pytest = [sys.executable, "-m", "pytest", "-v", "--tb=short", *paths]
    return subprocess.run(pytest, cwd=PROJECT, env=os.environ | variables).returncode


def run_suite(wine, work, arguments):
    """Beside the tests there is no other Qey than the zip's."""
    shutil.unpack_archive(ZIP, work)
    home = work / "python"
    (home / f"{windows.STEM}._pth").unlink()  # the tests set Python's variables
    for wheel in windows.wheels(*_TEST_TOOLS):
        wheel.unpack(work / "tools")
    for name in "tests", "image/boot":
        shutil.copytree(PROJECT / name, work / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(PROJECT / "pyproject.toml", work)
    variables = os.environ | {"PYTHONPATH": f"Z:{home / 'packages'};Z:{work / 'tools'}"}
    variables.pop("CI", None)  # here a test does skip without its Linux program
    return subprocess.run(
        [wine, home / "python.exe", "-m", "pytest", "-q", "--tb=short", *arguments],
        cwd=work,
        env=variables,
        input="",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="cp1252",
        errors="replace",
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
