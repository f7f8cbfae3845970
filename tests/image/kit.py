"""The initramfs that holds what the tests add. None of it is on the card."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

from image import debian
from image.common import CACHE, PROJECT

BUILT = Path(os.environ.get("QEY_IMAGE", PROJECT / "build/image"))
TPM = ("crc-ccitt", "tpm_tis_i2c")


@functools.cache
def kernel_directory():
    """The manifest's second line names it."""
    return CACHE / (BUILT / "qey-manifest.txt").read_text().splitlines()[1].partition(",")[0]


@functools.cache
def busybox():
    return debian.Archive("arm64").fetch("busybox-static")[0]


def build(path, modules=TPM):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        root.mkdir()
        busybox().unpack(Path(scratch))
        shutil.copy(Path(scratch, "usr/bin/busybox"), root)
        shutil.copy(Path(__file__).with_name("start"), root)
        shutil.copy(PROJECT / "gadget/ignore-suspend", root)
        for module in modules:
            shutil.copy(kernel_directory() / f"{module}.ko", root)
        files = [_record(each.name, 0o100755, each.read_bytes()) for each in sorted(root.iterdir())]
    path.write_bytes(b"".join([*files, _record("TRAILER!!!", 0, b"")]))


def _record(name, mode, content):
    """In cpio's "newc" format, with no owner or time."""
    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = f"070701{''.join(f'{field:08x}' for field in fields)}{name}\0".encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))
