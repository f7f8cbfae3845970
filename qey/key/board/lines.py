"""Reaches the header's pins through Linux's GPIO device: version 2 of <linux/gpio.h>.

The gpiod library does the same, but its import would be a twentieth of the boot.
"""

import os
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qey.errors import QeyError

OUTPUT = 0x8
SWITCH = 0x4 | 0x100 | 0x2  # an input with a pull-up, active when it is low

_HEADER = b"pinctrl-bcm2835"
_CHIP_INFO = 0x8044B401, struct.Struct("32x32s4x")  # the label
_GET_LINES = 0xC250B407, struct.Struct("256s32sQ264xI24xi")  # pins, user, flags, count, descriptor
_GET_VALUES = 0xC010B40E, struct.Struct("QQ")  # the values, and which of them count
_SET_VALUES = 0xC010B40F, struct.Struct("QQ")


class Lines:
    """Holds pins of one kind for this process until they are released.

    It raises OSError if it cannot have them.
    """

    def __init__(self, pins: Sequence[int], kind: int) -> None:
        self._pins, self._all = pins, (1 << len(pins)) - 1
        for path in sorted(Path("/dev").glob("gpiochip*")):
            with path.open("r+b", buffering=0) as chip:
                if _call(chip.fileno(), _CHIP_INFO, b"")[0].rstrip(b"\0") == _HEADER:
                    offsets = struct.pack(f"{len(pins)}I", *pins)
                    reply = _call(chip.fileno(), _GET_LINES, offsets, b"qey", kind, len(pins), 0)
                    self._file: int = reply[-1]
                    return
        raise QeyError("There are no Raspberry Pi pins here; use --presence terminal.")

    def active(self) -> set[int]:
        values, _ = _call(self._file, _GET_VALUES, 0, self._all)
        return {pin for index, pin in enumerate(self._pins) if values >> index & 1}

    def drive(self, active: bool) -> None:
        _call(self._file, _SET_VALUES, self._all * active, self._all)

    def release(self) -> None:
        os.close(self._file)


def _call(file: int, call: tuple[int, struct.Struct], *members: object) -> tuple[Any, ...]:
    number, layout = call
    content = bytearray(layout.pack(*members))
    if sys.platform == "linux":
        import fcntl

        fcntl.ioctl(file, number, content)
    return layout.unpack(content)
