"""Times one request by its reports, as they pass between python-fido2 and the key."""

import time
from typing import NamedTuple

from fido2.ctap import STATUS
from fido2.hid import CTAPHID, TYPE_INIT
from fido2.hid.base import CtapHidConnection


class Exchange(NamedTuple):
    """Records the time and the size of one request and its reply.

    Keepalives count for neither bytes nor reports.
    """

    ms: float
    touch_error_ms: float  # so much of ``ms`` may still be waiting for the touch
    request_bytes: int
    request_reports: int
    reply_bytes: int
    reply_reports: int


class Meter(CtapHidConnection):
    """Notes when each report of the latest request and its reply passes on a connection."""

    def __init__(self, connection: CtapHidConnection) -> None:
        self._connection = connection
        self._start = 0.0
        self._sent: list[bytes] = []
        self._received: list[tuple[float, bytes]] = []

    def write_packet(self, data: bytes) -> None:
        if data[4] & TYPE_INIT:
            self._sent, self._received = [], []
            self._start = time.perf_counter()
        self._sent.append(data)
        self._connection.write_packet(data)

    def read_packet(self) -> bytes:
        report: bytes = self._connection.read_packet()
        self._received.append((time.perf_counter(), report))
        return report

    def close(self) -> None:
        self._connection.close()

    def latest(self) -> Exchange:
        """Time the latest request from first report to last, less the key's wait for a touch.

        The key waits from its first keepalive that asks for a touch. After a real wait it says
        when the touch has come. Otherwise the time up to the next report is in doubt: it is
        counted, and reported as the error.
        """
        times = [when for when, _ in self._received]
        reports = [report for _, report in self._received]
        asking = [index for index, report in enumerate(reports) if _asks_for_touch(report)]
        waited = uncertain = 0.0
        if asking:
            first, last = asking[0], asking[-1]
            if last > first and _is_keepalive(reports[last + 1]):
                waited = times[last + 1] - times[first]
            else:
                waited, uncertain = times[last] - times[first], times[last + 1] - times[last]
        reply = [report for report in reports if not _is_keepalive(report)]
        return Exchange(
            ms=(times[-1] - self._start - waited) * 1000,
            touch_error_ms=uncertain * 1000,
            request_bytes=int.from_bytes(self._sent[0][5:7]),
            request_reports=len(self._sent),
            reply_bytes=int.from_bytes(reply[0][5:7]),
            reply_reports=len(reply),
        )


def _is_keepalive(report: bytes) -> bool:
    return report[4] == TYPE_INIT | CTAPHID.KEEPALIVE


def _asks_for_touch(report: bytes) -> bool:
    return _is_keepalive(report) and report[7] == STATUS.UPNEEDED
