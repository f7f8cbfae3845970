"""CTAPHID by hand, written apart from the key's own framing."""

import os
import struct

BROADCAST = b"\xff" * 4
PING, MSG, LOCK, INIT, WINK, CBOR, CANCEL, KEEPALIVE, ERROR = 1, 3, 4, 6, 8, 0x10, 0x11, 0x3B, 0x3F


def reports(channel, command, payload=b"", length=None):
    length = len(payload) if length is None else length
    made = [struct.pack(">4sBH57s", channel, 0x80 | command, length, payload)]
    for sequence, at in enumerate(range(57, len(payload), 59)):
        made.append(struct.pack(">4sB59s", channel, sequence, payload[at:]))
    return made


def message(received):
    """The (channel, command, payload) of one message, from an iterator of reports."""
    channel, command, length, payload = struct.unpack(">4sBH57s", next(received))
    assert command & 0x80
    sequence = 0
    while len(payload) < length:
        header_and_data = struct.unpack(">4sB59s", next(received))
        assert header_and_data[:2] == (channel, sequence)
        payload += header_and_data[2]
        sequence += 1
    assert not any(payload[length:])
    return channel, command & 0x7F, payload[:length]


class Wire:
    """One channel over a python-fido2 connection."""

    def __init__(self, connection):
        self.connection = connection
        self.channel = BROADCAST
        nonce = os.urandom(8)
        command, reply = self.call(INIT, nonce)
        assert (command, reply[:8]) == (INIT, nonce)
        self.channel = reply[8:12]

    def send(self, command, payload=b"", length=None):
        for report in reports(self.channel, command, payload, length):
            self.connection.write_packet(report)

    def read(self):
        channel, command, payload = message(iter(self.connection.read_packet, None))
        assert channel == self.channel
        return command, payload

    def reply(self):
        while (answer := self.read())[0] == KEEPALIVE:
            pass
        return answer

    def call(self, command, payload=b""):
        self.send(command, payload)
        return self.reply()
