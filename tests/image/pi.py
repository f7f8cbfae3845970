"""A Pi with a card in it, as its owner meets it: an LED, a button and a USB port.

Reports pass between the emulated USB host and a UDP port here, where any client can reach the key.
"""

import contextlib
import itertools
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from fido2.hid import CtapHidDevice

from qey.host.client.connection import UdpConnection, udp_descriptor
from tests.image import kit
from tests.image.chip import Chip
from tests.image.display import Display
from tests.image.qemu import PATIENCE, Qemu, eventually
from tests.image.usb import HIGH
from tests.image.usb_clients import Reports
from tests.support.rig import Rig

_LEVELS, _SET, _CLEAR = 0x3F200034, 0x3F20001C, 0x3F200028
LED, OWN_LED, BUTTON = 16, 29, 26
_LONGEST_FLICKER = 0.25
TOUCH_NEEDED, _U2F_TOUCH_NEEDED = b"\xbb\x00\x01\x02", b"\x83\x00\x02\x69\x85"

# An emulated Pi on a busy machine is far slower than the real one, for which the limits are set.
_ARGUMENTS = f"systemd.default_timeout_start_sec={PATIENCE} systemd.service_watchdogs=0"
_SOCKETS = {"qtest": "-qtest", "unused": "-serial", "console": "-serial"}


def switching(pin, *, down):
    """Return the qtest command that presses or releases the switch on a pin."""
    return f"writel {_CLEAR if down else _SET} {1 << pin}"


