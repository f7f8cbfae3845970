"""Writes a file for the owner to keep, and never in place of another."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from qey.errors import QeyError


def require_unused(path: Path) -> None:
    """Refuse a path that is taken or cannot be written, so the owner hears before any prompt."""
    if os.path.lexists(path):
        raise _exists(path)
    if not path.parent.is_dir():
        raise QeyError(f"There is no directory {path.parent} to write {path.name} in.")
    if not os.access(path.parent, os.W_OK):
        raise QeyError(f"{path.parent} cannot be written to; choose another place.")


def write(path: Path, content: bytes) -> None:
    """Write a new file.

    It has its name only once it is whole. Only its owner can read it; under sudo, that is whoever
    ran sudo.
    """
    _write(path, content, _name)


def replace(path: Path, content: bytes) -> None:
    """Write a file of Qey's own, in place of the last, which stays until this one is whole."""
    _write(path, content, os.replace)


def _write(path: Path, content: bytes, give_name: Callable[[Path, Path], None]) -> None:
    from qey.storage.medium import disk  # which a command that only reads does not wait for

    descriptor, name = tempfile.mkstemp(".part", ".qey-", path.parent)
    draft = Path(name)
    try:
        with open(descriptor, "wb") as file:
            _give_to_sudo_user(descriptor)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        give_name(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # not every file system can
        disk.sync_directory(path.parent)


def _name(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)  # which, unlike a rename, never takes another file's place
    except OSError:  # it exists, or this is FAT, which has no links
        if os.path.lexists(path):
            raise _exists(path) from None
        draft.rename(path)


def _give_to_sudo_user(descriptor: int) -> None:
    if sys.platform != "win32" and os.geteuid() == 0 and "SUDO_UID" in os.environ:
        with contextlib.suppress(PermissionError):  # FAT has no owners
            os.fchown(descriptor, int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", -1)))


def _exists(path: Path) -> QeyError:
    return QeyError(f"{path} exists; choose another name, so that nothing is lost.")
