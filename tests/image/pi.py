"""A Pi with a card in it, as its owner meets it: an LED, a button and a USB port.

Reports pass between the guest's /dev/hidraw0 and a UDP port here, over the spare serial port, so
that python-fido2 runs at full speed.
"""

import base64
import contextlib
import itertools
import re
import shlex
import shutil
import socket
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
from tests.support.rig import Rig

_LEVELS, _SET, _CLEAR = 0x3F200034, 0x3F20001C, 0x3F200028
LED, OWN_LED, BUTTON = 16, 29, 26
_LONGEST_FLICKER = 0.25
_TOUCH_NEEDED, _U2F_TOUCH_NEEDED = b"\xbb\x00\x01\x02", b"\x83\x00\x02\x69\x85"

# An emulated Pi on a busy machine is far slower than the real one, for which the limits are set.
_ARGUMENTS = f"systemd.default_timeout_start_sec={PATIENCE} systemd.service_watchdogs=0"
_RELAY = (
    "until [ -e /devices/hidraw0 ]; do sleep 0.1; done; stty -F /devices/ttyAMA0 raw -echo; "
    "exec 3<>/devices/hidraw0 4<>/devices/ttyAMA0; "
    # hidraw drops what comes after 64 unread reports, so its reader must not wait for the port.
    "{ dd bs=64 <&3 & renice -20 $!; } | dd bs=64 >&4 & "
    "dd bs=65 iflag=fullblock <&4 >&3 & true"
)
_SOCKETS = {"qtest": "-qtest", "reports": "-serial", "console": "-serial"}


class Pi(Rig):
    def __init__(self, card, initramfs, *, screen=False, tpm=None, one_core=True):
        """``tpm`` is the directory that holds a chip's state."""
        self._directory = Path(tempfile.mkdtemp(prefix="qey-pi-"))
        self.display = Display(self._directory) if screen else None
        self._add_ons = [self.display] * screen + ([Chip(tpm)] if tpm else [])
        options = [option for each in self._add_ons for option in each.options]
        modules = " ".join(kit.CONTROLLER + kit.HOST + kit.TPM * bool(tpm))
        arguments = f'modules="{modules}" {_ARGUMENTS}'
        self._qemu = Qemu(card, initramfs, self._directory, arguments, _SOCKETS, options, one_core)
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
        self.shell(_RELAY)
        self.attach(CtapHidDevice(udp_descriptor(self.port), _Cable(self.port, self)))
        return self

    def qey(self, *arguments, input=""):
        """The status and output of the ``qey`` command, run on the Pi's own /dev/hidraw0."""
        self._client = None
        self.shell("[ -d /proc/1/root/run/client ] || cp -r /client /proc/1/root/run")
        python = "XDG_DATA_HOME=/run PYTHONPATH=/run/client chroot /proc/1/root "
        python += "/usr/bin/python3.13 -m qey"
        return self._run(f"printf %s {shlex.quote(input)} | {python} {shlex.join(arguments)}")

    def _to_host(self):
        report = self._qemu.sockets["reports"].recv(64, socket.MSG_WAITALL)
        self.traffic += report[5:]
        asks = report[4:8] == _TOUCH_NEEDED or report[4:9] == _U2F_TOUCH_NEEDED
        self._asked = self._asked + 1 if asks else 0
        if self._client and report[:4] in (self._channel, b"\xff" * 4):
            self._udp.sendto(report, self._client)

    def _to_key(self):
        with contextlib.suppress(TimeoutError):
            report, client = self._udp.recvfrom(64)
            self._channel, self._client = report[:4], client
            self.traffic += report[5:]
            self._qemu.sockets["reports"].sendall(b"\0" + report)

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
        self._qemu.qtest(f"writel {_CLEAR if down else _SET} {1 << pin}")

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

    def fetch(self, path):
        return base64.b64decode(self.shell(f"base64 /proc/1/root{path}"))

    def send(self, path, content):
        self.shell(
            f"printf '{base64.encodebytes(content).decode()}' | base64 -d >/proc/1/root{path}"
        )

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
