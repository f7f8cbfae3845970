"""Who may read the folder of backups."""

import sys
from pathlib import Path

import pytest

from qey.host.folders import places


@pytest.mark.parametrize(("platform", "mode"), [("linux", 0o700), ("win32", 0o777)])
def test_on_windows_it_inherits_the_profiles_permissions(monkeypatch, tmp_path, platform, mode):
    """CPython gives a folder permissions of its own there only for the mode 0o700."""
    made = []
    with monkeypatch.context() as patch:
        patch.setenv(places.VARIABLE, str(tmp_path))
        patch.setattr(Path, "mkdir", lambda path, mode, **_: made.append((path, mode)))
        patch.setattr(sys, "platform", platform)
        places.made_folder()
    assert made == [(tmp_path, mode)]
