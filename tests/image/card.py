"""A flashed card, as a file."""

import contextlib
import hashlib
import tempfile
from pathlib import Path

from image.card import BOOT_START, KEYS_START, SIZE
from image.common import QEY_ID, run
from tests.image.kit import BUILT


class Card:
    def __init__(self, path, like=None):
        self.path = path
        self._drive = f"-i{path}@@{BOOT_START}"
        run("cp", "--sparse=always", like.path if like else BUILT / "qey.img", path)

    def copy_out(self, directory):
        run("mcopy", self._drive, "-n", "::*", directory)

    @contextlib.contextmanager
    def drive(self):
        """The boot drive as a directory. mtools carries the changes back, so nothing is mounted."""
        with tempfile.TemporaryDirectory() as scratch:
            directory = Path(scratch)
            self.copy_out(directory)
            before = {file.name: file.read_bytes() for file in directory.iterdir()}
            yield directory
            for name in before.keys() - {file.name for file in directory.iterdir()}:
                run("mdel", self._drive, f"::{name}")
            for file in directory.iterdir():
                if file.read_bytes() != before.get(file.name):
                    run("mcopy", self._drive, "-o", file, "::")

    def debugfs(self, *commands):
        """Read or change the key partition, once its journal is played."""
        with self.path.open("rb") as card, tempfile.NamedTemporaryFile() as file:
            card.seek(KEYS_START)
            partition = Path(file.name)
            partition.write_bytes(card.read())
            run("e2fsck", "-y", "-Ejournal_only", partition)
            output = run("debugfs", "-w", "-f-", partition, stdin="\n".join(commands))
            self.overwrite(KEYS_START, partition.read_bytes())
        return output

    def put_store(self, directory):
        """On a card that has never been booted."""
        commands = []
        for file in sorted(directory.iterdir()):
            owned = (f"sif store/{file.name} {owner} {QEY_ID}" for owner in ("uid", "gid"))
            commands += [f"write {file} store/{file.name}", *owned]
        self.debugfs(*commands)

    def overwrite(self, offset, content):
        with self.path.open("r+b") as card:
            card.seek(offset)
            card.write(content)

    def keys_digest(self):
        return self._digest(KEYS_START, SIZE)

    def rest_digest(self):
        return self._digest(0, KEYS_START)

    def _digest(self, start, end):
        with self.path.open("rb") as card:
            card.seek(start)
            return hashlib.sha256(card.read(end - start)).hexdigest()
