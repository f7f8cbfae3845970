"""Serves the agent's socket. Each client has a thread, so one that stalls holds up no other."""

import contextlib
import os
import shlex
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from qey.errors import QeyError
from qey.host.ssh import other_agent, prompts, wire
from qey.host.ssh.agent import Agent, Connection
from qey.host.ssh.wire import Malformed
from qey.process import guard_memory

assert sys.platform != "win32"

_FROM_SYSTEMD = 3  # the descriptor of a socket that it passes: sd_listen_fds(3)
_PAUSE = 0.1


class _Gone(threading.Event):
    """Counts as set once the client hangs up or the agent stops, which withdraws any prompt."""

    def __init__(self, client: socket.socket, stopping: threading.Event) -> None:
        super().__init__()
        self._client = client
        self._stopping = stopping

    def is_set(self) -> bool:
        try:
            self._client.send(b"")
        except OSError:
            return True
        return self._stopping.is_set()


def serve(agent: Agent, path: Path, other: str | None) -> None:
    _fill_closed_streams()
    guard_memory()
    path, stopping = path.absolute(), threading.Event()
    if other and os.path.realpath(other) == os.path.realpath(path):
        other = None
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: sys.exit(0))
    activated = os.environ.get("LISTEN_PID") == str(os.getpid())
    with socket.socket(fileno=_FROM_SYSTEMD) if activated else _listening(path) as listener:
        print(f"SSH_AUTH_SOCK={shlex.quote(str(path))}; export SSH_AUTH_SOCK;", flush=True)
        try:
            while True:
                try:
                    arguments = (listener.accept()[0], agent, other, stopping)
                    threading.Thread(target=_attend, args=arguments, daemon=True).start()
                except (OSError, RuntimeError):  # out of files or threads, until a client leaves
                    time.sleep(_PAUSE)
        finally:
            stopping.set()
            agent.refresh.give_way()
            agent.turn.acquire(timeout=wire.MESSAGE_TIMEOUT)


def _attend(
    client: socket.socket, agent: Agent, other: str | None, stopping: threading.Event
) -> None:
    owner = prompts.Prompts(_Gone(client, stopping))
    with (
        client,
        contextlib.closing(other_agent.OtherAgent(other)) as onward,
        contextlib.closing(Connection(agent, owner, onward)) as session,
        contextlib.suppress(OSError, Malformed),
    ):
        while client.recv(1, socket.MSG_PEEK):  # ssh may be idle for as long as it likes
            client.settimeout(wire.MESSAGE_TIMEOUT)
            try:
                reply = session.answer(wire.receive(client))
            finally:
                owner.notice.close()
            wire.send(client, reply)
            client.settimeout(None)


def _fill_closed_streams() -> None:
    """Open the null device on each standard stream that is closed.

    A client's socket would otherwise take its number, and be read or written.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stderr = sys.stderr or os.fdopen(2, "w")


@contextlib.contextmanager
def _listening(path: Path) -> Iterator[socket.socket]:
    _remove_if_abandoned(path)
    with socket.socket(socket.AF_UNIX) as listener:
        usual = os.umask(0o177)
        try:
            listener.bind(str(path))
        except OSError as error:
            raise QeyError(f"Cannot listen on {path}: {error.strerror or error}.") from None
        finally:
            os.umask(usual)
        try:
            listener.listen(socket.SOMAXCONN)
            yield listener
        finally:
            path.unlink(missing_ok=True)


def _remove_if_abandoned(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if not path.is_socket():
        raise QeyError(f"{path} exists and is not a socket; choose another path.")
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()
        else:
            raise QeyError(
                f"Another program is listening on {path}; stop it, or choose a new path."
            )
