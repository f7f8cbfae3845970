"""Says where the bonnet is, and whether it is there.

A key without one imports no more than this.
"""

import os
import sys

BUS, ADDRESS = "/dev/i2c-1", 0x3C
PINS = {"up": 17, "down": 22, "left": 27, "right": 23, "press": 4, "a": 5, "b": 6}  # BCM numbers

_I2C_SLAVE = 0x0703
_NO_OPERATION = b"\x00\xe3"


def open_bus() -> int:
    """Open a descriptor that writes to the display.

    It raises OSError unless the display acknowledges.
    """
    bus = os.open(BUS, os.O_RDWR)
    try:
        if sys.platform == "linux":
            import fcntl

            fcntl.ioctl(bus, _I2C_SLAVE, ADDRESS)
        os.write(bus, _NO_OPERATION)
    except OSError:
        os.close(bus)
        raise
    return bus
