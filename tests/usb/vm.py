"""The virtual machine, seen from outside: its cached image, its disk for one run, its boots."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from image.common import locked
from tests.support import swtpm

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qey-usb"
PROGRAMS = CACHE.parent / "qey/programs"  # as .ci/programs installs them

TEST_REQUIREMENTS = [
    "asn1crypto",
    "dilithium-py>=1.5",
    "lgpio>=0.2.2",
    "pexpect",
    "pytest>=8",
    "pyyaml",
    "rpi-lgpio",
    "webauthn>=3",
    "websocket-client",
]
_LOCKS = ("install/requirements.txt", "tools/release/requirements.txt")
BOOT_TIME_LIMIT = 45 * 60
# Without address randomisation, QEMU can reuse its translation of a program for the next run.
# Under QEMU 7.2 the kernel has crashed with corrupt flags after a cmpxchg16b, so it does without.
_KERNEL_OPTIONS = (
    "console=ttyS0 panic=-1 quiet norandmaps mitigations=off cryptomgr.notests clearcpuid=cx16 "
    "systemd.default_timeout_start_sec=600 systemd.default_device_timeout_sec=600"
)
_NOT_COPIED = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "*.egg-info")


def _not_copied(directory, names):
    return _NOT_COPIED(directory, names) | ({"build"} if Path(directory) == CHECKOUT else set())


def cached_image():
    """The directory with the disk, kernel and initramfs that the present recipe gives."""
    # The machine is both the Pi and its owner's computer, whose commands run from the checkout.
    locks = "".join((CHECKOUT / lock).read_text() for lock in _LOCKS)
    requirements = [*sorted(set(re.findall(r"(?m)^\S+==\S+", locks))), *TEST_REQUIREMENTS]
    recipe = [path.read_text() for path in sorted((HERE / "image").iterdir())]
    image = CACHE / hashlib.sha256(repr([recipe, requirements]).encode()).hexdigest()[:16]

    CACHE.mkdir(parents=True, exist_ok=True)
    with locked(CACHE / "lock"):
        if not image.exists():
            print(f"Building the virtual machine's image in {image}...", flush=True)
            _build(image, requirements)
    return image


def _build(image, requirements):
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="build-") as scratch:
        wheels, draft = Path(scratch, "wheels"), Path(scratch, "image")
        draft.mkdir()
        # Whatever this computer runs, the wheels are for the machine's Python and C library.
        download = [sys.executable, "-m", "pip", "download", "--quiet", f"--dest={wheels}"]
        download += ["--only-binary=:all:", "--python-version=3.11"]
        download += ["--platform=manylinux2014_x86_64"]
        download += [f"--platform=manylinux_2_{minor}_x86_64" for minor in range(17, 37)]
        subprocess.run([*download, *requirements], check=True)
        # This one has no wheel to download, so it is built here, against Debian 12's libraries.
        build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "tpm2-pytss"]
        subprocess.run([*build, f"--wheel-dir={wheels}"], check=True)
        subprocess.run([*_OWN_MOUNTS, HERE / "image/build", draft, wheels], check=True)
        draft.rename(image)


# Whatever a command run like this mounts is unmounted when it ends, however it ends.
_OWN_MOUNTS = ["unshare", "--mount"]

_INSTALL = """
mount -o loop "$1/disk" "$1/root"
cp -r "$1/src" "$1/root/src"
if [ -d "$2" ]; then mkdir -p "$1/root$2"; cp -aT "$2" "$1/root$2"; fi
mount -t proc proc "$1/root/proc"
chroot "$1/root" env -i PATH=/usr/sbin:/usr/bin /src/tests/usb/machine/prepare "$3"
umount --recursive "$1/root"
"""


class Machine:
    def __init__(self, image, scratch, results, one_of_two, with_tpm):
        """The output of one of two machines is printed only after each boot."""
        self._one_of_two = one_of_two
        self._chip = results / "chip" if with_tpm else None
        self._image = image
        self._scratch = scratch
        self._results = results

    def install(self):
        """Make this run's disk, with the checkout in /src, its installer run, and the programs."""
        subprocess.run(["cp", "--reflink=auto", self._image / "disk", self._scratch], check=True)
        shutil.copytree(CHECKOUT, self._scratch / "src", symlinks=True, ignore=_not_copied)
        (self._scratch / "spare").write_bytes(bytes(4 << 20))  # /dev/vdb
        (self._scratch / "root").mkdir()
        command = [*_OWN_MOUNTS, "sh", "-ec", _INSTALL, "install", self._scratch, PROGRAMS]
        options = "--protect tpm" if self._chip else ""
        subprocess.run([*command, options], stdin=subprocess.DEVNULL, check=True)

    def boot(self, script, interactive=False):
        """Boot, run ``script`` in /src with its output on ours, and power off."""
        (self._results / "script").write_text(script)
        options = {
            "machine": ["q35,sata=off,smbus=off"],
            "accel": ["tcg,thread=multi"],
            "cpu": ["Nehalem"],
            "smp": ["1"],
            "m": ["3G"],
            "display": ["none"],
            "kernel": [self._image / "vmlinuz"],
            "initrd": [self._image / "initramfs"],
            "append": [_KERNEL_OPTIONS],
            "drive": [
                f"file={self._scratch / name},format=raw,if=virtio,cache=unsafe"
                for name in ("disk", "spare")
            ],
            "virtfs": [f"local,path={self._results},mount_tag=results,security_model=none"],
            "chardev": [
                f"file,id=console,path={self._results / 'console'},append=on",
                f"stdio,id=output,signal={'off' if interactive else 'on'}",
            ],
            "serial": ["chardev:console"],
            "device": ["virtio-rng", "virtio-serial", "virtconsole,chardev=output"],
        }
        with contextlib.ExitStack() as powered:
            if self._chip:
                socket = powered.enter_context(swtpm.for_qemu(self._chip))
                options["chardev"].append(f"socket,id=chip,path={socket}")
                options["tpmdev"] = ["emulator,id=tpm,chardev=chip"]
                options["device"].append("tpm-tis,tpmdev=tpm")
            self._run(options, interactive)

    def _run(self, options, interactive):
        command = ["qemu-system-x86_64", "-nodefaults", "-no-reboot"]
        for name, values in options.items():
            for value in values:
                command += [f"-{name}", value]
        if interactive:
            subprocess.run(command, check=True)
            return
        log = self._results / "output"
        try:
            with log.open("wb") as output:
                subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output if self._one_of_two else None,
                    timeout=BOOT_TIME_LIMIT,
                    check=True,
                )
        finally:
            print(log.read_text(errors="replace"), end="", flush=True)
