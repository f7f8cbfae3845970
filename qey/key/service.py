"""``qey run``: the wiring of a running key. This module alone knows every part."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from qey import __version__, config, process
from qey.config import Settings
from qey.crypto import engines, selftest
from qey.ctap.authenticator import Authenticator
from qey.ctap.context import Condition, Environment
from qey.ctap.out_of_order import WithoutStore
from qey.ctap.owner import Caller
from qey.errors import QeyError, cause
from qey.hid.framing import MAX_MESSAGE, Command
from qey.hid.link import Link
from qey.hid.protocol import Request
from qey.hid.transport import Transport
from qey.key import startup
from qey.key.board.base import Board, Fault
from qey.key.board.choice import ON_PINS
from qey.key.board.presence import Presence
from qey.key.caller import ButtonCaller
from qey.key.hardware import Hardware, open_hardware
from qey.storage.power import PowerUp

if TYPE_CHECKING:  # the card image has no arguments, and is spared the import
    import argparse

_IDLE_WAKE_UP = 2.0  # for the watchdog, and for Ctrl-C on Windows
_SCREEN_WAKE_UP = 0.02
_FAULT_SHOWN_FOR = 10.0
_LOADED = time.monotonic()


def command(parser: "argparse.ArgumentParser") -> None:
    config.add_store_arguments(parser, installed=False)
    for name, summary in {
        "transport": "the Pi's USB port, loopback UDP, or a virtual HID device on Linux",
        "presence": "what counts as a touch; auto approves everything",
        "screen": "the OLED bonnet; or this terminal, in place of --presence",
        "protect": "how a new or reset store guards its secrets",
        "engine": "what computes ML-DSA",
    }.items():
        parser.add_argument(f"--{name}", choices=config.CHOICES[name], help=summary)
    parser.add_argument("--port", type=int, metavar="N", help="the UDP port; 0 picks a free one")
    parser.add_argument(
        "--min-pin-length", type=int, metavar="N", help="for a new key, in place of 8; for tests"
    )
    parser.add_argument("--recovery", metavar="FILE", help="what 'qey recovery new' wrote")
    parser.add_argument(
        "--trace",
        action="store_true",
        help="show each request, reply and refusal; not on the gadget",
    )
    parser.set_defaults(run=_run)


def _run(args: "argparse.Namespace") -> NoReturn:
    bad_settings = None
    try:
        settings = config.from_arguments(args)
    except (QeyError, OSError) as error:
        if args.config != config.INSTALLED:
            raise
        settings, bad_settings = config.salvage(args.config, **config.flags_of(args)), cause(error)
    run(settings, bad_settings, trace=args.trace)


def run(
    settings: Settings,
    bad_settings: str | None = None,
    bad_store: str | None = None,
    *,
    trace: bool = False,
    on_ready: Callable[[], None] = lambda: None,
) -> NoReturn:
    """Given a sentence that says what is bad, the key is out of order."""
    if trace and settings.transport == "gadget":
        raise QeyError(
            "A real key keeps no record of its use, so --trace needs --transport udp or uhid."
        )
    if settings.transport != "udp" and sys.platform != "linux":
        raise QeyError(f"The {settings.transport} transport needs Linux; use --transport udp.")
    process.guard_memory()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    threading.excepthook = _stop_with_thread
    with contextlib.closing(open_hardware(settings)) as hardware, contextlib.ExitStack() as opened:
        board, screen, fault = hardware.board, hardware.screen, Fault.SYSTEM
        try:
            engine = engines.select(settings.engine)
            selftest.run(engine)
            holdings = startup.open_holdings(settings, bad_settings, opened, bad_store)
            power = PowerUp(_runtime_file(settings, "power-up"))
            fault = Fault.USB
            transport, place = _connect(settings, power, board)
        except (QeyError, OSError) as error:
            if settings.presence in ON_PINS:
                _show_fault(hardware, fault, error)
            raise
        link = Link(transport, board.wink, busy_between=screen is not None)
        opened.callback(link.close)
        if hardware.trouble:
            holdings.troubles["screen"] = hardware.trouble
        condition = Condition(_ready_after(settings), holdings.cause, holdings.troubles)

        def report_fault(message: str) -> None:
            _warn(message)
            holdings.troubles["request"] = f"Since it started, a request has failed. {message}"
            board.fault()

        authenticator: Authenticator | WithoutStore = WithoutStore(condition)
        if holdings.store:
            env = Environment(
                holdings.store,
                engine,
                power,
                time.monotonic,
                report_fault,
                MAX_MESSAGE,
                settings.list_ml_dsa,
                trace=_trace if trace else None,
                recovery=holdings.recovery,
                condition=condition,
            )
            authenticator = Authenticator(env)

        supervisor = process.Supervisor()
        for trouble in holdings.troubles.values():
            _warn(trouble)
        if holdings.fault:
            _warn(f"Out of order: {holdings.cause}")
            board.fault(holdings.fault)
        else:
            board.ready()
        supervisor.ready()
        on_ready()
        print(f"Qey {__version__} is ready on {place} ({_summary(engine, holdings)})", flush=True)

        def serve(timeout: float, caller: Callable[[Request], Caller]) -> bool:
            """Answer one request, if one comes in time."""
            supervisor.alive()
            if request := link.next_request(timeout):
                cbor = request.command == Command.CBOR
                answer = authenticator.ctap2 if cbor else authenticator.u2f
                link.reply(request, answer(request.payload, caller(request)))
                if holdings.fault:
                    board.fault(holdings.fault)  # a prompt for a touch has taken its place
            return request is not None

        if screen is None:
            presence = Presence(board, settings.touch_timeout)
            while True:
                serve(_IDLE_WAKE_UP, lambda request: ButtonCaller(link, request, presence))

        from qey.key.screen.caller import ScreenCaller, Surroundings
        from qey.key.screen.home import Home, show_fault

        around = Surroundings(screen, board, settings.touch_timeout, supervisor.alive)
        attend = partial(
            serve, _SCREEN_WAKE_UP, lambda request: ScreenCaller(link, request, around)
        )
        if isinstance(authenticator, WithoutStore):
            show_fault(screen, holdings.cause or "", attend)
        Home(screen, authenticator.context, attend, mode_is_set=bool(settings.protect)).run()


def _runtime_file(settings: Settings, name: str) -> Path | None:
    """One that lasts until the Pi's power goes. An emulator's power-up is its process."""
    if settings.transport != "gadget":
        return None
    directory = Path(os.environ.get("RUNTIME_DIRECTORY", "/run/qey"))
    directory.mkdir(0o700, exist_ok=True)
    return directory / name


def _ready_after(settings: Settings) -> float:
    """Seconds from the kernel's start to the first time that the key was ready."""
    first = _runtime_file(settings, "first-ready")
    if first is None:
        return time.monotonic() - _LOADED
    with contextlib.suppress(FileNotFoundError, ValueError):
        return float(first.read_text())
    now = time.monotonic()  # which on Linux counts from the boot
    first.write_text(str(now))
    return now


