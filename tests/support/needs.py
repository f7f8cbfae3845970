"""What a test does on a machine that lacks something which ``.ci/run`` provides.

The tests count on Python, bash and the usual commands of a shell. Every other program is optional.
A test that starts one itself need say nothing, because ``optional_programs`` surrounds each test.
One that reaches a program through a shell, a namespace or another program calls ``programs`` first.
"""

import contextlib
import os
import shutil
import subprocess
import traceback

import pytest


def unmet(reason):
    """Skip the test. In CI it fails, since a skip there would go unnoticed."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def programs(*names):
    """Require these programs, each by its name on the PATH or by its whole path."""
    for name in names:
        if not shutil.which(name):
            unmet(_missing(name))


@contextlib.contextmanager
def optional_programs():
    """Take it as an unmet need if a test cannot start a program that it names without a path.

    If it is Qey that lets such an error through, that is a fault, and the test fails as usual.
    """
    try:
        yield
    except FileNotFoundError as error:
        frames = traceback.walk_tb(error.__traceback__)
        modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
        by_qey = any(module.partition(".")[0] == "qey" for module in modules)
        if modules[-1] != subprocess.__name__ or by_qey or os.sep in str(error.filename):
            raise
        unmet(_missing(error.filename))


def _missing(program):
    return f"{program or 'A program'} is missing; .ci/run installs it."
