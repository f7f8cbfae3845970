"""Writes the two files that an owner gets: the card's image, and the upgrade."""

import os
import shutil
import time
import zipfile

from image.common import EPOCH, QEY_ID, run

MIB = 1 << 20
# The boot drive has room for the system several times over, since no upgrade can grow it.
BOOT_START, KEYS_START, SIZE = 4 * MIB, 384 * MIB, 512 * MIB

_PARTITIONS = f"""\
label: dos
label-id: 0x51657921
start={BOOT_START // 512}, size={(KEYS_START - BOOT_START) // 512}, type=c, bootable
start={KEYS_START // 512}, size={(SIZE - KEYS_START) // 512}, type=83
"""
_KEYS_ID = "5165794b-6579-4300-8000-000000000002"
_KEYS_FEATURES = "none,has_journal,extent,filetype,sparse_super,large_file,metadata_csum"
# image/linux/init.c says what "unused" is for.
_KEYS_CONTENT = f"""\
mkdir unused
mkdir store
set_inode_field store mode 040700
set_inode_field store uid {QEY_ID}
set_inode_field store gid {QEY_ID}
"""


def write_image(path, files, scratch):
    """Write the card's image, with its boot drive and its key partition.

    ``files`` is the boot drive's content, by name.
    """
    with path.open("wb") as image:
        image.truncate(SIZE)
    run("sfdisk", "--no-reread", "--no-tell-kernel", path, stdin=_PARTITIONS)
    _make_boot_drive(path, files, scratch / "boot")
    _make_key_partition(path, scratch / "keys.ext4")


def _make_boot_drive(path, files, directory):
    place = [f"--offset={BOOT_START // 512}", f"-h{BOOT_START // 512}"]
    kibibytes = (KEYS_START - BOOT_START) // 1024
    run("mkfs.vfat", "--invariant", "-F32", "-s4", "-g64/32", "-nQEY", *place, path, kibibytes)
    directory.mkdir()
    for name, content in sorted(files.items()):
        (directory / name).write_bytes(content)
        os.utime(directory / name, (EPOCH, EPOCH))
        run("mcopy", "-m", "-i", f"{path}@@{BOOT_START}", directory / name, "::")


def _make_key_partition(path, draft):
    # Everything is laid out now, so that the kernel has nothing to finish on the card.
    extended = f"hash_seed={_KEYS_ID},lazy_itable_init=0,lazy_journal_init=0,root_owner=0:0"
    options = ["-b4096", "-I256", "-N256", "-m0", "-Lqey-keys", f"-U{_KEYS_ID}", "-eremount-ro"]
    options += [f"-O{_KEYS_FEATURES}", f"-E{extended}"]
    run("mke2fs", *options, draft, f"{(SIZE - KEYS_START) // 1024}k")
    run("debugfs", "-w", "-f-", draft, stdin=_KEYS_CONTENT)
    with path.open("r+b") as image, draft.open("rb") as partition:
        image.seek(KEYS_START)
        shutil.copyfileobj(partition, image)


def write_upgrade(path, files):
    with zipfile.ZipFile(path, "w") as upgrade:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(name, time.gmtime(EPOCH)[:6])
            entry.external_attr = 0o644 << 16
            upgrade.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=1)
