"""The page's scripts pass the usual linter, type checker and formatter. Only this needs Node."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from qey.host import manager
from tests.testing.tools import provided


@pytest.mark.parametrize(
    "command",
    [
        "eslint --max-warnings=0 static",
        "tsc --checkJs --project .",
        "prettier --check --print-width=100 static/*.js",
    ],
    ids=lambda command: command.split()[0],
)
def test_the_scripts_pass(command, tmp_path):
    shutil.copytree(Path(__file__).with_name("linters"), tmp_path, dirs_exist_ok=True)
    shutil.copytree(Path(manager.__file__).with_name("static"), tmp_path / "static")
    (tmp_path / "node_modules").symlink_to(modules := provided("linters/node_modules"))
    path = os.pathsep.join(map(str, (modules / ".bin", provided("runtimes/bin"), os.defpath)))
    done = subprocess.run(
        command.split(), cwd=tmp_path, env={"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
