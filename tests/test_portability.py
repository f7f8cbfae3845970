"""The emulator and its tests on a Python that has no Linux-only module."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# Stands in for Windows in every process started. msvcrt's lock is the one thing that it adds.
SITECUSTOMIZE = """
import asyncio, ctypes, getpass, shutil, subprocess, tempfile, sys, types, os, select, socket
from fcntl import LOCK_EX, LOCK_NB, flock
import cryptography.hazmat.primitives.ciphers, fido2.hid, pytest

for name in ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty", "RPi", "syslog"):
    sys.modules[name] = None
for owner, names in [
    (os, "fdatasync fork geteuid O_DIRECTORY O_NONBLOCK seteuid statvfs"),
    (select, "epoll poll"),
    (socket, "AF_UNIX MSG_DONTWAIT"),
]:
    for name in names.split():
        delattr(owner, name)

class AsOnWindows(types.ModuleType):
    platform = "win32"
    def __getattr__(self, name):
        return getattr(sys, name)

def locking(file, mode, size):
    flock(file, mode)

import builtins
real_import = builtins.__import__
def import_for_qey(name, globals=None, *rest, **more):
    if (globals or {}).get("__name__", "").partition(".")[0] in ("qey", "tests"):
        if name == "sys":
            return AsOnWindows("sys")
        if name == "msvcrt":
            return types.SimpleNamespace(LK_NBLCK=LOCK_EX | LOCK_NB, locking=locking)
    return real_import(name, globals, *rest, **more)
builtins.__import__ = import_for_qey
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the whole suite shows this.")
def test_demo_and_protocol_tests_run_with_linux_modules_blocked(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    env = os.environ | {"PYTHONPATH": str(tmp_path)}

    def python(*arguments):
        root = Path(__file__).parents[1]
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=env, cwd=root, capture_output=True, text=True)

    assert "ModuleNotFoundError" in python("-c", "import fcntl").stderr
    assert python("-m", "pytest", "--collect-only", "-q").returncode == 0
    chosen = "test_demo or test_reset_erases or longest_message or test_all_cancel"
    result = python("-m", "pytest", "-q", "-k", f"({chosen}) and not portability")
    assert "4 passed" in result.stdout, result.stdout + result.stderr
