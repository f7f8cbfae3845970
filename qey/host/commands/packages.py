"""Says how to get a package that a command needs and this installation of Qey does not have."""

import importlib.util
import sys

# By the name of the module. An installed Pi has none of these, and ecdsa is an extra everywhere.
_PACKAGES = {
    "ecdsa": "ecdsa",
    "flask": "flask",
    "PIL": "pillow",
    "shtab": "shtab",
    "tomlkit": "tomlkit",
    "zxingcpp": "zxing-cpp",
}


def how_to_get(module: str | None) -> str | None:
    """Say which package has a missing module, and what to do. Return None for any other module."""
    package = _PACKAGES.get((module or "").partition(".")[0])
    if package is None:
        return None
    needs = f"This command needs the Python package {package}"
    if importlib.util.find_spec("pip"):
        return f"{needs}; run {sys.executable} -m pip install {package}, and try again."
    # The installer's environment and the Windows zip have no pip, and hold only locked packages.
    return f"{needs}, which this Qey comes without; install Qey with pip on your computer for it."
