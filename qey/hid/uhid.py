"""Makes a HID device on this Linux computer, so that its browsers can use the emulated key.

The events are those of the kernel's ``linux/uhid.h``.
"""

import errno
import os
import select
import struct
import sys
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from qey.errors import QeyError
from qey.hid.transport import REPORT_DESCRIPTOR, REPORT_SIZE, Disconnected, Wait

_OPEN, _CLOSE, _OUTPUT, _CREATE, _INPUT = 4, 5, 6, 11, 12
_GET_REPORT, _SET_REPORT = 9, 13  # The type of each one's reply is one more.
_BUS_USB = 3
_EVENT_SIZE = 4380

_TYPE = struct.Struct("=I")
_CREATE_EVENT = struct.Struct("=I 128s 64x 64x H H I I 4x 4x")  # name, size, bus, vendor, product
_OUTPUT_EVENT = struct.Struct("=I 4096s H")  # data, size
_INPUT_EVENT = struct.Struct("=I H")  # size
_REPLY_EVENT = struct.Struct("=I 4s H")  # request id, error

# The kernel keeps 63 reports for a client and silently drops the rest, and nothing says when the
# client has read them. So a reply goes out at half the speed of USB.
_REPORT_INTERVAL = 0.002
# In the other direction it keeps only 31, so they are taken out at once and queued here.
_QUEUE_LIMIT = 256


class UhidTransport:
    def __init__(self, vendor_id: int, product_id: int, device: Path = Path("/dev/uhid")) -> None:
        self._file = _open(device)
        self._reports: deque[bytes] = deque()
        self._client_listens = False
        size = len(REPORT_DESCRIPTOR)
        create = _CREATE_EVENT.pack(_CREATE, b"Qey", size, _BUS_USB, vendor_id, product_id)
        os.write(self._file, create + REPORT_DESCRIPTOR)

    def wait(self) -> Wait:
        return Wait(seconds=0.0) if self._reports else Wait([self._file])

    def receive(self, timeout: float) -> bytes | None:
        if not self._reports:
            select.select([self._file], [], [], timeout)
        self._take_events()
        return self._reports.popleft() if self._reports else None

    def send(self, reports: Sequence[bytes]) -> None:
        for index, report in enumerate(reports):
            if index:
                time.sleep(_REPORT_INTERVAL)
            self._take_events()
            if not self._client_listens:
                raise Disconnected
            os.write(self._file, _INPUT_EVENT.pack(_INPUT, len(report)) + report)

    def close(self) -> None:
        os.close(self._file)

    def _take_events(self) -> None:
        while len(self._reports) < _QUEUE_LIMIT:
            try:
                event = os.read(self._file, _EVENT_SIZE)
            except BlockingIOError:
                return
            self._handle(event)

    def _handle(self, event: bytes) -> None:
        (kind,) = _TYPE.unpack_from(event)
        if kind == _OUTPUT:
            _, data, size = _OUTPUT_EVENT.unpack_from(event)
            if size in (REPORT_SIZE, REPORT_SIZE + 1):  # Most clients put a report number first.
                self._reports.append(data[size - REPORT_SIZE : size])
        elif kind in (_OPEN, _CLOSE):
            self._client_listens = kind == _OPEN
        elif kind in (_GET_REPORT, _SET_REPORT):  # Unanswered, these hold their caller for 5 s.
            os.write(self._file, _REPLY_EVENT.pack(kind + 1, event[4:8], errno.EIO))


def _open(device: Path) -> int:
    if sys.platform == "linux":
        try:
            return os.open(device, os.O_RDWR | os.O_NONBLOCK)
        except PermissionError:
            remedy = f"sudo setfacl -m u:$USER:rw {device}"
            raise QeyError(f"This user may not open {device}; allow it with '{remedy}'.") from None
        except OSError:
            raise QeyError(f"Cannot open {device}; load it with 'sudo modprobe uhid'.") from None
    else:
        raise QeyError("The uhid transport needs Linux; here, use --transport udp.")
