"""The two suites that can be pointed at a key on USB, run as a person would run them."""

import contextlib
import subprocess
import sys
import threading

import pytest
from fido2 import cbor
from fido2.hid import list_descriptors

from qey.hid.transport import Disconnected
from qey.hid.uhid import UhidTransport
from tests.support import wire
from tests.support.rig import Rig, verify
from tests.usb import key, pins
from tests.usb.system import run, wait_for

REPLUG = "systemctl stop qey && rm /run/qey/power-up && systemctl start qey"
CONFORMANCE = [sys.executable, "-u", "-m", "tools.conformance", "--usb"]
PROTOCOL_TESTS = [sys.executable, "-m", "pytest", "--usb-key", "--replug", REPLUG]
PROTOCOL_TESTS += ["tests/ctap/test_get_assertion.py", "-k", "flags or across_a_replug"]
GET_INFO = (wire.CBOR, b"\x04")

either_suite = pytest.mark.parametrize(
    "command", [CONFORMANCE, PROTOCOL_TESTS], ids=["conformance", "protocol"]
)


def test_python_fido2s_device_suite_holds(plugged_in, capsys):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    output = ""
    with (
        subprocess.Popen(CONFORMANCE, text=True, **pipes) as suite,
        contextlib.ExitStack() as unplugged,
        pins.touching(),
    ):
        print("ERASE", file=suite.stdin, flush=True)
        for line in suite.stdout:
            output += line
            if "Disconnect the Authenticator" in line:
                unplugged.enter_context(key.powered_off())
            elif "Connect the Authenticator" in line:
                unplugged.close()
    assert suite.returncode == 0, output
    assert "Conformance holds" in output
    with capsys.disabled():
        prompts = output.count("Touch the Authenticator"), output.count("Connect the Authenticator")
        print(output.splitlines()[-1], "It asked for {} touches and {} replugs.".format(*prompts))


def test_a_few_protocol_tests_pass(plugged_in, finger):
    assert " passed" in run(*PROTOCOL_TESTS, input="ERASE\n", timeout=400).stdout


@either_suite
def test_nothing_is_erased_without_confirmation(command, plugged_in, finger):
    rig = Rig()
    with key.connect() as device:
        rig.attach(device)
        credential = rig.register()
    refusal = run(*command, input="yes\n", check=False)
    assert refusal.returncode != 0
    assert "touches" in refusal.stdout
    assert "Not confirmed" in refusal.stderr
    with key.connect() as device:
        rig.attach(device)
        verify(credential, rig.sign_in(credential))


@either_suite
def test_another_makers_key_is_only_asked_what_it_is(command, plugged_in):
    with another_key_instead() as requests:
        refusal = run(*command, input="ERASE\n", check=False)
    assert refusal.returncode != 0
    assert "is not a Qey" in refusal.stderr
    assert {request for request in requests if request[0] != wire.INIT} == {GET_INFO}


@contextlib.contextmanager
def another_key_instead():
    """Yield the list of requests to a stand-in that has Qey's USB ids and another AAGUID."""
    requests, done = [], threading.Event()
    info = b"\0" + cbor.encode({1: ["FIDO_2_0"], 3: b"some other maker"})

    def serve():
        while not done.is_set():
            if report := transport.receive(0.1):
                channel, command, payload = wire.message(iter([report]))
                requests.append((command, payload))
                greeting = payload + b"\0\0\0\1" + bytes([2, 1, 0, 0, 4])  # channel; speaks CBOR
                reply = greeting if command == wire.INIT else info
                with contextlib.suppress(Disconnected):
                    transport.send(wire.reports(channel, command, reply))

    with contextlib.ExitStack() as undo:
        key.unplug()
        undo.callback(key.plug)
        wait_for(lambda: not list_descriptors())
        undo.callback(wait_for, lambda: not list_descriptors())
        transport = undo.enter_context(contextlib.closing(UhidTransport(0x1209, 0x0001)))
        server = threading.Thread(target=serve)
        server.start()
        undo.callback(server.join)
        undo.callback(done.set)
        wait_for(list_descriptors)
        yield requests
