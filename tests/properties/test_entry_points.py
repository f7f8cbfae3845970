"""The fuzzer's targets, on seeded random input."""

import gc
import random
import tracemalloc

import pytest
from fido2 import cbor
from fido2.hid import CTAPHID

from qey.hid.protocol import CtapHid
from tests.fuzz.targets import TARGETS
from tests.support import wire
from tests.support.rig import assertion, creation


@pytest.mark.parametrize(("name", "inputs"), [("ctaphid", 1500), ("ctap2", 100), ("u2f", 60)])
def test_no_input_crashes_the_key_or_gets_the_catch_all_status(tmp_path, name, inputs):
    target = TARGETS[name](tmp_path)
    for seed in range(inputs):
        target(random.Random(seed).randbytes(300))


def test_requests_leave_nothing_behind_in_memory(blank_core):
    blank_core.passkey()
    hid, rng = CtapHid(lambda: None), random.Random(1)

    def traffic():
        for _ in range(500):
            hid.receive(wire.reports(wire.BROADCAST, wire.INIT, rng.randbytes(8))[0], 0)
            hid.receive(rng.randbytes(64), 0)
            site = rng.randbytes(8).hex()
            blank_core.call(CTAPHID.CBOR, b"\1" + cbor.encode(creation(p2={"id": site})))
            blank_core.call(CTAPHID.CBOR, b"\2" + cbor.encode(assertion(p1=site)))
            blank_core.call(CTAPHID.CBOR, b"\2" + cbor.encode(assertion()))
            blank_core.call(CTAPHID.MSG, b"\0\2\3\0\x81" + rng.randbytes(64) + b"\x40" * 65)
            blank_core.person.asked.clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        warm = traffic()
        assert traffic() - warm < 500 * 32
    finally:
        tracemalloc.stop()
