"""Windows' own way to end a read, with a pipe in place of a key."""

import contextlib
import os
import sys
from unittest import mock

import pytest

from qey.host.client import usb


@pytest.mark.skipif(sys.platform != "win32", reason="make test-windows runs it.")
def test_a_read_that_gets_nothing_is_given_up(monkeypatch):
    import msvcrt

    reader, writer = os.pipe()
    silent = mock.Mock(read_packet=lambda: os.read(reader, 64), close=lambda: os.close(writer))
    monkeypatch.setattr(usb, "PATIENCE", 0.3)
    connection = usb.cancellable(silent, msvcrt.get_osfhandle(reader))
    with contextlib.closing(connection), pytest.raises(OSError, match="Errno"):
        connection.read_packet()
