"""Tests of the installed key on a real kernel's USB stack, in a virtual machine.

``image/`` builds a Debian 12 disk, which is cached by its recipe in ~/.cache/qey-usb. A run copies
it, puts the work tree in /src, and runs the real ``make install``. QEMU boots that with no network,
and pytest runs inside as root. ``dummy_hcd`` plugs the gadget into the same kernel's host side, and
the LED and the button are on a ``gpio-sim`` chip. A failed run names a directory with the logs.

``__main__`` lists the sets; a file that it does not list is in the usual one. The tests of a
machine share one key, which ``key`` restarts, unplugs and erases, and whose button ``pins`` works.
Emulation is slow and uneven, so wait for a condition and never for a time. With under half a core
for each machine, Argon2id outlasts the unit's watchdog.

``dummy_hcd`` ignores the polling interval, so timings say nothing about real USB. A replug leaves
the TPM powered. Chromium reaches a key with a screen through a relay from the emulator to uhid.
"""

import os
from pathlib import Path

# These tests erase the key and reconfigure the system, so they run only where this file exists.
IN_MACHINE = os.path.exists("/etc/qey-test-machine")
# In a machine that has a TPM: the directory with its state, and the way to it.
CHIP, TCTI = Path("/results/chip"), "device:/dev/tpmrm0"
