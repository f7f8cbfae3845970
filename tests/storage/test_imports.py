"""The key's start is counted in instructions, so a store loads only what it uses."""

import subprocess
import sys

PROGRAM = """
import sys
from pathlib import Path
from qey.storage.store import Store

for _ in range(2):
    with Store.open(Path(sys.argv[1])) as store:
        store.credentials.vault_to_write()
        store.backups.unsaved()
print(*sys.modules)
"""
SELDOM_USED = (
    "old_formats",
    "health",
    "contents.records",
    "backups.archive",
    "backups.backup",
    "backups.reading",
    "backups.restoring",
    "history.blobs",
    "history.layout",
    "history.policy",
    "backups.refreshers",
    "backups.reprotect",
    "backups.twins",
)


def test_a_store_of_this_release_starts_without_what_it_seldom_uses(tmp_path):
    command = [sys.executable, "-c", PROGRAM, str(tmp_path / "store")]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "qey.storage.store" in loaded
    assert not {f"qey.storage.{name}" for name in SELDOM_USED} & set(loaded)
