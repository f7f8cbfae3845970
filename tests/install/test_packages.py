"""The locks of Python packages, and what the commands do with no more than a Pi's."""

import json
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from qey.cli import COMMANDS
from tests.support.commands import refusal

CHECKOUT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
FOR_THE_COMPUTER = {"card": "tomlkit", "completion": "shtab", "manager": "flask", "rp": "flask"}

HIDING = """
import json, sys
sys.modules.update(dict.fromkeys(json.loads(sys.argv.pop(1))))
from qey.cli import main
sys.exit(main())
"""


def pins(lock):
    entries = (CHECKOUT / lock).read_text().replace("\\\n", "").splitlines()[1:]
    pattern = r"([a-z0-9-]+)==([0-9.]+)(?: +--hash=sha256:[0-9a-f]{64})+"
    return dict(re.fullmatch(pattern, entry).groups() for entry in entries)


PI, WINDOWS = pins("install/requirements.txt"), pins("tools/release/requirements.txt")


def without(modules, *arguments, input=""):
    command = [sys.executable, "-c", HIDING, json.dumps(modules), *map(str, arguments)]
    return subprocess.run(command, input=input, capture_output=True, encoding="utf-8", timeout=120)


@pytest.fixture(scope="module")
def on_a_pi():
    """Runs the command as if only the Pi's lock were installed, and so no pip either."""
    lacking = {*WINDOWS, "ecdsa", "matplotlib", "pip"} - set(PI)
    modules = [
        module
        for module, packages in packages_distributions().items()
        if lacking.intersection(map(canonicalize_name, packages))
    ]
    return lambda *arguments, **options: without(modules, *arguments, **options)


def test_the_locks_pin_all_that_pyproject_asks_for_by_hash():
    advice = "Run 'python install/lock.py'."
    for requirement in map(Requirement, PROJECT["project"]["dependencies"]):
        assert WINDOWS[requirement.name] in requirement.specifier, advice
    for requirement in map(Requirement, PROJECT["build-system"]["requires"]):
        assert PI[requirement.name] in requirement.specifier, advice
    assert all(PI[name] == WINDOWS[name] for name in PI.keys() & WINDOWS), advice


def test_a_pi_gets_no_web_server_and_no_reader_of_pictures_and_nobody_gets_ecdsa():
    assert not PI.keys() & {"flask", "werkzeug", "pillow", "zxing-cpp"}
    assert "ecdsa" not in PI | WINDOWS


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_loads_on_a_pi_or_names_the_package_that_it_lacks(on_a_pi, command):
    done = on_a_pi(command, "--help")
    if package := FOR_THE_COMPUTER.get(command):
        assert re.search(f"package {package}, .* on your computer", refusal(done))
    else:
        assert done.returncode == 0, done.stderr


def test_a_pi_examines_backs_up_and_restores_its_own_store(on_a_pi, emulate, tmp_path):
    key = emulate()
    key.passkey()
    assert "Traceback" not in (examined := on_a_pi("doctor", "--udp", key.emulator.port)).stderr
    assert re.search("(?m)^ok ", examined.stdout)
    key.emulator.unplug()
    for command, state in [("backup", "key"), ("restore", "spare")]:
        done = on_a_pi(command, tmp_path / "b", "--state", tmp_path / state, input="a passphrase!")
        assert "1 passkey" in done.stdout, done.stderr
    assert on_a_pi("recovery", "new", tmp_path / "recovery").returncode == 0


def test_a_package_that_is_needed_only_later_is_named_too(on_a_pi, tmp_path):
    (tmp_path / "qr.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    assert "package zxing-cpp" in refusal(on_a_pi("otp", "import", tmp_path / "qr.png", "--udp", 1))


def test_the_benchmark_that_needs_ecdsa_says_how_to_get_it():
    assert "-m pip install ecdsa" in refusal(without(["ecdsa"], "bench", "fast-verify"))


def test_a_missing_module_of_qeys_own_is_not_blamed_on_a_package():
    assert "Traceback" in without(["qey.host.commands.info"], "info").stderr
