from types import SimpleNamespace

import pytest

from qey.hid.framing import Command, split
from qey.lab.bench import meter

CHANNEL = b"\1\2\3\4"
[PROCESSING] = split(CHANNEL, Command.KEEPALIVE, b"\1")
[UP_NEEDED] = split(CHANNEL, Command.KEEPALIVE, b"\2")
FIRST, LAST = split(CHANNEL, Command.CBOR, bytes(100))


class ScriptedKey:
    """Gives each report at its time, in ms, on a clock of its own."""

    def __init__(self, script):
        self.script = list(script)
        self.ms = 0

    def write_packet(self, report):
        pass

    def read_packet(self):
        self.ms, report = self.script.pop(0)
        return report


@pytest.mark.parametrize(
    ("keepalives", "ms", "error"),
    [
        ([], 1000, 0),
        ([(50, PROCESSING)], 1000, 0),
        ([(5, UP_NEEDED)], 1000, 985),
        ([(5, UP_NEEDED), (500, UP_NEEDED), (960, UP_NEEDED)], 45, 30),
        ([(5, PROCESSING), (100, UP_NEEDED), (900, UP_NEEDED), (950, PROCESSING)], 150, 0),
    ],
)
def test_leaves_out_only_the_certain_wait_for_a_touch(monkeypatch, keepalives, ms, error):
    key = ScriptedKey([*keepalives, (990, FIRST), (1000, LAST)])
    monkeypatch.setattr(meter, "time", SimpleNamespace(perf_counter=lambda: key.ms / 1000))
    connection = meter.Meter(key)
    for report in split(CHANNEL, Command.CBOR, bytes(120)):
        connection.write_packet(report)
    while key.script:
        connection.read_packet()
    assert connection.latest() == pytest.approx((ms, error, 120, 3, 100, 2))
