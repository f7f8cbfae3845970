"""How a real chip, or a real system's libraries, may differ from swtpm and this environment."""

import struct
import subprocess
import sys
from unittest import mock

import pytest

from qey import process
from qey.storage.errors import TpmUnfit
from tests.storage.tpm.test_commands import on
from tests.support.rig import ERR, PIN, fails

REVISION, WRITE_RECOVERY = 0x102, 0x212
KERNELS_COMMANDS_FOR_EACH = 8  # its resource manager saves and loads every session


def test_a_slow_chip_does_not_starve_the_watchdog(plug_in, wire, monkeypatch):
    clock, fed = mock.Mock(), []
    clock.monotonic = lambda: len(wire.log) * KERNELS_COMMANDS_FOR_EACH * 0.1
    monkeypatch.setattr(process, "time", clock)
    monkeypatch.setattr(process.SUPERVISOR, "_address", "systemd")
    monkeypatch.setattr(process.SUPERVISOR, "_next_ping", 0.0)
    monkeypatch.setattr(process.SUPERVISOR, "_send", lambda _: fed.append(clock.monotonic()))
    plug_in(wire).pin.set_pin(PIN)
    assert clock.monotonic() > 100
    assert max(map(float.__sub__, [*fed, clock.monotonic()], [0.0, *fed])) < 30


@pytest.mark.parametrize(
    ("fact", "value", "reason"),
    [(REVISION, 116, "revision 1.16.*SLB 9672"), (WRITE_RECOVERY, 1000, "delays its writes")],
)
def test_an_unfit_chip_is_named_before_it_is_changed(plug_in, chip, wire, fact, value, reason):
    def otherwise(command):
        response = wire.send(command)
        if command.endswith(struct.pack(">III", 6, fact, 1)):
            return response[:-4] + value.to_bytes(4)
        return response

    chip.tool("startup", "--clear")
    before, wire.meddle = chip.state, otherwise
    with pytest.raises(TpmUnfit, match=reason):
        plug_in(wire)
    assert chip.state == before


def test_a_chip_that_forgets_its_count_gives_no_more_tries_over_usb(owned, chip):
    key = owned()
    chip.cut()
    before = chip.state
    for _ in range(8):
        chip.become(before)  # as if its write had failed
        key.replug()
        with pytest.raises(Exception, match=r"PIN_INVALID|PIN_BLOCKED"):
            key.token(pin="a guess")
    chip.become(before)
    key.replug()
    with fails(ERR.PIN_BLOCKED):
        key.token()


@pytest.mark.parametrize("pin", [None, PIN])
def test_a_chip_that_dies_after_the_start_is_not_reported_as_well(emulate, chip, pin):
    key = emulate("--protect", "tpm", "--tpm", chip.tcti)
    if pin:
        key.pin.set_pin(pin)
    assert "ok    tpm" in on(key, "doctor").stdout
    chip.stop()
    assert "tries left" not in on(key, "info").stdout
    doctor = on(key, "doctor").stdout
    assert "FAIL  tpm         The TPM does not answer" in doctor and "ok    tpm" not in doctor


def test_the_library_loads_without_the_ciphers_that_cryptography_is_removing(chip, tmp_path):
    program = """
import importlib, sys
from pathlib import Path
from qey.storage.store import Store
for place in ("decrepit", "primitives"):
    for kind, name in (("algorithms", "Camellia"), ("algorithms", "SM4"), ("modes", "CFB")):
        module = importlib.import_module(f"cryptography.hazmat.{place}.ciphers.{kind}")
        vars(vars(module).get("_module", module)).pop(name, None)
Store.open(Path(sys.argv[1]), "tpm", tpm=sys.argv[2]).pin.set("123456")
"""
    command = [sys.executable, "-c", program, tmp_path / "key", chip.tcti]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
