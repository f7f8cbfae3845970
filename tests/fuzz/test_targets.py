"""The fuzzer's targets, on seeded random input. Those of FIDO itself are among the properties."""

import random

import pytest

from tests.fuzz.registry import TARGETS

INPUTS = {"ssh-age": 60, "agent": 300, "plugin": 500}
INPUTS |= {"ccid": 500, "apdu-tlv": 3000, "card": 100}
INPUTS |= {"otp-json": 2000, "otp-text": 2000, "otp-google": 2000, "otp-picture": 200}
INPUTS |= {"vendor": 60, "summary": 3000, "header": 300, "large-blob-array": 2000}


@pytest.mark.parametrize("name", INPUTS)
def test_no_input_breaks_what_the_target_asserts(tmp_path, cheap_pins, name):
    target = TARGETS[name](tmp_path)
    for seed in range(INPUTS[name]):
        target(random.Random(seed).randbytes(seed % 20 if name == "apdu-tlv" else 300))
