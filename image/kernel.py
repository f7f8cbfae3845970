"""Builds the kernel, with init inside it, and its device tree, once for each set of inputs."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from image.common import CACHE, EPOCH, HERE, BuildError, run

INPUTS = HERE / "linux"
COMPILER = "aarch64-linux-gnu-gcc"
DEVICE_TREE = "bcm2837-rpi-zero-2-w.dtb"
TREE = CACHE / "linux"

_MAKE = (
    "make",
    f"--jobs={os.cpu_count()}",
    "ARCH=arm64",
    "CROSS_COMPILE=aarch64-linux-gnu-",
    "KBUILD_BUILD_HOST=qey",
    "KBUILD_BUILD_USER=qey",
    "KBUILD_BUILD_VERSION=1",
    f"KBUILD_BUILD_TIMESTAMP=@{EPOCH}",
)
_BOOT = "arch/arm64/boot"
_INITRAMFS = """\
dir /dev 755 0 0
nod /dev/console 600 0 0 c 5 1
dir /boot 755 0 0
dir /system 755 0 0
file /init qey-init 755 0 0
"""


def compiler_version():
    return run(COMPILER, "--version").splitlines()[0]


def build(source):
    """Build the kernel unless it is cached, and return its directory.

    That holds Image, the device tree, config, System.map and the tests' modules.
    """
    inputs = [Path(__file__), *sorted(INPUTS.iterdir())]
    built = CACHE / f"kernel-{_digest(source.sha256 + compiler_version(), inputs)}"
    if built.exists():
        return built
    print("Compiling the kernel, which takes some minutes the first time...", flush=True)
    _unpack(source)
    _configure()
    _compile()
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        draft = Path(scratch, "kernel")
        draft.mkdir()
        _collect(draft)
        draft.rename(built)
    return built


def _digest(text, files):
    digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    return hashlib.sha256(" ".join([text, *digests]).encode()).hexdigest()[:16]


def _unpack(source):
    """Unpack and patch the kernel's source, unless that is done already.

    The tree is kept, so that a change of the configuration or of init compiles little.
    """
    patches = sorted(INPUTS.glob("*.patch"))
    stamp = TREE / f"unpacked-{_digest(source.sha256, patches)}"
    if stamp.exists():
        return
    shutil.rmtree(TREE, ignore_errors=True)
    TREE.mkdir()
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        source.unpack(Path(scratch))
        tarball = Path(scratch, f"usr/src/{source.name}.tar.xz")
        run("tar", "--extract", "--strip-components=1", "--file", tarball, cwd=TREE)
    for patch in patches:
        run("patch", "--strip=1", "--fuzz=0", "--forward", "--input", patch, cwd=TREE)
    stamp.touch()


def _configure():
    run(*_MAKE, f"KCONFIG_ALLCONFIG={INPUTS / 'config'}", "allnoconfig", cwd=TREE)
    wanted = {line for line in (INPUTS / "config").read_text().splitlines() if line[:1] == "C"}
    if lost := wanted.difference((TREE / ".config").read_text().splitlines()):
        raise BuildError(f"The kernel does not take {', '.join(sorted(lost))}.")


def _compile():
    run(*_MAKE, "headers", cwd=TREE)
    flags = ["-Os", "-Wall", "-Werror", "-s", "-static", "-nostdlib", "-Wl,--build-id=none"]
    flags += ["-Iusr/include", "-Itools/include/nolibc"]
    run(COMPILER, *flags, "-o", "qey-init", INPUTS / "init.c", cwd=TREE)
    (TREE / "initramfs.list").write_text(_INITRAMFS)
    shutil.copy(INPUTS / "qey.dts", TREE / _BOOT / "dts")
    run(*_MAKE, "Image", "qey.dtb", "modules", cwd=TREE)


def _collect(directory):
    modules = [TREE / name for name in (TREE / "modules.order").read_text().split()]
    for file in (f"{_BOOT}/Image", "modules.builtin", "System.map"):
        shutil.copy(TREE / file, directory)
    for module in modules:
        shutil.copy(module.with_suffix(".ko"), directory)
    shutil.copy(TREE / ".config", directory / "config")
    shutil.copy(TREE / _BOOT / "dts/qey.dtb", directory / DEVICE_TREE)