class Pi(Rig):
    def __init__(
        self, card, initramfs, *, screen=False, tpm=None, one_core=True, speed=HIGH, overlay=None
    ):
        """``tpm`` is the directory that holds a chip's state, and ``overlay`` is a .dts file."""
        self._directory = Path(tempfile.mkdtemp(prefix="qey-pi-"))
        self.display = Display(self._directory) if screen else None
        self._add_ons = [self.display] * screen + ([Chip(tpm)] if tpm else [])
        options = [option for each in self._add_ons for option in each.options]
        modules = " ".join(kit.TPM * bool(tpm))
        arguments = f'modules="{modules}" {_ARGUMENTS}'
        self._qemu = Qemu(
            card, initramfs, self._directory, arguments, _SOCKETS, options, one_core, overlay
        )
        self.usb, self.speed = self._qemu.usb, speed
        self._reports = None
        self._bus_is_lent, self._bus_is_free = False, threading.Event()
        self._udp = socket.socket(type=socket.SOCK_DGRAM)
        self._udp.bind(("127.0.0.1", 0))
        self._udp.settimeout(0.1)
        self.port = self._udp.getsockname()[1]
        self.traffic = bytearray()  # what the relayed reports carry, either way
        self._client = None
        self._asked = 0  # counts the key's reports that ask for a touch, since any other
        self._commands = itertools.count()
        self.console = ""
        self.touches = True
        self.presses = 0
        self.changes = {LED: [], OWN_LED: []}  # each one's (time, lit)
        loops = (self._read_console, self._work_pins, self._to_host, self._to_key)
        self._threads = [threading.Thread(target=self._while_on, args=[each]) for each in loops]
        for thread in self._threads:
            thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.unplug()
        for thread in self._threads:
            thread.join()
        for each in (self._udp, *self._add_ons, *self._qemu.sockets.values()):
            each.close()
        shutil.rmtree(self._directory)
        print(self.console)  # pytest shows it if the test fails

    def unplug(self):
        self._qemu.kill()

    @property
    def on(self):
        return self._qemu.process.poll() is None

    def wait_for(self, condition, seen=lambda: ""):
        def check():
            assert self.on and not re.search("Kernel panic|Failed to start", self.console)
            return condition()

        return eventually(check, lambda: self.console + seen())

    # USB

    def connect(self):
        self.wait_for(lambda: self._reports and self.usb.configured)
        self.attach(CtapHidDevice(udp_descriptor(self.port), _Cable(self.port, self)))
        return self

    def qey(self, *arguments, input=""):
        """Run the ``qey`` command for this key, and return its status and output."""
        done = subprocess.run(
            [sys.executable, "-m", "qey", *arguments],
            env=os.environ | {"QEY_UDP": str(self.port), "XDG_DATA_HOME": str(self._directory)},
            input=input,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        return done.returncode, done.stdout

    @contextlib.contextmanager
    def bus(self):
        """Lend the host to the caller. Nothing is enumerated or relayed meanwhile."""
        self._bus_is_free.clear()
        self._bus_is_lent = True
        self.wait_for(self._bus_is_free.is_set)
        try:
            yield self.usb
        finally:
            self._bus_is_lent = False

    def _to_host(self):
        if self._bus_is_lent:
            self._reports = None
            self._bus_is_free.set()
            time.sleep(0.02)
            return
        with contextlib.suppress(TimeoutError, ConnectionResetError):
            if not self.usb.configured:
                self._reports = None
                self.usb.enumerate(self.speed)
            self._reports = self._reports or Reports(self.usb)
            self._pass_on(self._reports.read_packet(0.1))

    def _pass_on(self, report):
        self.traffic += report[5:]
        asks = report[4:8] == TOUCH_NEEDED or report[4:9] == _U2F_TOUCH_NEEDED
        self._asked = self._asked + 1 if asks else 0
        if self._client and report[:4] in (self._channel, b"\xff" * 4):
            self._udp.sendto(report, self._client)

    def _to_key(self):
        with contextlib.suppress(TimeoutError):
            report, client = self._udp.recvfrom(64)
            self._channel, self._client = report[:4], client
            self.traffic += report[5:]
            if reports := self._reports:
                reports.write_packet(report)

    # The pins

    def lit(self, pin):
        return bool(self.changes[pin]) and self.changes[pin][-1][1]

    def code(self, pin=OWN_LED):
        """How many flashes the LED shows between flickers, twice running."""

        def seen():
            changes = itertools.pairwise(list(self.changes[pin]))
            # A busy machine stretches spans and hides some, so a code counts once it repeats.
            marks = "".join(
                "-" if end - start > _LONGEST_FLICKER else "."
                for (start, lit), (end, _) in changes
                if lit
            )
            repeated = re.search(r"\.{3}(-+)\.{3,}\1\.{3}", marks)
            return repeated and len(repeated[1])

        return eventually(seen, lambda: self.console)

    def _work_pins(self):
        """The finger presses once it has seen the LED blink, until the key stops asking."""
        self.switch(BUTTON, down=False)  # QEMU has no pull-up
        self._watch(lambda: self._asked and self.touches and not self.lit(LED))
        self._watch(lambda: self.lit(LED))
        if self._asked:
            self.switch(BUTTON, down=True)
            self.presses += 1
            asked = [self._asked]
            self._watch(lambda: asked.append(self._asked) or asked[-1] < asked[-2])

    def switch(self, pin, *, down):
        self._qemu.qtest(switching(pin, down=down))

    def _watch(self, done):
        while not done():
            levels = self._qemu.qtest(f"readl {_LEVELS}") ^ (1 << OWN_LED)  # that one is active low
            for pin in self.changes:
                if (lit := bool(levels >> pin & 1)) != self.lit(pin):
                    self.changes[pin].append((time.monotonic(), lit))
            time.sleep(0.02)

    # The tests' own shell, outside the system

    def shell(self, command):
        status, output = self._run(command)
        assert status == 0, output
        return output

    def rest(self, seconds=0):
        """Let the Pi run for that long, and then until every program on it sleeps."""
        others_run = 'read -r _ _ _ running _ </proc/loadavg && [ "${running%/*}" != 1 ]'
        self.shell(f"sleep {seconds}; while {others_run}; do :; done")

    def _run(self, command):
        self.wait_for(lambda: "The shell is open." in self.console)
        mark = f"<{next(self._commands)}>"
        line = f"echo '{mark}'; {{ {command}; }} 2>&1; echo \"{mark}$?.\"\n"
        self._qemu.sockets["console"].sendall(line.encode())
        ended = self.wait_for(lambda: re.search(rf"(?s){mark}\n(.*){mark}(\d+)\.", self.console))
        return int(ended[2]), ended[1]

    def _read_console(self):
        self.console += self._qemu.sockets["console"].recv(4096).decode("latin-1").replace("\r", "")

    def _while_on(self, step):
        with contextlib.suppress(OSError, ValueError):
            while self.on:
                step()


class _Cable(UdpConnection):
    """It waits for as long as the Pi has power."""

    def __init__(self, port, pi):
        super().__init__(port, timeout=0.2)
        self._pi = pi

    def read_packet(self):
        deadline = time.monotonic() + PATIENCE
        while self._pi.on and time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                if packet := super().read_packet():
                    return packet
        raise ConnectionError("The key is silent.")
