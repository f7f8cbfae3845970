"""Makes a Flask app that only this computer reaches, for ``qey rp`` and ``qey manager``."""

import errno
import logging
import mimetypes
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from flask import Flask, Response, abort, request, send_file
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from qey.errors import QeyError

T = TypeVar("T")
Json = dict[str, Any]

LOOPBACK = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def origin(host: str, port: int) -> str:
    return f"http://{host}" if port == 80 else f"http://{host}:{port}"


def new_app(name: str, own_origin: str, max_request_size: int) -> Flask:
    app = Flask(name)
    app.config["MAX_CONTENT_LENGTH"] = max_request_size

    @app.before_request
    def require_own_name() -> None:
        """Refuse a request for any other host name.

        Another site can point its own name at loopback (DNS rebinding), but not use ours.
        """
        if f"http://{request.host}" != own_origin:
            abort(421, f"This site answers only at {own_origin}.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> ResponseReturnValue:
        return {"error": error.description}, error.code or 500

    @app.get("/static/icon.svg")
    def icon() -> Response:
        return send_file(Path(__file__).with_name("static") / "icon.svg", "image/svg+xml")

    return app


def body() -> Json:
    """Return the request's JSON object.

    It must be sent as application/json, which no page of another origin may do.
    """
    try:
        sent = request.get_json(silent=True)
    except RecursionError:
        sent = None
    if not isinstance(sent, dict):
        abort(400, "The request must be a JSON object, sent as application/json.")
    return sent


def member(name: str, kind: type[T]) -> T:
    value = body().get(name)
    if not isinstance(value, kind):
        abort(400, f"The request's {name} is missing or of the wrong type.")
    return value


def server(port: int, app_for: Callable[[int], Flask]) -> BaseWSGIServer:
    """Make a server that listens from now on. Port 0 is a free one."""
    logging.getLogger("werkzeug").disabled = True  # it would log request lines as they were sent
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say text/plain
    mimetypes.add_type("text/css", ".css")
    with listen(port) as listener:
        port = listener.getsockname()[1]
        return make_server(LOOPBACK, port, app_for(port), threaded=True, fd=listener.fileno())


def listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise QeyError(f"The port must be from 0 to 65535, not {port}.")
    try:
        _require_free_on_ipv6(port)
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "may not be used"
        raise QeyError(f"Port {port} {cause}; choose another with --port.") from None


def _require_free_on_ipv6(port: int) -> None:
    """Refuse a port that another program holds on ``::1``.

    A browser tries localhost's IPv6 address first, and would show any program there instead.
    """
    try:
        socket.create_server(("::1", port), family=socket.AF_INET6).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:  # any other means a computer without IPv6
            raise
