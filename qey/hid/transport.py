"""Defines what carries reports between the host and the key."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

REPORT_SIZE = 64

# CTAP 2.1 § 11.2.8.2
REPORT_DESCRIPTOR = bytes.fromhex(
    "06 d0f1"  # usage page: FIDO
    "09 01"  # usage: CTAPHID
    "a1 01"  # collection: application
    "09 20 15 00 26 ff00 75 08 95 40 81 02"  # data in: 64 bytes of 0 to 255
    "09 21 15 00 26 ff00 75 08 95 40 91 02"  # data out: the same
    "c0"  # end of collection
)


class Disconnected(Exception):
    """Says that the host is gone or has stopped reading, so its channels and request are void."""


class Wait(NamedTuple):
    """Says what ends a sleep: a file that can be read, one that changes in sysfs, or the time."""

    readable: Sequence[int] = ()
    changed: Sequence[int] = ()
    seconds: float = math.inf


class Transport(Protocol):
    """Carries reports to and from the host. One thread at a time may use it."""

    def wait(self) -> Wait:
        """Return what must happen before ``receive`` has anything to do."""

    def receive(self, timeout: float) -> bytes | None:
        """Return the next 64-byte report, or None after at most ``timeout`` seconds.

        Raises Disconnected once when the host goes; later calls wait for it to come back.
        """

    def send(self, reports: Sequence[bytes]) -> None:
        """Send reports of one channel, in order, or raise Disconnected within a few seconds."""

    def close(self) -> None: ...
