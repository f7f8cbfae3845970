"""Makes a directory for throwaway stores, on a disk that syncs as the real store's does."""

import contextlib
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from qey.errors import QeyError
from qey.storage.errors import StoreError
from qey.storage.medium import disk


@contextlib.contextmanager
def directory(parent: Path | None) -> Iterator[Path]:
    """Make a directory in ``parent``, and remove it however the benchmark ends, short of a kill."""
    parent = parent or _default_parent()
    try:
        made = tempfile.TemporaryDirectory(prefix="qey-bench-", dir=parent)
    except OSError as error:
        raise QeyError(f"Cannot make a throwaway store in {parent}: {error.strerror}.") from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with made as path:
        yield Path(path)


def is_durable(path: Path) -> bool:
    if sys.platform == "linux":
        try:
            disk.require_durable(path)
        except StoreError:
            return False
    return True


def _default_parent() -> Path:
    """Choose a writable place on a real disk.

    On a Pi, /tmp may be in memory, while /var/tmp is on the card beside /var/lib/qey.
    """
    usual = [] if sys.platform == "win32" else ["/var/tmp"]
    for place in map(Path, [*usual, tempfile.gettempdir(), os.path.expanduser("~")]):
        if os.access(place, os.W_OK) and is_durable(place):
            return place
    raise QeyError(
        "The usual places for a throwaway store are read-only, in memory or on an overlay; "
        "name a directory on the card with --directory."
    )
