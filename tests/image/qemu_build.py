"""Builds Debian 13's QEMU with only the Pi in it, and with a USB controller that is a device."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from image.common import CACHE, BuildError, require_packages, run
from image.debian import Archive
from tests.image import programs

_HERE = Path(__file__).parent
_PATCH, _MODEL = _HERE / "qemu.patch", _HERE / "dwc2-device.c"
_PROGRAM = "qemu-system-aarch64"
_OPTIONS = (
    *("--target-list=aarch64-softmmu", "--without-default-features", "--without-default-devices"),
    *("--with-devices-aarch64=qey", "--enable-tpm", "--enable-fdt=system", "--disable-download"),
    *("--disable-debug-info", "--disable-werror", "--disable-install-blobs"),
    *("--disable-qom-cast-debug", "--disable-stack-protector"),
)


@functools.cache
def program():
    inputs = b"\0".join([_PATCH.read_bytes(), _MODEL.read_bytes(), *map(str.encode, _OPTIONS)])
    return programs.cached("qemu", inputs, _build) / _PROGRAM


def _build(directory):
    require_packages(_HERE / "needs.txt")
    print("Compiling QEMU, which takes some minutes the first time...", file=sys.stderr)
    meson = {"PYTHONPATH": str(programs.root() / "usr/lib/python3/dist-packages")}
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        tree, out = Archive("source").unpack_source("qemu", Path(scratch)), Path(scratch, "out")
        run("patch", "--strip=1", "--fuzz=0", "--forward", "--input", _PATCH, cwd=tree)
        shutil.copy(_MODEL, tree / "hw/usb")
        out.mkdir()
        run(tree / "configure", f"--python={sys.executable}", *_OPTIONS, cwd=out, **meson)
        run("ninja", f"-j{os.cpu_count()}", _PROGRAM, cwd=out, **meson)
        shutil.copy(out / _PROGRAM, directory)


if __name__ == "__main__":
    try:
        program()
    except BuildError as error:
        sys.exit(str(error))
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.stdout[-2000:]}{error.stderr}{error.cmd[0]} failed.")
