"""CTAPHID over the emulator's real socket."""

import contextlib
import functools
import os
import select
import socket
import sys
import threading

import pytest
from fido2 import cbor

from qey.crypto.symmetric import KdfParameters
from qey.hid.link import Link
from qey.hid.udp import UdpTransport
from qey.host.client.connection import UdpConnection
from tests.support.rig import assertion
from tests.support.wire import CBOR, ERROR, INIT, KEEPALIVE, PING, Wire


@pytest.fixture
def connect():
    with contextlib.ExitStack() as opened:
        yield lambda port: Wire(opened.enter_context(contextlib.closing(UdpConnection(port))))


def test_the_longest_message_goes_both_ways(key):
    payload = os.urandom(7609)
    assert key.device.ping(payload) == payload


def test_auto_presence_is_one_keepalive_then_a_touch(emulate, connect):
    client = connect(emulate().emulator.port)
    client.send(CBOR, b"\x0b")
    seen = list(iter(client.read, (CBOR, b"\0")))
    assert seen.count((KEEPALIVE, b"\2")) == 1


def test_a_half_sent_message_times_out_by_itself(emulate, connect):
    client = connect(emulate().emulator.port)
    client.send(PING, b"x", length=100)
    assert client.read() == (ERROR, b"\5")


def test_the_key_keeps_reading_while_it_waits_for_a_touch(emulate, connect):
    port = emulate(presence="never").emulator.port
    waiting, other = connect(port), connect(port)
    waiting.send(CBOR, b"\x0b")
    for _ in range(3):
        while waiting.read() != (KEEPALIVE, b"\2"):
            pass
    assert other.call(PING) == (ERROR, b"\6")
    assert waiting.call(INIT, b"resync!!")[1][:8] == b"resync!!"
    assert other.call(CBOR, b"\4")[1][0] == 0
    assert waiting.call(PING, b"clean") == (PING, b"clean")


def test_a_wait_for_a_touch_times_out(emulate, connect, tmp_path):
    (tmp_path / "qey.toml").write_text("touch_timeout = 1")
    key = emulate("--config", tmp_path / "qey.toml", presence="never")
    assert connect(key.emulator.port).call(CBOR, b"\x0b") == (CBOR, b"\x2f")


def test_keepalives_go_on_through_a_slow_card_write(connect):
    transport = UdpTransport(0)
    card = threading.Event()

    def serve(link):
        while not (request := link.next_request()):
            select.select(link.wait().readable, [], [], 1)
        card.wait(30)
        link.reply(request, b"\0" + bytes(7608))

    with contextlib.closing(Link(transport, lambda: None)) as link:
        server = threading.Thread(target=serve, args=(link,))
        server.start()
        client = connect(transport.port)
        client.send(CBOR, b"\1")
        assert [client.read() for _ in range(4)] == [(KEEPALIVE, b"\1")] * 4
        card.set()
        assert client.reply() == (CBOR, bytes(7609))  # a keepalive inside it would fail the read
        server.join()


def test_stretching_a_pin_lets_the_keepalive_thread_run(request):
    stretch, begun, ran = KdfParameters.new(), threading.Event(), threading.Event()
    threading.Thread(target=lambda: begun.wait() and ran.set()).start()
    request.addfinalizer(functools.partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1000)  # so the other thread runs only if a call makes way for it
    begun.set()
    stretch.seal(b"123456")
    assert ran.is_set()


def test_a_reply_goes_to_the_last_sender_on_its_channel(emulate, connect):
    port = emulate().emulator.port
    first, second = connect(port), connect(port)
    second.channel = first.channel
    assert second.call(PING, b"moved") == (PING, b"moved")
    assert first.call(PING, b"back") == (PING, b"back")


def test_datagrams_of_other_sizes_are_ignored(emulate, connect):
    client = connect(emulate().emulator.port)
    ping = client.channel + b"\x81\0\1x"
    for size in (0, 8, 63, 65, 2000):
        client.connection.write_packet(ping.ljust(size, b"\0")[:size])
    assert client.call(PING, b"y") == (PING, b"y")


def test_it_listens_on_127_0_0_1_alone(emulate):
    port = emulate().emulator.port
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as neighbour:
        try:
            neighbour.bind(("127.0.0.2", 0))
        except OSError:
            pytest.skip("This system has only one loopback address.")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as neighbour:
        neighbour.bind(("127.0.0.2", port))  # would fail had the key bound every address
        assert neighbour.getsockname() == ("127.0.0.2", port)


def test_a_resync_discards_the_next_assertion(emulate, connect):
    key = emulate()
    for _ in range(3):
        key.passkey()
    client = connect(key.emulator.port)
    assert client.call(CBOR, b"\2" + cbor.encode(assertion()))[1][0] == 0
    assert client.call(CBOR, b"\x08")[1][0] == 0
    client.call(INIT, bytes(8))
    assert client.call(CBOR, b"\x08") == (CBOR, b"\x30")
