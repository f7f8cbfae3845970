"""Defines the site's routes."""

import secrets
import threading

from flask import Flask, Response, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import MisdirectedRequest

from qey.crypto.algorithms import ALGORITHMS
from qey.host import web
from qey.host.web import Json, body, member
from qey.lab.rp.errors import NoAccount, Refused
from qey.lab.rp.site import OFFERED, RP_ID, Site

_MAX_REQUEST_SIZE = 64 * 1024  # the largest honest one, an ML-DSA-87 registration, is about 11 kB


def create_app(port: int) -> Flask:
    origin, launch = web.origin(RP_ID, port), secrets.token_hex(8)
    app = web.new_app(__package__, origin, _MAX_REQUEST_SIZE)
    _add_routes(app, Site(origin))

    @app.after_request
    def name_this_launch(response: Response) -> Response:
        """Put this launch's id in every reply.

        By this the page knows a restart, and another program that has taken the port.
        """
        response.headers["Qey-Site"] = launch
        return response

    @app.errorhandler(Refused)
    def refused(error: Refused) -> ResponseReturnValue:
        return {"error": str(error), "no_account": isinstance(error, NoAccount)}, 400

    @app.errorhandler(MisdirectedRequest)
    def misdirected(error: MisdirectedRequest) -> ResponseReturnValue:
        if f"http://{request.host}" == web.origin(web.LOOPBACK, port) and request.method == "GET":
            return redirect(origin)  # WebAuthn takes no IP address as an RP id
        return {"error": error.description}, 421

    return app


def _add_routes(app: Flask, site: Site) -> None:
    lock = threading.Lock()

    @app.get("/")
    def page() -> str:
        algorithms = {number: ALGORITHMS[number] for number in reversed(OFFERED)}
        return render_template("index.html", algorithms=algorithms)

    @app.post("/register/begin")
    def begin_registration() -> Json:
        name, algorithms = member("name", str), member("algorithms", list)
        discoverable, pin = member("discoverable", bool), member("pin", bool)
        with lock:
            return site.begin_registration(name, algorithms, discoverable=discoverable, pin=pin)

    @app.post("/register/complete")
    def complete_registration() -> Json:
        answer = body()
        with lock:
            return site.complete_registration(answer)

    @app.post("/sign-in/begin")
    def begin_sign_in() -> Json:
        name, pin = member("name", str) if "name" in body() else None, member("pin", bool)
        with lock:
            return site.begin_sign_in(name, pin=pin)

    @app.post("/sign-in/complete")
    def complete_sign_in() -> Json:
        answer = body()
        with lock:
            return site.complete_sign_in(answer)
