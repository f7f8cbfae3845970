"""Defines the manager's routes, and the guards in front of them."""

import contextlib
import json
import threading
import time
from collections.abc import Generator, Iterator

from flask import Flask, Response, abort, g, render_template, request

from qey.host import web
from qey.host.manager import overview
from qey.host.manager.access import REPLY_HEADER, REQUEST_HEADER, Secret, is_own_user
from qey.host.manager.actions import ACTIONS
from qey.host.manager.job import HEARTBEAT, Job
from qey.host.manager.request import Request
from qey.host.web import Json, member
from qey.shared.envelope import MAX_BACKUP_SIZE

_MOST_PAGES = 4  # each holds a connection, of which a browser allows six
_FIRST_PAGE_WITHIN, _RELOAD_WITHIN = 600.0, 5.0
_BRIEF_JOB = 1.0  # seconds that a look waits, before it calls the key busy


class Pages:
    """Counts the pages that are open.

    Each holds a connection, since a hidden tab's timers may not run.
    """

    def __init__(self) -> None:
        self._counting = threading.Lock()
        self.open = 0
        self._deadline = time.monotonic() + _FIRST_PAGE_WITHIN

    def watch(self) -> Generator[Json, None, None]:
        self._count(1)
        try:
            while True:
                yield {}
                time.sleep(HEARTBEAT)
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._counting:
            self.open, self._deadline = self.open + change, time.monotonic() + _RELOAD_WITHIN

    def await_the_last(self) -> None:
        while self.open or time.monotonic() < self._deadline:
            time.sleep(HEARTBEAT)


class Manager:
    """Serves the page, and runs the jobs that it asks for.

    One job runs at a time. Its events are the reply to the request that started it.

    So a job belongs to one tab, and ends with it. The key is open only within a job or a look.
    """

    def __init__(self, udp_port: int | None, secret: Secret) -> None:
        self.pages = Pages()
        self._udp_port = udp_port
        self._secret = secret
        self._starting = threading.Lock()
        self._job: Job | None = None

    def app(self, port: int) -> Flask:
        app = web.new_app(__package__, web.origin(web.LOOPBACK, port), 2 * MAX_BACKUP_SIZE)
        self._add_guards(app, port)
        app.add_url_rule("/", "page", lambda: render_template("index.html"))
        app.add_url_rule("/api/hello", "hello", dict, methods=["POST"])
        for view in (self._watch, self._look, self._start, self._answer, self._cancel):
            app.add_url_rule(f"/api/{view.__name__[1:]}", view_func=view, methods=["POST"])
        return app

    def finish(self) -> None:
        if self._job:
            self._job.cancel()
            self._job.ended.wait(5)

    def _add_guards(self, app: Flask, port: int) -> None:
        @app.before_request
        def require_own_page() -> None:
            client = request.environ["REMOTE_ADDR"], request.environ["REMOTE_PORT"]
            if not is_own_user(client, (web.LOOPBACK, port)):
                abort(403, "The manager serves only the user who started it.")
            if request.endpoint in ("page", "static", "icon"):  # which say nothing of the key
                return
            is_own = request.origin == web.origin(web.LOOPBACK, port)
            if not (is_own and self._secret.admits(request.headers.get(REQUEST_HEADER, ""))):
                abort(403, "The manager serves only the page that it has opened.")
            g.admitted = True

        @app.after_request
        def show_own_half(response: Response) -> Response:
            if g.get("admitted"):
                response.headers[REPLY_HEADER] = self._secret.manager
            return response

    def _watch(self) -> Response:
        if self.pages.open >= _MOST_PAGES:
            abort(429, "The manager is open in other tabs; close one of them, and reload this.")
        return _stream(self.pages.watch())

    def _look(self) -> Json:
        part, known = (str(request.args.get(each, "")) for each in ("part", "known"))
        if self._job:
            self._job.ended.wait(_BRIEF_JOB)
        with self._starting:
            if self._is_busy():
                return overview.busy("Another tab is using it. Finish or cancel that first.")
            unheard: list[str] = []
            if self._job:
                unheard, self._job.unheard = self._job.unheard, []
            return overview.look(self._udp_port, part, known) | {"unheard": unheard}

    def _start(self) -> Response:
        if (action := ACTIONS.get(member("action", str))) is None:
            abort(404, "The manager has no such action.")
        given, identity = member("given", dict), _identity()
        stamp = str(web.body().get("stamp"))
        with self._starting:
            if self._job and self._job.gone.is_set():
                self._job.ended.wait(5)
            if self._is_busy():
                abort(409, "The key is busy with something in another tab; finish that first.")
            job = self._job = Job(
                lambda person: action(Request(self._udp_port, person, given, identity, stamp))
            )
        return _stream(job.events())

    def _answer(self) -> Json:
        self._own_job().answer(member("answer", str))
        return {}

    def _cancel(self) -> Json:
        self._own_job().cancel()
        return {}

    def _own_job(self) -> Job:
        if self._job is None or self._job.id != member("job", str):
            abort(410, "That has ended.")
        return self._job

    def _is_busy(self) -> bool:
        return self._job is not None and not self._job.ended.is_set()


def _identity() -> bytes | None:
    """Read which key the page means."""
    try:
        return bytes.fromhex(web.body().get("identity", "")) or None
    except (TypeError, ValueError):
        abort(400, "The request's identity is not in hexadecimal.")


def _stream(events: Generator[Json, None, None]) -> Response:
    def lines() -> Iterator[str]:
        with contextlib.closing(events):
            for event in events:
                yield f"{json.dumps(event)}\n"

    return Response(lines(), mimetype="application/x-ndjson")
