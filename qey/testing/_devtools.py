"""Speaks Chromium's DevTools protocol, on a connection of its own."""

import contextlib
import itertools
import json
import threading
from collections.abc import Callable
from typing import Any

import websocket  # it comes with Selenium

_PATIENCE = 60
_GONE = OSError, websocket.WebSocketException

Handler = Callable[[Any], None]


class DevTools:
    """Sends commands from any thread without waiting, and hands on each event and result.

    A page that is held at its start answers nothing until it is let go, so a sender must not wait.
    """

    def __init__(self, address: str, on_event: Handler) -> None:
        self._socket: Any = websocket.create_connection(address, _PATIENCE, suppress_origin=True)
        self._socket.settimeout(None)
        self._on_event = on_event
        self._numbers = itertools.count(1)
        self._unanswered: dict[int, tuple[str | None, Handler | None]] = {}
        self._ended = False
        self._change = threading.Condition()
        self._reader = threading.Thread(target=self._read, name="qey-devtools", daemon=True)
        self._reader.start()

    def send(
        self, session: str | None, method: str, then: Handler | None = None, **params: object
    ) -> None:
        """Send a command to a target's session or to the browser. ``then`` takes its result."""
        with self._change:
            number = next(self._numbers)
            self._unanswered[number] = session, then
        to = {"sessionId": session} if session else {}
        with contextlib.suppress(*_GONE):
            self._socket.send(json.dumps({"id": number, "method": method, "params": params} | to))

    def settle(self, patience: float = _PATIENCE) -> None:
        """Wait until each command has been answered, or its target has gone."""
        with self._change:
            self._change.wait_for(lambda: self._ended or not self._unanswered, patience)

    def close(self) -> None:
        with contextlib.suppress(*_GONE):
            self._socket.abort()
        self._reader.join()
        self._socket.shutdown()

    def _read(self) -> None:
        with contextlib.suppress(*_GONE):
            while text := self._socket.recv():
                with self._change:
                    self._take(json.loads(text))
                    self._change.notify_all()
        with self._change:
            self._ended = True
            self._change.notify_all()

    def _take(self, message: Any) -> None:
        if "id" in message:
            _, then = self._unanswered.pop(message["id"], (None, None))
            if then and "result" in message:
                then(message["result"])
            return
        if message["method"] == "Target.detachedFromTarget":
            gone = message["params"]["sessionId"]
            self._unanswered = {n: each for n, each in self._unanswered.items() if each[0] != gone}
        self._on_event(message)
