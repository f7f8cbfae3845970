"""The fuzzer's targets, on seeded random input."""

import random

import pytest

from tests.fuzz.ssh_and_age import TARGETS


@pytest.mark.parametrize(("name", "inputs"), [("ssh-age", 60), ("agent", 300), ("plugin", 500)])
def test_no_input_breaks_what_the_target_asserts(tmp_path, name, inputs):
    target = TARGETS[name](tmp_path)
    for seed in range(inputs):
        target(random.Random(seed).randbytes(300))
