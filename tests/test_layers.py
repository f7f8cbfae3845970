"""Which package may import which: the contracts are in pyproject.toml."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def lint_imports(root):
    program = "from importlinter.cli import lint_imports_command as run; run(['--no-cache'])"
    return subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, text=True)


def test_each_package_keeps_to_its_side():
    done = lint_imports(ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(list((ROOT / "qey").glob("[!_]*.py"))) <= 6


@pytest.mark.parametrize(
    ("module", "wrong"),
    [
        ("key/service", "qey.host.terminal"),
        ("ctap/reset", "fido2"),
        ("device/pin", "qey.ctap.status"),
        ("key/screen/home", "qey.ctap.status"),
        ("shared/recovery_code", "qey.storage.medium.vital"),
        ("host/client/vendor", "qey.host.terminal"),
    ],
)
def test_a_planted_import_is_found(tmp_path, module, wrong):
    shutil.copytree(ROOT / "qey", tmp_path / "qey", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    with (tmp_path / f"qey/{module}.py").open("a") as file:
        file.write(f"import {wrong}\n")
    done = lint_imports(tmp_path)
    assert done.returncode == 1 and f"qey.{module.replace('/', '.')} -> {wrong}" in done.stdout
