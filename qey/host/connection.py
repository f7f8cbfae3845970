"""Finding a key, on USB or emulated, as a python-fido2 device."""

import argparse
import contextlib
import socket
import sys
from pathlib import Path

from fido2.ctap2 import Ctap2
from fido2.hid import CAPABILITY, CtapHidDevice, list_descriptors, open_connection
from fido2.hid.base import CtapHidConnection, HidDescriptor

from qey import AAGUID
from qey.errors import QeyError
from qey.hid.transport import REPORT_DESCRIPTOR, REPORT_SIZE
from qey.hid.udp import HOST


class NoKey(QeyError):
    """No key answers; one may yet be plugged in."""


class UdpConnection(CtapHidConnection):
    """A key at work sends keepalives, so a silence of ``timeout`` seconds means it is gone."""

    def __init__(self, port: int, timeout: float = 10.0) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        self._socket.settimeout(timeout)
        self._socket.connect((HOST, port))

    def read_packet(self) -> bytes:
        return self._socket.recv(REPORT_SIZE)

    def write_packet(self, data: bytes) -> None:
        self._socket.send(data)

    def close(self) -> None:
        self._socket.close()


def add_key_argument(parser: argparse.ArgumentParser) -> None:
    def port(text: str) -> int:
        if not 1 <= int(text) <= 65535:
            raise ValueError
        return int(text)

    parser.add_argument("--udp", type=port, metavar="PORT", help="use the emulator, not USB")


def open_key(udp_port: int | None) -> CtapHidDevice:
    return open_usb() if udp_port is None else open_udp(udp_port)


def udp_descriptor(port: int) -> HidDescriptor:
    return HidDescriptor(f"udp:{port}", 0, 0, REPORT_SIZE, REPORT_SIZE, "Qey emulator", None)


def open_udp(port: int) -> CtapHidDevice:
    connection = UdpConnection(port)
    try:
        return CtapHidDevice(udp_descriptor(port), connection)
    except OSError:
        connection.close()
        raise NoKey(
            f"No key answers on UDP port {port}; start one with: "
            f"qey run --transport udp --port {port}"
        ) from None


def open_usb() -> CtapHidDevice:
    """The one security key that is plugged in."""
    descriptors = list_descriptors()
    if len(descriptors) > 1:
        raise QeyError(f"{len(descriptors)} security keys are plugged in; unplug all but the Qey.")
    if not descriptors:
        raise NoKey(_why_no_key())
    try:
        connection = open_connection(descriptors[0])
    except PermissionError:
        raise NoKey(_NO_PERMISSION) from None
    with contextlib.ExitStack() as failure:
        failure.callback(connection.close)
        device = CtapHidDevice(descriptors[0], connection)
        failure.pop_all()
    return device


def require_qey(device: CtapHidDevice) -> None:
    """For whatever erases a key: another maker's must never be taken for ours."""
    if device.capabilities & CAPABILITY.CBOR and bytes(Ctap2(device).info.aaguid) == AAGUID:
        return
    raise QeyError("The security key that is plugged in is not a Qey; nothing was done to it.")


_NO_PERMISSION = (
    "Windows lets only an administrator reach a security key; "
    "run this from a terminal opened with 'Run as administrator'."
    if sys.platform == "win32"
    else "You may not open the security key; add a udev rule that gives you its /dev/hidraw "
    "device (see docs/manage.md), or use sudo."
)


def _why_no_key() -> str:
    """python-fido2 leaves out the devices that it may not open, so look for the signs of one."""
    if sys.platform == "win32":
        import ctypes

        hidden = not ctypes.windll.shell32.IsUserAnAdmin()
    else:
        fido = REPORT_DESCRIPTOR[:3]
        found = Path("/sys/class/hidraw").glob("*/device/report_descriptor")
        hidden = any(path.read_bytes().startswith(fido) for path in found)
    if hidden:
        return _NO_PERMISSION
    return "No security key was found; plug the Qey in and wait until its LED shows ready."
