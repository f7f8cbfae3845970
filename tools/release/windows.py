"""Builds the zip for Windows: a launcher for each command, and a Python that only they use.

It is a plain folder and no frozen program, because Qey starts itself with ``python -m qey``.
"""

import hashlib
import io
import shutil
import sys
import time
import tomllib
import zipfile
from collections.abc import Iterable
from pathlib import Path

from image.common import EPOCH, PROJECT, run
from image.wheels import Wheel
from qey import __version__
from tools.release import conda

ZIP = "qey-windows.zip"
PYTHON = "3.13"
STEM = f"python{PYTHON.replace('.', '')}"

_HERE = Path(__file__).parent
# Windows 10 has the rest of the C runtime.
_BINARIES = {
    "python": ["python.exe", "python3*.dll", "DLLs/*.pyd"],
    "vc14_runtime": ["vcruntime140.dll", "vcruntime140_1.dll"],
}
_UNUSED_MODULES = ("*_test*", "_tkinter*", "xxlimited*", "winsound*")
_UNUSED_LIBRARY = ("__pycache__", "ensurepip", "idlelib", "lib2to3", "pydoc_data", "site-packages")
_UNUSED_LIBRARY += ("test", "tkinter", "turtle*", "venv")


def build(path: Path, qey: Path, scratch: Path) -> None:
    print("Assembling the zip for Windows...", flush=True)
    packages = conda.for_windows(_HERE / "python.txt")
    libraries = wheels("--require-hashes", "--no-deps", "-r", _HERE / "requirements.txt")
    [distlib] = wheels("--require-hashes", "-r", _HERE / "launcher.txt")

    folder = scratch / "windows"
    _add_python(folder / "python", packages, scratch)
    for wheel in (qey, *(library.file for library in libraries)):
        shutil.unpack_archive(wheel, folder / "python/packages", "zip")
    _compile(folder / "python/packages")
    _add_launchers(folder, distlib)
    _add_licences(folder / "licences", packages, [*libraries, distlib])
    (folder / "README.txt").write_text((_HERE / "README.txt").read_text(), newline="\r\n")
    path.write_bytes(_zipped(_files(folder, "*")))


def wheels(*wanted: str | Path) -> list[Wheel]:
    """Download the wheels for this Python on Windows. ``wanted`` is as pip takes it."""
    asked = [each.read_text() if isinstance(each, Path) else each for each in wanted]
    directory = conda.HOME / f"wheels-{hashlib.sha256(repr(asked).encode()).hexdigest()[:16]}"
    pip = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", f"--dest={directory}"]
    run(*pip, f"--python-version={PYTHON}", "--platform=win_amd64", *wanted)
    return [
        Wheel(*file.name.split("-")[:2], hashlib.sha256(file.read_bytes()).hexdigest(), file)
        for file in sorted(directory.iterdir())
    ]


def _add_python(home: Path, packages: list[conda.Package], scratch: Path) -> None:
    home.mkdir(parents=True)
    for package in packages:
        for pattern in _BINARIES.get(package.name, ["Library/bin/*.dll"]):
            for file in package.files.glob(pattern):
                if not any(map(file.match, _UNUSED_MODULES)):
                    shutil.copyfile(file, home / file.name)

    [python] = (package for package in packages if package.name == "python")
    library = scratch / "library"
    shutil.copytree(python.files / "Lib", library, ignore=shutil.ignore_patterns(*_UNUSED_LIBRARY))
    _compile(library, "-b")
    (home / f"{STEM}.zip").write_bytes(_zipped(_files(library, "*.pyc"), zipfile.ZIP_STORED))
    # With this file, Python heeds neither the registry nor any other Python's variables.
    (home / f"{STEM}._pth").write_text(f"{STEM}.zip\n.\npackages\n")


def _compile(directory: Path, *options: str) -> None:
    """Compile the modules ahead of time, as the folder may be one that its user cannot write to."""
    compiler = conda.environment(f"python={PYTHON}") / "bin/python"
    options += ("-q", "-s", str(directory), "--invalidation-mode=unchecked-hash")
    run(compiler, "-m", "compileall", *options, directory, PYTHONHASHSEED="0")


def _add_launchers(folder: Path, distlib: Wheel) -> None:
    """Write an .exe for each of the project's commands.

    A launcher runs the zip at its own end, with the Python that the line before it names.
    """
    launcher = zipfile.Path(distlib.file, "distlib/t64.exe").read_bytes()
    launcher += b"#!<launcher_dir>\\python\\python.exe\r\n"
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    for command, target in project["scripts"].items():
        module, function = target.split(":")
        script = f"from {module} import {function}\nraise SystemExit({function}())\n"
        program = _zipped({"__main__.py": script.encode()})
        (folder / f"{command}.exe").write_bytes(launcher + program)


def _add_licences(folder: Path, packages: list[conda.Package], libraries: Iterable[Wheel]) -> None:
    lines = [f"Beside Qey {__version__}, this zip holds parts of these. Each folder has the terms."]
    for package in packages:
        lines.append(
            f"{package.name} {package.version} ({package.licence}) sha256:{package.sha256}"
        )
        if package.licence != "blessing":  # SQLite is in the public domain
            shutil.copytree(package.files / "info/licenses", folder / package.name)
    for wheel in libraries:
        lines.append(f"{wheel.name} {wheel.version} sha256:{wheel.sha256}")
        (folder / wheel.name).mkdir()
        with zipfile.ZipFile(wheel.file) as archive:
            for member in map(Path, archive.namelist()):
                if member.match("*.dist-info/*/*") or member.match("*.dist-info/LICEN*"):
                    (folder / wheel.name / member.name).write_bytes(archive.read(str(member)))
    (folder / "contents.txt").write_text("\n".join([*lines, ""]), newline="\r\n")


def _files(directory: Path, pattern: str) -> dict[str, bytes]:
    found = filter(Path.is_file, directory.rglob(pattern))
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in found}


def _zipped(files: dict[str, bytes], compression: int = zipfile.ZIP_DEFLATED) -> bytes:
    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name, time.gmtime(EPOCH)[:6]), content, compression)
    return whole.getvalue()
