"""QEMU's Pi, started as the firmware would start it: with the boot drive's own files."""

import socket
import subprocess
import threading
import time

from image.common import run
from image.kernel import DEVICE_TREE
from tests.image import qemu_build
from tests.image.usb import PATIENCE, Host

# QEMU has no model of the power domains. Their driver starts only if it finds the name "asb" here.
_FOR_QEMU = ("/soc/watchdog@7e100000", "reg-names", "pm", "none")
_USB = "/soc/usb@7e980000"
_FOR_TESTS = "rdinit=/start systemd.log_level=info"
# Cores that Linux leaves alone spin in QEMU's boot code. This makes them sleep.
_PARK_CORES = "writel 0x30c 0xd503207f"
LOCKSTEP = ("-global", "dwc2-device.lockstep=on")


class Qemu:
    """``sockets`` maps a name to the option that takes it, such as "qtest" to "-qtest".

    ``usb`` is the computer's end of the cable. With LOCKSTEP among the options, the Pi stands still
    after each event on the bus, until that host waits for another.
    """

    def __init__(
        self, card, kit, directory, arguments, sockets, options=(), one_core=True, overlay=None
    ):
        card.copy_out(directory)
        if overlay:
            _apply(overlay, directory / DEVICE_TREE)
        run("fdtput", "--type=s", directory / DEVICE_TREE, *_FOR_QEMU)
        cmdline = (directory / "cmdline.txt").read_text().strip()
        arguments = f"{cmdline} {_FOR_TESTS} {'nr_cpus=1 ' * one_core}{arguments}"
        command = [qemu_build.program()]
        command += ["-M", "raspi3ap", "-accel", "tcg,thread=single"]
        command += ["-display", "none", "-nic", "none", "-monitor", "none"]
        command += ["-kernel", directory / "qey-kernel.img", "-dtb", directory / DEVICE_TREE]
        command += [
            "-initrd",
            kit,
            "-append",
            arguments,
            "-qtest-log",
            "none",
            "-no-reboot",
            *options,
        ]
        command += ["-drive", f"if=sd,format=raw,cache=unsafe,file={card.path}"]
        command += ["-chardev", f"socket,id=usb,path={directory / 'usb'}"]
        command += ["-global", "dwc2-device.host=usb"]
        for name, option in sockets.items():
            command += [option, f"unix:{directory / name}"]
        listeners = {}
        for name in (*sockets, "usb"):
            listeners[name] = socket.create_server(str(directory / name), family=socket.AF_UNIX)
            listeners[name].settimeout(60)
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self.sockets = {}
        for name, listener in listeners.items():
            with listener:
                self.sockets[name] = listener.accept()[0]
        self.usb = Host(self.sockets["usb"])
        self._replies = self.sockets["qtest"].makefile()
        self._one_at_a_time = threading.Lock()
        if one_core:
            self.qtest(_PARK_CORES)

    def qtest(self, command):
        """Raises ValueError or OSError once QEMU has gone."""
        with self._one_at_a_time:
            self.sockets["qtest"].sendall(f"{command}\n".encode())
            verdict, *value = self._replies.readline().split()
        assert verdict == "OK"
        return int(value[0], 16) if value else None

    def kill(self):
        self.process.kill()
        self.process.wait()


def _apply(overlay, tree):
    """Apply an overlay for Raspberry Pi OS, whose tree has a label for the USB controller."""
    compiled = tree.with_name("overlay.dtbo")
    run("dtc", "--out-format", "dtb", "--out", compiled, overlay)
    run("fdtput", "--auto-path", "--type=s", tree, "/__symbols__", "usb", _USB)
    run("fdtput", "--type=u", tree, _USB, "phandle", 1000)
    run("fdtoverlay", "--input", tree, "--output", tree, compiled)


def eventually(condition, failure=lambda: "It did not happen."):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, failure()
        time.sleep(0.05)
    return result
