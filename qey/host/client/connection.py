"""Finds a key, on USB or emulated, and opens it as a python-fido2 device."""

import contextlib
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from fido2.ctap import STATUS, CtapError
from fido2.ctap2 import Ctap2
from fido2.hid import CAPABILITY, ConnectionFailure, CtapHidDevice
from fido2.hid.base import CtapHidConnection, HidDescriptor

from qey import AAGUID
from qey.errors import QeyError
from qey.hid.framing import Error, error
from qey.hid.transport import REPORT_SIZE
from qey.hid.udp import HOST
from qey.host.client import usb
from qey.host.client.failures import Failure, NoKey, NotAQey, Remedy
from qey.host.client.person import Person

_FAILURES = (OSError, ConnectionFailure, CtapError)
_NO_QEY = "No Qey was found; plug the Qey in and wait until its LED shows ready."

logging.getLogger("fido2.hid").setLevel(logging.ERROR)  # it warns ten times a second of a busy key


class _Device(CtapHidDevice):
    """Stops waiting for the key, and begins no other request, once its person has gone."""

    def __init__(self, descriptor: HidDescriptor, connection: CtapHidConnection, person: Person):
        self._person = person
        super().__init__(descriptor, _Impatient(connection, person.on_busy))

    def call(
        self,
        cmd: int,
        data: bytes = b"",
        event: threading.Event | None = None,
        on_keepalive: Callable[[STATUS], None] | None = None,
    ) -> bytes:
        self._person.require_present()
        return super().call(cmd, data, event or self._person.gone, on_keepalive)


class UdpConnection(CtapHidConnection):
    """Reaches an emulator. One at work sends keepalives, so a long silence means it is gone."""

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


class _Impatient(CtapHidConnection):
    """Reports each answer that the key is busy, since python-fido2 would ask again for ever."""

    def __init__(self, connection: CtapHidConnection, on_busy: Callable[[], None]) -> None:
        self._connection = connection
        self._on_busy = on_busy

    def read_packet(self) -> bytes:
        report: bytes = self._connection.read_packet()
        if [report] == error(report[:4], Error.CHANNEL_BUSY):
            self._on_busy()
        return report

    def write_packet(self, data: bytes) -> None:
        self._connection.write_packet(data)

    def close(self) -> None:
        self._connection.close()


def port_from_environment() -> int | None:
    """Read the emulator's port from ``QEY_UDP``, for a program that has no ``--udp``."""
    return parse_port(text) if (text := os.environ.get("QEY_UDP")) else None


def parse_port(text: str) -> int:
    with contextlib.suppress(ValueError):
        if 1 <= int(text) <= 65535:
            return int(text)
    raise QeyError(f"The emulator's port, as in QEY_UDP, is from 1 to 65535, not {text!r}.")


def open_key(udp_port: int | None, person: Person) -> CtapHidDevice:
    return open_usb(person) if udp_port is None else open_udp(udp_port, person)


@contextlib.contextmanager
def all_qeys(udp_port: int | None, person: Person) -> Iterator[list[CtapHidDevice]]:
    """Open every Qey, without a touch. Raises NoKey if there is none."""
    if udp_port is None:
        qeys = _open_qeys(usb.descriptors(), person)
    else:
        qeys = [open_udp(udp_port, person)]
    try:
        yield qeys
    finally:
        for device in qeys:
            device.close()


def udp_descriptor(port: int) -> HidDescriptor:
    return HidDescriptor(f"udp:{port}", 0, 0, REPORT_SIZE, REPORT_SIZE, "Qey emulator", None)


def open_udp(port: int, person: Person | None = None) -> CtapHidDevice:
    connection = UdpConnection(port)
    try:
        return _device(udp_descriptor(port), connection, person or Person())
    except (OSError, ConnectionFailure):
        raise NoKey(f"No key answers on UDP port {port}.", Remedy.START_EMULATOR, (port,)) from None


def open_usb(person: Person | None = None) -> CtapHidDevice:
    """Open the only security key, whoever made it; or the only Qey; or else the touched one."""
    person = person or Person()
    descriptors = usb.descriptors()
    if len(descriptors) == 1:
        return _open(descriptors[0], person)
    qeys, chosen = _open_qeys(descriptors, person), None
    try:
        chosen = qeys[0] if len(qeys) == 1 else _touched(qeys, person)
        return chosen
    finally:
        for device in qeys:
            if device is not chosen:
                device.close()


def require_qey(device: CtapHidDevice) -> None:
    """Refuse another maker's key, which whatever erases a key must never take for ours."""
    if not _is_qey(device):
        raise NotAQey


def _is_qey(device: CtapHidDevice) -> bool:
    speaks_ctap2 = bool(device.capabilities & CAPABILITY.CBOR)
    return speaks_ctap2 and bytes(Ctap2(device).info.aaguid) == AAGUID


def _open(descriptor: HidDescriptor, person: Person) -> CtapHidDevice:
    try:
        connection = usb.OwnChannel(usb.connect(descriptor))
    except PermissionError:
        raise NoKey(usb.NO_PERMISSION) from None
    return _device(descriptor, connection, person)


def _device(
    descriptor: HidDescriptor, connection: CtapHidConnection, person: Person
) -> CtapHidDevice:
    with contextlib.ExitStack() as failure:
        failure.callback(connection.close)
        device = _Device(descriptor, connection, person)
        failure.pop_all()
    return device


def _open_qeys(descriptors: Sequence[HidDescriptor], person: Person) -> list[CtapHidDevice]:
    """Open the Qeys among these, or raise NoKey. A key that fails must not hide the others."""
    qeys = []
    forbidden = False
    for descriptor in descriptors:
        try:
            with contextlib.ExitStack() as unwanted:
                device = unwanted.enter_context(contextlib.closing(_open(descriptor, person)))
                if _is_qey(device):
                    qeys.append(device)
                    unwanted.pop_all()
        except NoKey:
            forbidden = True
        except (*_FAILURES, ValueError):  # the last is a getInfo that python-fido2 cannot read
            continue
        except QeyError:  # the person waits no longer
            for device in qeys:
                device.close()
            raise
    if not qeys:
        forbidden = forbidden or usb.hides_a_key(len(descriptors))
        raise NoKey(usb.NO_PERMISSION if forbidden else _NO_QEY)
    return qeys


def _touched(qeys: Sequence[CtapHidDevice], person: Person) -> CtapHidDevice:
    """Send authenticatorSelection (§ 6.9) to all. The first touch cancels the others."""
    person.tell(f"{len(qeys)} Qeys are plugged in; touch the one to use.")
    cancel = threading.Event()

    def select(device: CtapHidDevice) -> CtapHidDevice:
        Ctap2(device).selection(event=cancel)
        return device

    with ThreadPoolExecutor(len(qeys)) as pool:
        try:
            for answer in as_completed([pool.submit(select, device) for device in qeys]):
                with contextlib.suppress(*_FAILURES):
                    return answer.result()
        finally:
            cancel.set()
    raise Failure("None of the Qeys was touched in time; nothing was changed.")