def _connect(settings: Settings, power: PowerUp, board: Board) -> tuple[Transport, str]:
    """The transport, and where it can be found."""
    if settings.transport == "gadget":
        from qey.hid.gadget import GadgetTransport

        def on_configured() -> None:
            power.connect(time.monotonic())
            board.cable(answered=True)

        board.cable(answered=False)
        return GadgetTransport(settings.device, on_configured), str(settings.device)

    power.connect(time.monotonic())
    if settings.transport == "uhid":
        from qey.hid.uhid import UhidTransport

        return UhidTransport(settings.usb_vendor_id, settings.usb_product_id), "uhid"

    from qey.hid.udp import HOST, UdpTransport

    udp = UdpTransport(settings.port)
    return udp, f"udp {HOST}:{udp.port}"


def _summary(engine: engines.Engine, holdings: startup.Holdings) -> str:
    if holdings.fault or holdings.store is None:
        return "out of order"
    return f"engine {engine.name}, protect {holdings.store.protect}"


def _show_fault(hardware: Hardware, fault: Fault, error: QeyError | OSError) -> None:
    """A key on USB has no terminal, and goes dark when the process ends."""
    _warn(f"Stopping: {cause(error)}")
    hardware.board.fault(fault)
    if hardware.screen:
        hardware.screen.show_last_words(cause(error))
    time.sleep(_FAULT_SHOWN_FOR)


def _stop_with_thread(failure: threading.ExceptHookArgs) -> None:
    """Without its keepalives or its button the key is no key. To stop at once is always safe."""
    _warn(f"Stopping: a thread failed with {failure.exc_type.__name__}.")
    os._exit(1)


def _trace(line: str) -> None:
    """In UTF-8 whatever the locale, and out before the reply is sent: programs read it."""
    sys.stderr.buffer.write(f"{line}\n".encode())
    sys.stderr.buffer.flush()


def _warn(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
