"""Loaded into the key as ``sitecustomize``: while a flag file exists, the bus suits a slow client.

Emulation slows Chromium far more than the bus. Reading, it falls behind, and hidraw silently drops
what passes 63 unread reports; so long replies go out slowly, and most keepalives not at all.
Writing, it may pause in a request for longer than CTAPHID allows; so a wait for the next report
lasts longer. ``dummy_hcd`` ignores the polling interval, so all is done here, at the system call.
"""

import os
import select
import threading
import time

_FLAG = "/run/slow-bus"
_KEEPALIVE = 0xBB
_write, _select = os.write, select.select
_next_keepalive = 0.0


def write(file, data):
    global _next_keepalive
    if len(data) == 64 and os.path.exists(_FLAG):
        if data[4] == _KEEPALIVE:
            if time.monotonic() < _next_keepalive:
                return len(data)
            _next_keepalive = time.monotonic() + 2
        elif 20 <= data[4] < 0x80:
            time.sleep(0.06)
    return _write(file, data)


def patient_select(read, write, error, timeout=None):
    # The other thread only polls, between keepalives.
    if read and threading.current_thread() is threading.main_thread() and os.path.exists(_FLAG):
        timeout = 15
    return _select(read, write, error, timeout)


os.write, select.select = write, patient_select
