"""Checks the installed service, and the pins, which it holds for as long as it runs."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from qey.config import Settings
from qey.errors import QeyError
from qey.host.doctor.finding import Finding, fault, fine
from qey.key.board.base import Board
from qey.key.board.choice import open_board
from qey.key.board.presence import Presence

_FIRST_READY = Path("/run/qey-first-ready")
_MAINTENANCE = Path("/run/qey-maintenance")
_ON_PINS = ("gpio", "gpiod")


def is_active() -> bool:
    return _state() == "active"


def service() -> Finding:
    if _MAINTENANCE.exists():
        return fine("service", "off for this maintenance boot")
    if not Path("/etc/systemd/system/qey.service").exists():
        return fault("service", "Qey is not installed; run 'sudo make install'.")
    if _state() == "inactive":
        return fault("service", "It is stopped; run 'sudo systemctl start qey'.")
    if not is_active():
        return fault("service", "It has not started; 'journalctl -u qey -u qey-gadget' says why.")
    seconds = float(_FIRST_READY.read_text())
    return fine("service", f"running, and first ready {seconds:.1f} s after the kernel started")


def gpio(settings: Settings) -> Finding:
    if settings.presence not in _ON_PINS:
        return fault(
            "GPIO",
            f'The button is not used; take presence = "{settings.presence}" out of the settings.',
        )
    if not is_active():
        try:
            with _board(settings):
                pass
        except QeyError as error:
            return fault("GPIO", str(error))
    return fine("GPIO", f"LED on BCM {settings.led_pin}, button on BCM {settings.button_pin}")


def button(settings: Settings) -> Finding:
    def announce() -> None:
        print(
            "Press the button. If the LED is not blinking, check its direction and its wire to "
            f"BCM {settings.led_pin}.",
            flush=True,
        )

    try:
        with _service_stopped(), _board(settings) as board:
            touched = Presence(board, settings.touch_timeout).wait(0.0, announce, lambda: False)
    except QeyError as error:
        return fault("button", str(error))
    if not touched:
        return fault(
            "button",
            f"No press was seen; it must join BCM {settings.button_pin} to ground only while it "
            "is pressed, so on a four-legged button use two diagonal legs.",
        )
    return fine("button", "pressed")


@contextlib.contextmanager
def _board(settings: Settings) -> Iterator[Board]:
    if settings.presence not in _ON_PINS:
        settings = settings._replace(presence="gpio")
    # lgpio leaves a pipe in the working directory.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        board = open_board(settings)
    with contextlib.closing(board):
        yield board


@contextlib.contextmanager
def _service_stopped() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if _state() in ("active", "activating"):
            undo.callback(_systemctl, "start")
            _systemctl("stop")
        yield


def _state() -> str:
    return _systemctl("is-active")


def _systemctl(verb: str) -> str:
    try:
        done = subprocess.run(["systemctl", verb, "qey.service"], capture_output=True, text=True)
    except FileNotFoundError:
        return ""
    return done.stdout.strip()
