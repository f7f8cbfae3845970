"""Reaches an owner who has no terminal through the program in ``SSH_ASKPASS``, as OpenSSH does."""

import contextlib
import os
import subprocess
import threading
import time

from qey.errors import QeyError
from qey.host.client.failures import Cancelled, NoPin, Unanswered

PATIENCE = 60.0
POLL_INTERVAL = 0.1


def program() -> str | None:
    never = os.environ.get("SSH_ASKPASS_REQUIRE") == "never"
    return None if never else os.environ.get("SSH_ASKPASS") or None


def is_preferred() -> bool:
    """Say whether the program is to be used even where there is a terminal."""
    return bool(program()) and os.environ.get("SSH_ASKPASS_REQUIRE") in ("force", "prefer")


def ask_pin(question: str, gone: threading.Event) -> str:
    try:
        dialog = subprocess.Popen(
            [program() or "", question], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
    except OSError as error:
        raise NoPin(f"SSH_ASKPASS cannot be run: {error.strerror}.") from None
    deadline = time.monotonic() + PATIENCE
    with dialog:
        try:
            while True:
                require_waiting(gone, deadline)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    typed = dialog.communicate(timeout=POLL_INTERVAL)[0]
                    return pin_of(b"" if dialog.returncode else typed)
        finally:
            dialog.kill()


def require_waiting(gone: threading.Event, deadline: float) -> None:
    """End a question when nobody answers, or when the program that caused it has gone."""
    if gone.is_set():
        raise Cancelled
    if time.monotonic() > deadline:
        raise Unanswered("No PIN was given in time.")


def pin_of(typed: bytes) -> str:
    try:
        pin = typed.decode("utf-8-sig").partition("\n")[0].removesuffix("\r")
    except UnicodeDecodeError:
        raise QeyError("The PIN is not UTF-8 text.") from None
    if not pin:
        raise NoPin
    return pin


class Notice:
    """Shows one sentence in a window, where there is a desktop to show it on."""

    def __init__(self) -> None:
        self._window: subprocess.Popen[bytes] | None = None

    def show(self, sentence: str) -> None:
        self.close()
        desktop = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if (askpass := program()) and (desktop or os.environ.get("SSH_ASKPASS_REQUIRE") == "force"):
            with contextlib.suppress(OSError):
                self._window = subprocess.Popen(
                    [askpass, sentence],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    env=os.environ | {"SSH_ASKPASS_PROMPT": "none"},
                )

    def close(self) -> None:
        window, self._window = self._window, None
        if window:
            window.kill()
            window.wait()
