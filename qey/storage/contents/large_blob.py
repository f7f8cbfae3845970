"""Stores the one large-blob array."""

import contextlib

from qey.storage.errors import StoreDamaged
from qey.storage.history import keys
from qey.storage.medium.files import Files


class LargeBlob:
    """Reads and writes the array, under the power-up secret alone.

    Any client may read it, so no PIN seals it. Each entry is encrypted by its own site.
    """

    def __init__(self, files: Files) -> None:
        self._files = files

    def read(self) -> bytes | None:
        return self._files.vital.power_up_key.open_large_blob(self._files.database.large_blob())

    def write(self, array: bytes) -> None:
        """Store the array. An entry that it no longer has counts as deleted, for a twin too."""
        from qey.storage.history import blobs  # few sites write one, and it would slow every start

        self._files.prepare_to_write()
        old, new = set(), set(map(keys.of_blob, blobs.entries_of(array)))
        with contextlib.suppress(StoreDamaged):  # then it is not known to have had any
            old = set(map(keys.of_blob, blobs.entries_of(self.read())))
        sealed = self._files.vital.power_up_key.seal_large_blob(array)
        self._files.database.set_large_blob(sealed, old - new, new - old)
