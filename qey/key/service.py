"""``qey run`` starts a key, in the order that gets it on USB soonest."""

import contextlib
import functools
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from qey import __version__, config, process
from qey.config import Settings
from qey.crypto import engines, selftest
from qey.crypto.algorithms import ALGORITHMS, ES256
from qey.errors import QeyError, cause
from qey.hid.link import Link
from qey.hid.transport import Transport
from qey.key import loop
from qey.key.board.base import Board, Fault
from qey.key.board.choice import ON_PINS
from qey.key.hardware import Hardware, open_hardware
from qey.key.startup import Holdings
from qey.storage.medium.power import PowerUp

if TYPE_CHECKING:  # the card image has no arguments, and is spared the import
    import argparse

_FAULT_SHOWN_FOR = 10.0
_FIRST_REQUEST_WITHIN = 0.2  # seconds, by which a silent host puts off the TPM's start
_LOADED = time.monotonic()


def command(parser: "argparse.ArgumentParser") -> None:
    config.add_store_arguments(parser, installed=False)
    for name, summary in {
        "transport": "the Pi's USB port, loopback UDP, or a virtual HID device on Linux",
        "presence": "what counts as a touch; auto approves everything",
        "screen": "the OLED bonnet; or this terminal, in place of --presence",
        "protect": "how an empty key is to guard its secrets",
        "engine": "what computes ML-DSA",
    }.items():
        parser.add_argument(f"--{name}", choices=config.CHOICES[name], help=summary)
    parser.add_argument("--port", type=int, metavar="N", help="the UDP port; 0 picks a free one")
    parser.add_argument(
        "--min-pin-length", type=int, metavar="N", help="for a new key, in place of 8; for tests"
    )
    parser.add_argument(
        "--vpcd", type=int, metavar="PORT", help="put the smart card in this virtual reader"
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
    show_to_host: Callable[[], None] | None = None,
) -> NoReturn:
    """Start the key, and serve until it is stopped.

    Given a sentence that says what is bad, the key is out of order.

    The slow steps follow ``show_to_host``, while the host is finding the key. A request that comes
    meanwhile gets keepalives. The slowest is the TPM's start, so a first getInfo goes before it.
    """
    if trace and settings.transport == "gadget":
        raise QeyError(
            "A real key keeps no record of its use, so --trace needs --transport udp or uhid."
        )
    if settings.vpcd and settings.transport == "gadget":
        raise QeyError("A real key is its own reader, so vpcd needs --transport udp or uhid.")
    if settings.transport != "udp" and sys.platform != "linux":
        raise QeyError(f"The {settings.transport} transport needs Linux; use --transport udp.")
    process.guard_memory()
    gc.disable()  # what the start makes stays for good, so there is no garbage to find
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    threading.excepthook = _stop_with_thread
    with contextlib.closing(open_hardware(settings)) as hardware, contextlib.ExitStack() as opened:
        board, fault, tracer = hardware.board, Fault.SYSTEM, _trace if trace else None
        try:
            engine = engines.select(settings.engine)
            selftest.run_symmetric()
            holdings = Holdings(settings, opened, bad_settings, bad_store)
            power = PowerUp(_runtime_file(settings, "power-up"))
            fault = Fault.USB
            transport, place = _connect(settings, power, board)
            link = opened.enter_context(contextlib.closing(Link(transport, board.wink)))
            link.stand_by()
            reader = holdings.open_reader()
            if show_to_host:
                show_to_host()
            fault = Fault.SYSTEM
            selftest.require(ALGORITHMS[ES256], engine)  # U2F and the PIN protocols use it too
            from qey.key.assembly import Assembly  # the applications load while the host looks

            assembly = functools.partial(Assembly, settings, hardware, holdings, engine, power)
            if show_to_host and holdings.starts_a_tpm:
                assembly().fido(link, tracer).answer_get_info(_FIRST_REQUEST_WITHIN)
            holdings.start()
        except (QeyError, OSError) as error:
            if settings.presence in ON_PINS:
                _show_fault(hardware, fault, error)
            raise
        parts = assembly(ready_after=_ready_after(settings), reader=reader).parts(link, tracer)
        power.ready(time.monotonic())
        for trouble in holdings.troubles.values():
            _warn(trouble)
        if holdings.fault:
            _warn(f"Out of order: {holdings.cause}")
            board.fault(holdings.fault)
        else:
            board.ready()
        gc.freeze()
        gc.enable()
        process.SUPERVISOR.ready()
        print(f"Qey {__version__} is ready on {place} ({_summary(engine, holdings)})", flush=True)
        loop.run(parts, process.SUPERVISOR.alive)


def _runtime_file(settings: Settings, name: str) -> Path | None:
    """Return the path of a file that lasts until the Pi's power goes, or None for an emulator.

    An emulator's power-up is its process.
    """
    if settings.transport != "gadget":
        return None
    directory = Path(os.environ.get("RUNTIME_DIRECTORY", "/run/qey"))
    directory.mkdir(0o700, exist_ok=True)
    return directory / name


def _ready_after(settings: Settings) -> float:
    """Return the seconds from the kernel's start to the first time that the key was ready."""
    first = _runtime_file(settings, "first-ready")
    if first is None:
        return time.monotonic() - _LOADED
    with contextlib.suppress(FileNotFoundError, ValueError):
        return float(first.read_text())
    now = time.monotonic()  # which on Linux counts from the boot
    first.write_text(str(now))
    return now


def _connect(settings: Settings, power: PowerUp, board: Board) -> tuple[Transport, str]:
    """Open the transport, and return it with the words that say where it can be found."""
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


def _summary(engine: engines.Engine, holdings: Holdings) -> str:
    if holdings.fault or holdings.store is None:
        return "out of order"
    return f"engine {engine.name}, protect {holdings.store.protection.mode.name}"


def _show_fault(hardware: Hardware, fault: Fault, error: QeyError | OSError) -> None:
    """Log why the key stops, and show that for a while.

    A key on USB has no terminal, and goes dark when the process ends.
    """
    _warn(f"Stopping: {cause(error)}")
    hardware.board.fault(fault)
    if hardware.screen:
        hardware.screen.show_last_words(cause(error))
    time.sleep(_FAULT_SHOWN_FOR)


def _stop_with_thread(failure: threading.ExceptHookArgs) -> None:
    """End the process, because one of its threads has failed.

    Without its keepalives or its button the key is no key. To stop at once is always safe.
    """
    _warn(f"Stopping: a thread failed with {failure.exc_type.__name__}.")
    os._exit(1)


def _trace(line: str) -> None:
    """Write a line of the trace.

    Programs read it, so it is in UTF-8 whatever the locale, and out before the reply is sent.
    """
    sys.stderr.buffer.write(f"{line}\n".encode())
    sys.stderr.buffer.flush()


def _warn(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
