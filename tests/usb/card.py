"""A small ext4 card in memory, which can log its writes and be put back to any point of the log."""

import contextlib
import ctypes
import fcntl
import mmap
import os
import struct
import tempfile
from pathlib import Path

from tests.usb.system import run

SECTOR = 512
_SIZE = 8 << 20  # the least that has a journal with 4 KiB blocks
_BLKFLSBUF = 0x1261
_MS_RDONLY = 1

# The log's format is in the kernel's drivers/md/dm-log-writes.c.
_LOG_HEADER = struct.Struct("<QQQI")  # magic, version, entries, sector size
_LOG_ENTRY = struct.Struct("<QQQQ")  # sector, sectors, flags, length of a mark
_LOG_MAGIC = 0x6A736677736872
_DISCARD, _MARK = 4, 8
_LOGGED = "qey-logged-card"

# Hundreds of mount and umount processes would take minutes under emulation.
_libc = ctypes.CDLL(None, use_errno=True)


class Card:
    def __init__(self, device, memory, root):
        self.device = device
        self.root = root
        self._memory = memory
        options = "nodiscard,lazy_itable_init=0,lazy_journal_init=0"
        run("mkfs.ext4", "-q", "-b4096", "-I256", "-N64", "-m0", "-E", options, device)

    def image(self):
        return bytearray(self._memory)

    def load(self, image):
        self._memory[:] = image
        with open(self.device, "rb") as device:
            fcntl.ioctl(device, _BLKFLSBUF)

    @contextlib.contextmanager
    def mounted(self, read_only=False, through=None):
        """Yield the place for a store. No timer commits the journal, to hide a missing sync."""
        source, target = os.fsencode(through or self.device), bytes(self.root)
        options = b"commit=3600,errors=remount-ro"
        _check(_libc.mount(source, target, b"ext4", _MS_RDONLY * read_only, options))
        try:
            yield self.root / "qey"
        finally:
            _check(_libc.umount(target))

    @contextlib.contextmanager
    def logged(self):
        """Mount through dm-log-writes, and yield the place for a store and a Log."""
        with _loop_device(16 * _SIZE) as (log_device, log_memory):
            table = f"0 {_SIZE // SECTOR} log-writes {self.device} {log_device}"
            log = Log(self.image())
            run("dmsetup", "create", _LOGGED, "--table", table)
            try:
                with self.mounted(through=f"/dev/mapper/{_LOGGED}") as directory:
                    yield directory, log
            finally:
                run("dmsetup", "remove", "--retry", _LOGGED)
            log.read(log_memory)


class Log:
    """The kernel logs a write only once a flush has made it last, and a mark at once.

    So the writes before a mark are what a power cut at that moment is sure to leave.
    """

    def __init__(self, start):
        self.start = start
        self.stages = []  # for each mark, the (offset, data) of every write since the last

    def mark(self):
        run("dmsetup", "message", _LOGGED, "0", "mark", "stage")

    def read(self, memory):
        magic, _, entries, sector_size = _LOG_HEADER.unpack_from(memory)
        assert (magic, sector_size) == (_LOG_MAGIC, SECTOR)
        writes, at = [], SECTOR
        for _ in range(entries - 1):  # The last is the kernel's own mark.
            sector, sectors, flags, _ = _LOG_ENTRY.unpack_from(memory, at)
            assert not flags & _DISCARD
            data = memory[at + SECTOR : at + SECTOR + sectors * SECTOR]
            at += SECTOR + len(data)
            if flags & _MARK:
                self.stages.append(writes)
                writes = []
            elif data:
                writes.append((sector * SECTOR, data))


@contextlib.contextmanager
def new_card():
    with tempfile.TemporaryDirectory() as root, _loop_device(_SIZE) as (device, memory):
        yield Card(device, memory, Path(root))


@contextlib.contextmanager
def _loop_device(size):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        file.truncate(size)
        device = run("losetup", "--find", "--show", file.name).stdout.strip()
        try:
            with mmap.mmap(file.fileno(), size) as memory:
                yield device, memory
        finally:
            run("losetup", "--detach", device)


def _check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
