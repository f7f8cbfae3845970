"""Loaded into the key as ``sitecustomize``: while a flag file exists, long replies go out slowly.

Emulation slows Chromium far more than the bus, and hidraw silently drops what passes 63 unread
reports. ``dummy_hcd`` ignores the polling interval, so the bus is slowed here, at the system call.
"""

import os
import time

_write = os.write


def write(file, data):
    if len(data) == 64 and 20 <= data[4] < 0x80 and os.path.exists("/run/slow-bus"):
        time.sleep(0.06)
    return _write(file, data)


os.write = write
