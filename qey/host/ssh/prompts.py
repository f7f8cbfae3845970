"""Reaches the agent's owner: on its terminal, or through ``SSH_ASKPASS``."""

import contextlib
import os
import select
import sys
import termios
import threading
import time

from qey.host.client.failures import NoPin, Remark
from qey.host.ssh.agent import Reporter
from qey.host.terminal import askpass, tell
from qey.host.terminal.wording import in_words

assert sys.platform != "win32"

_REPORT_TIME = 10.0
_STDIN, _STDERR = 0, 2
_LOCAL_MODES = 3  # the place of c_lflag among a terminal's attributes


def log(text: str, end: str = "\n") -> None:
    """Write to standard error, and ignore a failure, since the agent outlives whoever reads it."""
    with contextlib.suppress(OSError):
        tell(text, end)


class Prompts(Reporter):
    """Asks and tells the owner on the agent's behalf.

    Unlike a command's, these questions end when nobody answers or the client has gone.
    """

    def __init__(self, gone: threading.Event) -> None:
        super().__init__(gone)
        self.notice = askpass.Notice()

    def ask_pin(self, question: str) -> str:
        self.notice.close()
        if _has_terminal() and not askpass.is_preferred():
            return askpass.pin_of(self._ask_terminal(f"{question} "))
        if askpass.program():
            return askpass.ask_pin(question, self.gone)
        raise NoPin(
            "The Qey wants its PIN; run the agent in the foreground, or with SSH_ASKPASS set."
        )

    def tell(self, said: str | Remark) -> None:
        _show(in_words(said), self.notice)

    def log(self, sentence: str) -> None:
        log(sentence)

    def report(self, sentence: str) -> None:
        notice = askpass.Notice()
        _show(sentence, notice)
        closing = threading.Timer(_REPORT_TIME, notice.close)
        closing.daemon = True
        closing.start()

    def _ask_terminal(self, question: str) -> bytes:
        usual, silent = termios.tcgetattr(_STDIN), termios.tcgetattr(_STDIN)
        silent[_LOCAL_MODES] &= ~termios.ECHO
        termios.tcsetattr(_STDIN, termios.TCSAFLUSH, silent)
        try:
            log(question, end="")
            return self._read_line()
        finally:
            termios.tcsetattr(_STDIN, termios.TCSAFLUSH, usual)
            log("")

    def _read_line(self) -> bytes:
        deadline, typed = time.monotonic() + askpass.PATIENCE, b""
        while b"\n" not in typed:
            askpass.require_waiting(self.gone, deadline)
            if select.select([_STDIN], [], [], askpass.POLL_INTERVAL)[0]:
                if not (more := os.read(_STDIN, 1024)):
                    break
                typed += more
        return typed


def _show(sentence: str, notice: askpass.Notice) -> None:
    """Log a sentence, and show it as a notice if standard error is no terminal.

    As in OpenSSH, a desktop with no terminal to say it on gets a notice.
    """
    log(sentence)
    if not os.isatty(_STDERR):
        notice.show(sentence)


def _has_terminal() -> bool:
    """Tell whether the agent has a terminal that it may read.

    In a shell's background it has none, since reading there would stop the whole agent.
    """
    try:
        return os.tcgetpgrp(_STDIN) in (0, os.getpgrp())
    except OSError:  # none at all, or one without job control
        return os.isatty(_STDIN)
