"""Finding a key, on USB or emulated, as a python-fido2 device."""

import contextlib
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import ContextVar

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

Tell = Callable[[str], None]  # says a sentence to the owner
OnBusy = Callable[[], None]  # raises, to stop waiting for a key that serves another program

_FAILURES = (OSError, ConnectionFailure, CtapError)
_BUSY_ANSWERS_UNSAID = 10  # python-fido2 asks ten times a second
_NO_QEY = "No Qey was found; plug the Qey in and wait until its LED shows ready."

logging.getLogger("fido2.hid").setLevel(logging.ERROR)  # it warns ten times a second of a busy key


class NoKey(QeyError):
    """No key answers; one may yet be plugged in."""


class Cancelled(QeyError):
    def __init__(self) -> None:
        super().__init__("That was cancelled.")


class Wanted(str):
    """A sentence that says what is being waited for, and holds only until that has come."""


_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


@contextlib.contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Once it is set, this thread's waits for a key end, and it can begin no other request."""
    token = _cancel.set(event)
    try:
        yield
    finally:
        _cancel.reset(token)


def require_not_cancelled() -> None:
    if (event := _cancel.get()) and event.is_set():
        raise Cancelled


class _Device(CtapHidDevice):
    def call(
        self,
        cmd: int,
        data: bytes = b"",
        event: threading.Event | None = None,
        on_keepalive: Callable[[STATUS], None] | None = None,
    ) -> bytes:
        require_not_cancelled()
        return super().call(cmd, data, event or _cancel.get(), on_keepalive)


class Waiting:
    """An ``OnBusy`` that says so once, when the wait is long enough to be noticed."""

    def __init__(self, tell: Tell) -> None:
        self._tell = tell
        self._answers = 0

    def __call__(self) -> None:
        require_not_cancelled()
        self._answers += 1
        if self._answers == _BUSY_ANSWERS_UNSAID:
            busy = "The key is busy with another program, which may want a touch or the PIN"
            self._tell(Wanted(f"{busy}; waiting for that to end."))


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


class _Impatient(CtapHidConnection):
    """python-fido2 asks a busy key again for as long as it is busy, with no way out at INIT."""

    def __init__(self, connection: CtapHidConnection, on_busy: OnBusy) -> None:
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
    """For a program that has no ``--udp``."""
    return parse_port(text) if (text := os.environ.get("QEY_UDP")) else None


def parse_port(text: str) -> int:
    with contextlib.suppress(ValueError):
        if 1 <= int(text) <= 65535:
            return int(text)
    raise QeyError(f"QEY_UDP and --udp take a port from 1 to 65535, not {text!r}.")


def open_key(udp_port: int | None, tell: Tell) -> CtapHidDevice:
    return open_usb(tell) if udp_port is None else open_udp(udp_port, Waiting(tell))


@contextlib.contextmanager
def all_qeys(udp_port: int | None, on_busy: OnBusy | None = None) -> Iterator[list[CtapHidDevice]]:
    """Every Qey, without a touch or a word on the terminal. Raises ``NoKey`` if there is none."""
    if udp_port is None:
        qeys = _open_qeys(usb.descriptors(), on_busy)
    else:
        qeys = [open_udp(udp_port, on_busy)]
    try:
        yield qeys
    finally:
        for device in qeys:
            device.close()


def udp_descriptor(port: int) -> HidDescriptor:
    return HidDescriptor(f"udp:{port}", 0, 0, REPORT_SIZE, REPORT_SIZE, "Qey emulator", None)


def open_udp(port: int, on_busy: OnBusy | None = None) -> CtapHidDevice:
    connection = UdpConnection(port)
    try:
        return _device(udp_descriptor(port), connection, on_busy)
    except (OSError, ConnectionFailure):
        raise NoKey(
            f"No key answers on UDP port {port}; start one with: "
            f"qey run --transport udp --port {port}"
        ) from None


def open_usb(tell: Tell = lambda sentence: None) -> CtapHidDevice:
    """The only security key, whoever made it; or else the only Qey; or else the touched one."""
    descriptors = usb.descriptors()
    if len(descriptors) == 1:
        return _open(descriptors[0], Waiting(tell))
    qeys, chosen = _open_qeys(descriptors, Waiting(tell)), None
    try:
        chosen = qeys[0] if len(qeys) == 1 else _touched(qeys, tell)
        return chosen
    finally:
        for device in qeys:
            if device is not chosen:
                device.close()


def require_qey(device: CtapHidDevice) -> None:
    """For whatever erases a key: another maker's must never be taken for ours."""
    if not _is_qey(device):
        raise QeyError("The security key that is plugged in is not a Qey; nothing was done to it.")


def _is_qey(device: CtapHidDevice) -> bool:
    speaks_ctap2 = bool(device.capabilities & CAPABILITY.CBOR)
    return speaks_ctap2 and bytes(Ctap2(device).info.aaguid) == AAGUID


def _open(descriptor: HidDescriptor, on_busy: OnBusy | None = None) -> CtapHidDevice:
    try:
        connection = usb.OwnChannel(usb.connect(descriptor))
    except PermissionError:
        raise NoKey(usb.NO_PERMISSION) from None
    return _device(descriptor, connection, on_busy)


def _device(
    descriptor: HidDescriptor, connection: CtapHidConnection, on_busy: OnBusy | None
) -> CtapHidDevice:
    with contextlib.ExitStack() as failure:
        failure.callback(connection.close)
        device = _Device(descriptor, _Impatient(connection, on_busy) if on_busy else connection)
        failure.pop_all()
    return device


def _open_qeys(
    descriptors: Sequence[HidDescriptor], on_busy: OnBusy | None = None
) -> list[CtapHidDevice]:
    """At least one. A key that fails must not hide the others."""
    qeys = []
    forbidden = False
    for descriptor in descriptors:
        try:
            with contextlib.ExitStack() as unwanted:
                device = unwanted.enter_context(contextlib.closing(_open(descriptor, on_busy)))
                if _is_qey(device):
                    qeys.append(device)
                    unwanted.pop_all()
        except NoKey:
            forbidden = True
        except (*_FAILURES, ValueError):  # the last is a getInfo that python-fido2 cannot read
            continue
        except QeyError:  # from on_busy
            for device in qeys:
                device.close()
            raise
    if not qeys:
        forbidden = forbidden or usb.hides_a_key(len(descriptors))
        raise NoKey(usb.NO_PERMISSION if forbidden else _NO_QEY)
    return qeys


def _touched(qeys: Sequence[CtapHidDevice], tell: Tell) -> CtapHidDevice:
    """authenticatorSelection (§ 6.9) on all at once. The first touch cancels the others."""
    tell(f"{len(qeys)} Qeys are plugged in; touch the one to use.")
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
    raise QeyError("None of the Qeys was touched in time; nothing was changed.")
