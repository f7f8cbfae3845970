"""The one loop, and what comes before it."""

import contextlib
import subprocess
import sys

import pytest

from qey.hid.link import Link
from qey.hid.udp import UdpTransport
from qey.host.client.connection import UdpConnection
from qey.key import loop
from qey.key.fido import FidoInterface
from tests.support.wire import CBOR, KEEPALIVE, Wire

# A key whose self-test lasts until a line comes.
SLOW_START = """
import sys
from qey import config
from qey.crypto import selftest
from qey.key import service
require = selftest.require
selftest.require = lambda *tested: (sys.stdin.readline(), require(*tested))
selftest.KNOWN_PUBLIC_KEYS["ES256"] += sys.argv[3]
flags = {"transport": "udp", "presence": "auto", "port": int(sys.argv[1]), "state": sys.argv[2]}
service.run(config.load(**flags), show_to_host=lambda: print("On USB.", flush=True))
"""


@pytest.mark.parametrize("flaw", ["", "wrong"])
def test_the_first_request_gets_keepalives_until_the_self_test_has_passed(
    tmp_path, flaw, free_port
):
    command = [sys.executable, "-c", SLOW_START, str(free_port), tmp_path / "key", flaw]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as key, contextlib.ExitStack() as undo:
        undo.callback(key.kill)
        assert key.stdout.readline().strip() == b"On USB."
        client = Wire(undo.enter_context(contextlib.closing(UdpConnection(free_port, timeout=3))))
        client.send(CBOR, b"\4")
        assert [client.read() for _ in range(5)] == [(KEEPALIVE, b"\1")] * 5
        key.stdin.write(b"\n")
        if flaw:
            with pytest.raises(OSError):
                client.reply()
            assert b"self-test of ES256 failed" in key.stderr.read()
        else:
            assert client.reply()[1][0] == 0


# A key with a TPM that starts when a line comes, and a host that has all the time that it needs.
SLOW_TPM = """
import sys
from qey import config
from qey.key import service, startup
service._FIRST_REQUEST_WITHIN = 60
startup.Holdings.start = lambda self: sys.stdin.readline()
flags = {"transport": "udp", "presence": "auto", "port": int(sys.argv[1]), "state": sys.argv[2]}
settings = config.load(protect="tpm", **flags)
service.run(settings, show_to_host=lambda: print("On USB.", flush=True))
"""


@pytest.mark.parametrize("asks_for_info", [True, False])
def test_only_get_info_is_answered_before_the_tpm_has_started(tmp_path, free_port, asks_for_info):
    command = [sys.executable, "-c", SLOW_TPM, str(free_port), tmp_path / "key"]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as key, contextlib.ExitStack() as undo:
        undo.callback(key.kill)
        assert key.stdout.readline().strip() == b"On USB."
        client = Wire(undo.enter_context(contextlib.closing(UdpConnection(free_port, timeout=3))))
        if asks_for_info:
            client.send(CBOR, b"\4")
            early = client.reply()
        client.send(CBOR, b"\x0b")  # authenticatorSelection
        assert [client.read() for _ in range(5)] == [(KEEPALIVE, b"\1")] * 5
        key.stdin.write(b"\n")
        assert client.reply() == (CBOR, b"\0")
        client.send(CBOR, b"\4")
        assert not asks_for_info or client.reply() == early


def test_an_interface_keeps_its_host_waiting_while_another_works():
    transports = [UdpTransport(0), UdpTransport(0)]
    with contextlib.ExitStack() as opened:
        links = [opened.enter_context(contextlib.closing(Link(each, bool))) for each in transports]
        connections = [UdpConnection(each.port) for each in transports]
        for link, connection in zip(links, connections, strict=True):
            opened.callback(connection.close)
            link.stand_by()
        first, second = map(Wire, connections)
        heard = []

        class Application:
            def ctap2(self, message, caller):
                if message == b"1":
                    second.send(CBOR, b"2")
                    heard.append(second.read())
                return message

        parts = [FidoInterface(link, Application(), bool, bool) for link in links]
        for part in parts:
            part.wait()
        first.send(CBOR, b"1")
        loop.turn(parts)
        assert heard == [(KEEPALIVE, b"\1")]
        assert (first.reply(), second.reply()) == ((CBOR, b"1"), (CBOR, b"2"))
