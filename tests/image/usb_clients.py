"""The computer's drivers for the key's two interfaces, directly on the emulated host."""

import itertools
import struct

from fido2.hid import CtapHidDevice
from fido2.hid.base import CtapHidConnection

from qey.host.client.connection import udp_descriptor
from tests.image.usb import ALWAYS, HID, SMART_CARD

POWER_ON, TRANSFER_BLOCK = 0x62, 0x6F
_HEADER = struct.Struct("<BIBB3x")
_MORE_TIME = 0x80


class Reports(CtapHidConnection):
    """It polls from now on, unless ``polls`` says how often."""

    def __init__(self, host, polls=ALWAYS):
        self._host = host
        self._to_key = host.interfaces[HID].to_key.number
        self._from_key = host.interfaces[HID].from_key.number
        self.poll(polls)

    def device(self):
        return CtapHidDevice(udp_descriptor(0), self)

    def poll(self, count):
        self._host.poll(self._from_key, count)

    def read_packet(self, *timeout):
        return self._host.receive(self._from_key, *timeout)

    def write_packet(self, *reports, then_suspend=False):
        self._host.write(self._to_key, *reports, then_suspend=then_suspend)

    def flush(self):
        self._host.flush(self._to_key)

    def close(self):
        pass


class Slot:
    """A CCID reader's one slot. Sequence numbers go on from slot to slot, to show a stale reply."""

    _numbers = itertools.count()

    def __init__(self, host):
        self._host = host
        self._interface = host.interfaces[SMART_CARD]

    def transmit(self, apdu):
        return self.reply(self.send(TRANSFER_BLOCK, apdu))

    def power_on(self):
        return self.reply(self.send(POWER_ON))

    def send(self, command, data=b"", then_suspend=False):
        """Offer a message without waiting, and return its sequence number."""
        number, (endpoint, size, _) = next(self._numbers) % 256, self._interface.to_key
        message = _HEADER.pack(command, len(data), 0, number) + data
        packets = (message[at : at + size] for at in range(0, len(message), size))
        self._host.write(endpoint, *packets, then_suspend=then_suspend)
        return number

    def notice(self, *timeout):
        """Wait for a message from the interrupt endpoint."""
        self._host.poll(endpoint := self._interface.notices.number, 1)
        return self._host.receive(endpoint, *timeout)

    def flush(self):
        self._host.flush(self._interface.to_key.number)

    def reply(self, number):
        endpoint, size, _ = self._interface.from_key
        while True:
            message = self._host.read(endpoint, size)
            assert message[6] == number, f"A stale reply: {message.hex()}"
            if not message[7] & _MORE_TIME:
                return message[_HEADER.size :]
