"""A test whose optional program is missing skips, and in CI it fails."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SUITE = """
import subprocess
import pytest
from tests.support import needs

@pytest.fixture(scope="module")
def server():
    subprocess.run(["absent-program"])

def test_starts_it():
    subprocess.run(["absent-program"])

def test_has_a_fixture_that_starts_it(server): ...

def test_shares_that_fixture(server): ...

def test_reaches_it_through_a_shell():
    needs.programs("absent-program")

def test_fault_opens_a_missing_file():
    open("absent-file")

def test_fault_starts_a_missing_file_of_the_checkout():
    subprocess.run(["install/absent-program"])

def test_fault_has_qey_start_it():
    exec("subprocess.run(['absent-program'])", {"__name__": "qey.any", "subprocess": subprocess})
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows does not say which program is missing.")
@pytest.mark.parametrize(
    ("ci", "outcome"), [("", "3 failed, 4 skipped"), ("true", "5 failed, 2 errors")]
)
def test_only_a_missing_program_is_a_reason_to_skip(tmp_path, ci, outcome):
    (tmp_path / "test_suite.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-qrfs", "-p", "tests.conftest"]
    env = os.environ | {"CI": ci, "PYTHONPATH": str(Path(__file__).parents[1])}
    said = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout
    assert outcome in said and "absent-program is missing" in said, said
    assert said.count("FAILED test_suite.py::test_fault") == 3
