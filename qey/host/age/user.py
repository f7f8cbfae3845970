"""Reaches the plugin's owner: through age, on the terminal, or through ``SSH_ASKPASS``."""

import contextlib
import os
import select
import sys
import threading
import time
from pathlib import Path

from qey.host.age.stanzas import BrokenConversation, Client
from qey.host.client.failures import NoPin, Remark
from qey.host.client.person import Person
from qey.host.terminal import askpass
from qey.host.terminal.wording import in_words

_POLLS_IN_SILENCE = 50
_POLLS = 1200  # two minutes; a plugin that takes longer may have been forgotten at a prompt


class Hangup(threading.Event):
    """Counts as set once nobody reads the pipe, which means that age has been killed."""

    def __init__(self, pipe: int) -> None:
        super().__init__()
        self._pipe = pipe

    def is_set(self) -> bool:
        if sys.platform != "win32":
            watch = select.poll()
            watch.register(self._pipe, select.POLLOUT)
            if any(events & (select.POLLERR | select.POLLHUP) for _, events in watch.poll(0)):
                self.set()
        return super().is_set()


class AgeUser(Person):
    def __init__(self, client: Client) -> None:
        super().__init__(client.gone)
        self._client = client
        self._notice = askpass.Notice()
        self._held = contextlib.ExitStack()

    def close(self) -> None:
        self._notice.close()
        self._held.close()

    def ask_pin(self, question: str) -> str:
        """Ask for the PIN through age, or else through ``SSH_ASKPASS``.

        Only age knows whether it has a terminal, so it is asked first.
        """
        self._notice.close()
        if not (self.asks_pin_again or askpass.is_preferred()):
            answer = self._client.ask("request-secret", body=question.encode())
            if answer.words == ["ok"]:
                return askpass.pin_of(answer.body)
            if _to_terminal("") or not askpass.program():
                raise NoPin
        self.asks_pin_again = True  # with no terminal, an error would not be seen
        return askpass.ask_pin(question, self.gone)

    def tell(self, said: str | Remark) -> None:
        """Say something. This never raises: the Qey is waiting, and must be told to stop."""
        sentence = in_words(said)
        try:
            if not _to_terminal(f"{sentence}\n"):
                self._notice.show(sentence)
                self._client.ask("msg", body=sentence.encode())
        except (BrokenConversation, OSError):
            self.gone.set()

    def say(self, sentence: str) -> bool:
        """Return whether it could be shown."""
        if _to_terminal(f"{sentence}\n"):
            return True
        return self._client.ask("msg", body=sentence.encode()).words == ["ok"]

    def wait_for_turn(self) -> None:
        """Wait for the lock that lets one plugin at a time use the Qey.

        Plugins that start together would each ask for the PIN, and spoil each other's listings.

        Where there is no lock to be had, they go on without.
        """
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError, RuntimeError):  # the last: no home directory
                lock = self._held.enter_context(_lock_file().open("ab"))
                for poll in range(_POLLS):
                    with contextlib.suppress(BlockingIOError):
                        return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if poll == _POLLS_IN_SILENCE:
                        self.say("Waiting for another decryption with the Qey.")
                    self.require_present()
                    time.sleep(askpass.POLL_INTERVAL)


def _lock_file() -> Path:
    directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qey"
    directory.mkdir(0o700, parents=True, exist_ok=True)
    return directory / "age.lock"


def _to_terminal(text: str) -> bool:
    """Write to the terminal if this job is in its foreground, and return whether it was.

    sops hides a plugin's messages and its standard error.
    """
    if sys.platform != "win32":
        with contextlib.suppress(OSError), open("/dev/tty", "wb", buffering=0) as terminal:
            if os.tcgetpgrp(terminal.fileno()) == os.getpgrp():
                terminal.write(text.encode())
                return True
    return False
