"""Tests of the installed key on a real kernel's USB stack. See docs/usb-tests.md."""

import os

# These tests erase the key and reconfigure the system, so they run only where this file exists.
IN_MACHINE = os.path.exists("/etc/qey-test-machine")
