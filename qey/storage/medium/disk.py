"""Handles the store's directory: its permissions, its lock, and writes that outlast a power cut."""

import contextlib
import errno
import os
import re
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from qey.storage.errors import StoreBusy, StoreError, StoreFull

_VOLATILE = {"overlay", "ramfs", "tmpfs"}
_SECTOR = 512
_BLOCK = 64 * 1024


def open_private(path: Path, flags: int) -> BinaryIO:
    """Open for writing, unbuffered; a new file can be read by its owner alone."""
    binary = getattr(os, "O_BINARY", 0)
    return open(os.open(path, os.O_RDWR | binary | flags, 0o600), "r+b", buffering=0)


def overwrite(path: Path, content: bytes) -> None:
    """Write in place, which needs no free space, and wait until it is on the card."""
    with open_private(path, os.O_CREAT) as file:
        if file.write(content) != len(content):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        file.truncate()
        os.fsync(file.fileno())


def create(path: Path, content: bytes) -> None:
    """Make a file that, whenever the power goes, is either whole or absent."""
    draft = path.with_name(path.name + ".new")
    try:
        overwrite(draft, content)
        os.replace(draft, path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    sync_directory(path.parent)


def read_what_is_left(path: Path, limit: int) -> tuple[bytes, bool]:
    """Read up to ``limit`` bytes, and tell whether the card could read them all.

    Zeros stand for each sector that it could not.
    """
    try:
        file = path.open("rb", buffering=0)
    except PermissionError:
        raise
    except OSError as error:
        return b"", isinstance(error, FileNotFoundError)
    whole = True

    def read(at: int, size: int) -> bytes:
        nonlocal whole
        with contextlib.suppress(OSError):
            file.seek(at)
            if len(data := file.read(size)) == size:
                return data
        if size > _SECTOR:
            starts = range(at, at + size, _SECTOR)
            return b"".join(read(start, min(_SECTOR, at + size - start)) for start in starts)
        whole = False
        return bytes(size)

    with file:
        end = min(os.fstat(file.fileno()).st_size, limit)
        data = b"".join(read(at, min(_BLOCK, end - at)) for at in range(0, end, _BLOCK))
    return data, whole


@contextlib.contextmanager
def changing(directory: Path) -> Iterator[None]:
    """Lock the directory, so that no reader of a running key's files sees a change half done.

    Both the writer and such a reader hold this lock. Windows cannot lock a directory.
    """
    with contextlib.ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            descriptor = os.open(directory, os.O_RDONLY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def sync_directory(directory: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def reporting(directory: Path) -> Iterator[None]:
    """Turn the operating system's errors into the store's."""
    try:
        yield
    except OSError as error:
        kind = StoreFull if error.errno in (errno.ENOSPC, errno.EDQUOT) else StoreError
        raise kind(f"The store in {directory} cannot be used: {error.strerror}.") from None


def is_read_only(directory: Path) -> bool:
    return sys.platform != "win32" and bool(os.statvfs(directory).f_flag & os.ST_RDONLY)


def has_room(directory: Path) -> bool:
    """Tell whether the card could take one more passkey, with its journal."""
    if sys.platform == "win32":
        return True
    with reporting(directory):
        card = os.statvfs(directory)
        return not is_read_only(directory) and card.f_bavail * card.f_frsize >= 128 * 1024


def claim(directory: Path) -> BinaryIO:
    """Make the directory, private, and lock it for as long as the returned file is open."""
    if not directory.is_dir():
        directory.mkdir(0o700, parents=True)
        sync_directory(directory.parent)
    mode = directory.stat().st_mode
    if mode & stat.S_ISVTX:
        raise StoreError(
            f"{directory} is shared by all users; give the key a directory of its own."
        )
    path = directory / "lock"
    if is_read_only(directory) and not path.exists():
        return open(os.devnull, "rb")  # no key has run here, and none can change anything
    if sys.platform != "win32" and mode & 0o077 and not is_read_only(directory):
        directory.chmod(0o700)
    if not path.exists():
        path.touch(0o600)
    lock = path.open("rb")  # reading is enough, so a read-only card can be locked too
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        lock.close()
        raise StoreBusy(
            f"The store in {directory} is in use by another Qey process; stop that one first "
            "(on a Pi: sudo systemctl stop qey)."
        ) from None
    return lock


def require_durable(directory: Path, mounts: Path = Path("/proc/self/mounts")) -> None:
    """Refuse a file system that forgets at power-off, which would also give back PIN retries."""
    directory = directory.resolve()
    kinds = {}
    for line in mounts.read_text(errors="surrogateescape").splitlines():
        _, point, kind, *_ = line.split()
        kinds[Path(re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), point))] = kind
    kind = next((kinds[path] for path in (directory, *directory.parents) if path in kinds), "")
    if kind in _VOLATILE:
        raise StoreError(
            f"{directory} is on {kind}, which forgets everything at power-off; turn off the "
            "read-only overlay (raspi-config), or keep the state on the card."
        )
