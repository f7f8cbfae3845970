"""Runs one of the owner's commands, and writes what it has cost to the file COST, as JSON.

Run it as ``python -m tools.targets.counting_tool COST info ...``.
"""

import json
import sys
import time
from pathlib import Path
from unittest import mock

from qey import cli
from qey.hid.framing import INITIAL, Command
from qey.host.client.connection import UdpConnection
from tools.targets.resources import peak_mib_of


def main(cost_path: str, *arguments: str) -> int:
    """Count the reports in both directions, except keepalives, which only fill a wait."""
    read, write, reports = UdpConnection.read_packet, UdpConnection.write_packet, 0

    def counted_read(connection: UdpConnection) -> bytes:
        nonlocal reports
        report = read(connection)
        reports += report[4] != INITIAL | Command.KEEPALIVE
        return report

    def counted_write(connection: UdpConnection, report: bytes) -> None:
        nonlocal reports
        reports += 1
        write(connection, report)

    with mock.patch.multiple(UdpConnection, read_packet=counted_read, write_packet=counted_write):
        start = time.perf_counter()
        status = cli.main(arguments)
        seconds = time.perf_counter() - start
    Path(cost_path).write_text(json.dumps([reports, seconds, peak_mib_of("self")]))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
