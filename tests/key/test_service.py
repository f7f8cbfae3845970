"""``qey run`` and ``qey demo`` as processes."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from qey.host.client.connection import UdpConnection
from tests.support import wire
from tests.support.commands import qey, refusal
from tests.support.rig import ERR, PIN, fails

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's /proc.")


def test_demo():
    result = qey("demo")
    assert result.returncode == 0, result.stderr
    for name, key, signature in [
        ("ML-DSA-44", "1,312", "2,420"),
        ("ML-DSA-65", "1,952", "3,309"),
        ("ML-DSA-87", "2,592", "4,627"),
        ("ES256", "64", r"\d\d"),
    ]:
        assert re.search(rf"{name} +{key} B +{signature} B +[\d.]+ ms +[\d.]+ ms", result.stdout)


def test_auto_presence_warns(emulate):
    assert "without a touch" in emulate().emulator.log()


def test_terminal_presence_takes_only_an_enter_after_the_request(emulate):
    emulator = emulate(presence="terminal").emulator
    client = wire.Wire(UdpConnection(emulator.port))

    def press_enter():
        emulator.process.stdin.write(b"\n")
        emulator.process.stdin.flush()

    press_enter()
    client.send(wire.PING, b"x", length=100)  # its time-out lets the key read the early Enter
    assert client.read()[0] == wire.ERROR
    client.send(wire.CBOR, b"\x0b")
    assert [client.read()[0] for _ in range(4)] == [wire.KEEPALIVE] * 4
    press_enter()
    assert client.reply() == (wire.CBOR, b"\0")
    assert "press Enter" in emulator.log()
    client.connection.close()


def test_refusals_are_one_sentence(emulate, tmp_path):
    running = emulate().emulator
    run = ["run", "--transport", "udp", "--presence", "never", "--port", 0, "--state"]
    assert "in use by another Qey" in refusal(qey(*run, running.state))
    other = tmp_path / "other"
    assert "Cannot listen" in refusal(qey(*run, other, "--port", running.port))
    assert "port must be" in refusal(qey(*run, other, "--port", 70000))
    assert "absent.toml" in refusal(qey(*run, other, "--config", tmp_path / "absent.toml"))
    (tmp_path / "file").touch()
    assert "cannot be used" in refusal(qey(*run, tmp_path / "file"))


def test_the_log_holds_no_secret_and_no_name(emulate):
    key = emulate()
    key.pin.set_pin(PIN)
    key.passkey(rp="secret-site.org", user={"id": b"handle", "name": "secret-name"})
    with fails(ERR.PIN_INVALID):
        key.token(pin="secret-guess")
    key.sign_in(rp="secret-site.org", uv=True)
    key.emulator.process.kill()
    assert key.emulator.process.stdout.read() == b""  # nothing after the ready line
    assert len(key.emulator.log().splitlines()) == 1  # the warning about auto


def test_a_bug_is_reported_without_its_message(core, monkeypatch):
    monkeypatch.setattr(core.store.credentials, "vault_to_write", lambda: {}["secret-site.org"])
    with fails(ERR.OTHER):
        core.register()
    [fault] = core.faults
    assert "KeyError" in fault and "secret-site" not in fault


@linux_only
def test_no_core_dumps(emulate):
    limits = Path(f"/proc/{emulate().emulator.process.pid}/limits").read_text()
    assert re.search(r"Max core file size +0 +0", limits)


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's.")
def test_it_tells_systemd_and_stops_cleanly(emulate, monkeypatch):
    name = f"qey-test-{os.urandom(8).hex()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" + name)
        systemd.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + name)
        process = emulate().emulator.process
        assert [systemd.recv(64), systemd.recv(64)] == [b"READY=1", b"WATCHDOG=1"]
    process.terminate()
    assert process.wait(30) == 0


def test_the_running_key_imports_none_of_the_owners_tools(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "qey", "run", "--transport", "udp"]
    command += ["--port", "0", "--state", tmp_path / "key", "--presence", "never"]
    with (
        (tmp_path / "imports").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        assert b"ready" in process.stdout.readline()
        process.kill()
    imported = re.findall(r"\| +([\w.]+)$", (tmp_path / "imports").read_text(), re.MULTILINE)
    assert "qey.ctap.authenticator" in imported and "qey.ctap.client_pin" not in imported
    assert "qey.shared.changes" not in imported  # which only a restore or an update needs
    assert not [name for name in imported if name.startswith(("fido2", "flask", "qey.host"))]
