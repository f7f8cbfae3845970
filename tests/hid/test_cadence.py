"""The keepalives of a real Link and its thread, on a clock that moves only when Link sleeps."""

import contextlib
import itertools
import threading

from qey.hid import link as link_module
from qey.hid.link import Link
from tests.support.wire import BROADCAST, CBOR, INIT, KEEPALIVE, message, reports

WANTED = 20


class Host:
    """Both the transport and the ``time`` module of a Link."""

    def __init__(self):
        self.now = 0.0
        self.waiting = reports(BROADCAST, INIT, bytes(8))
        self.keepalives = []
        self.has_enough, self.closed = threading.Event(), threading.Event()

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        if self.has_enough.is_set():
            self.closed.wait()
        self.now += seconds

    def receive(self, timeout):
        return self.waiting.pop(0) if self.waiting else None

    def send(self, sent):
        _, command, payload = message(iter(sent))
        if command == INIT:
            self.waiting += reports(payload[8:12], CBOR, b"\1")
        elif command == KEEPALIVE:
            self.keepalives.append(self.now)
            if len(self.keepalives) == WANTED:
                self.has_enough.set()

    def close(self):
        self.closed.set()


def test_a_busy_key_sends_a_keepalive_at_least_every_100_ms(monkeypatch):
    host = Host()
    monkeypatch.setattr(link_module, "time", host)
    with contextlib.closing(Link(host, lambda: None)) as link:
        assert link.next_request().payload == b"\1"  # which is never answered
        assert host.has_enough.wait(60)
    gaps = [later - earlier for earlier, later in itertools.pairwise([0.0, *host.keepalives])]
    assert max(gaps) <= 0.1  # § 11.2.9.1.7
    assert min(gaps) >= 0.04  # nor does it flood the host's queue
