"""Stores the one large-blob array."""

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
        self._files.prepare_to_write()
        self._files.database.set_large_blob(self._files.vital.power_up_key.seal_large_blob(array))
