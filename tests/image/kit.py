"""The initramfs that holds what the tests add. None of it is on the card."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

from image import bytecode, debian, wheels
from image.common import CACHE, PROJECT

BUILT = Path(os.environ.get("QEY_IMAGE", PROJECT / "build/image"))
CONTROLLER = ("usbcore", "dummy_hcd")
HOST = ("input-core", "hid", "hid-generic", "usbhid")
TPM = ("crc-ccitt", "tpm_tis_i2c")


@functools.cache
def kernel_directory():
    """The manifest's second line names it."""
    return CACHE / (BUILT / "qey-manifest.txt").read_text().splitlines()[1].partition(",")[0]


@functools.cache
def busybox():
    return debian.Archive("arm64").fetch("busybox-static")[0]


def build(path, modules=CONTROLLER + HOST + TPM, *, client):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        root.mkdir()
        busybox().unpack(Path(scratch))
        shutil.copy(Path(scratch, "usr/bin/busybox"), root)
        shutil.copy(Path(__file__).with_name("start"), root)
        for module in modules:
            shutil.copy(kernel_directory() / f"{module}.ko", root)
        if client:
            for wheel in wheels.fetch(
                "fido2", "platformdirs", "tabulate", "tomlkit", "tqdm", "wcwidth"
            ):
                wheel.unpack(root / "client")
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(PROJECT / "qey", root / "client/qey", ignore=ignored)
            bytecode.compile_all(root)
        entries = [_entry(root, file) for file in sorted(root.rglob("*"))]
    path.write_bytes(b"".join([*entries, _record("TRAILER!!!", 0, b"")]))


def _entry(root, file):
    name = str(file.relative_to(root))
    return (
        _record(name, 0o40755, b"") if file.is_dir() else _record(name, 0o100755, file.read_bytes())
    )


def _record(name, mode, content):
    """In cpio's "newc" format, with no owner or time."""
    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = f"070701{''.join(f'{field:08x}' for field in fields)}{name}\0".encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))
