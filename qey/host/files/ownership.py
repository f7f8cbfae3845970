"""Works in a store's directory that belongs to another user."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from qey.errors import QeyError


@contextlib.contextmanager
def as_owner_of(directory: Path) -> Iterator[None]:
    """Act as the directory's owner under sudo, so the service can open every file that is made."""
    with contextlib.ExitStack() as undo:
        if sys.platform != "win32" and os.geteuid() == 0 and directory.exists():
            owner = directory.stat()
            undo.callback(os.setegid, os.getegid())
            os.setegid(owner.st_gid)
            undo.callback(os.seteuid, 0)
            os.seteuid(owner.st_uid)
            if not os.access(directory, os.X_OK, effective_ids=True):
                undo.close()  # a card in a reader, under a desktop user's private /media
                if any(path.is_symlink() for path in directory.iterdir()):
                    raise QeyError(f"{directory} holds a symbolic link, which no store does.")
                undo.callback(_hand_over, directory, owner.st_uid, owner.st_gid)
        yield


def _hand_over(directory: Path, user: int, group: int) -> None:
    if sys.platform != "win32":
        for path in directory.iterdir():
            if path.lstat().st_uid != user:
                os.lchown(path, user, group)
