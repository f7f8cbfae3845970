"""C libraries that stand between a process and its card."""

import os
import subprocess
import sys

import pytest


def environment(source, directory):
    if sys.platform != "linux":
        pytest.skip("A failing card is made by a preloaded C library.")
    library = directory / source.with_suffix(".so").name
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return os.environ | {"LD_PRELOAD": str(library)}
