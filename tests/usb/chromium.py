"""Real Chromium, driven over its DevTools protocol."""

import contextlib
import http.server
import itertools
import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import websocket

from tests.usb.system import PATIENCE, run, wait_for

_FLAGS = [
    "--no-sandbox",  # The tests run as root.
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--ipc-connection-timeout=300",  # or it kills the children that emulation makes slow
    "--force-prefers-reduced-motion",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--remote-debugging-port=0",
    "--enable-logging=stderr",
    "--vmodule=*device_event_log*=1",  # the CTAP traffic
]
# Given the right, it raises its painting threads until they starve its own reading, and the key.
_EVEN_PRIORITY = ["setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"]
_DISPLAY = ":7"
_SLOW_BUS = Path("/run/slow-bus")  # see machine/slow_bus.py
_LOG = Path("/results/chromium")


class Page:
    def __init__(self, address):
        self._socket = websocket.create_connection(address, PATIENCE, suppress_origin=True)
        self._ids = itertools.count(1)

    def send(self, method, **params):
        """Call a DevTools method, and return its result."""
        call = next(self._ids)
        self._socket.send(json.dumps({"id": call, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv())).get("id") != call:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, script):
        """The value of a JavaScript expression, awaited if it is a promise."""
        options = {"awaitPromise": True, "returnByValue": True, "userGesture": True}
        outcome = self.send("Runtime.evaluate", expression=script, **options)
        assert "exceptionDetails" not in outcome, outcome["result"].get("description", outcome)
        return outcome["result"].get("value")

    def visit(self, url):
        self.send("Page.navigate", url=url)
        wait_for(lambda: self.evaluate("document.readyState") == "complete")

    def create(self, options):
        """``navigator.credentials.create()``, from and to WebAuthn's JSON forms."""
        return self._ceremony("create", "parseCreationOptionsFromJSON", options)

    def get(self, options):
        return self._ceremony("get", "parseRequestOptionsFromJSON", options)

    def begin_get(self, options):
        """Without waiting for its end."""
        self.evaluate(f"""window.attempt = new AbortController();
        window.outcome = navigator.credentials.get({{
            publicKey: PublicKeyCredential.parseRequestOptionsFromJSON({json.dumps(options)}),
            signal: attempt.signal,
        }}).catch(error => error.name); 0""")

    def give_up(self):
        self.evaluate("attempt.abort(); outcome")

    def _ceremony(self, call, parser, options):
        # After a CTAP error Chromium waits on a dialog, so the call needs a limit of its own.
        return self.evaluate(f"""navigator.credentials.{call}({{
            publicKey: PublicKeyCredential.{parser}({json.dumps(options)}),
            signal: AbortSignal.timeout({(PATIENCE - 10) * 1000}),
        }}).then(credential => credential.toJSON())""")


@contextlib.contextmanager
def browser(url, window=False):
    """Yield a Page at ``url``. PIN dialogs need a window; reach it with ``xdotool``."""
    with contextlib.ExitStack() as stack:
        profile = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        log = stack.enter_context(_LOG.open("a"))
        _SLOW_BUS.touch()
        stack.callback(_SLOW_BUS.unlink)
        if window:
            stack.enter_context(_process(["Xvfb", _DISPLAY, "-screen", "0", "1024x768x24"], log))
            wait_for(lambda: xdotool("getmouselocation", check=False).returncode == 0)
        mode = "--window-size=1024,768" if window else "--headless"
        command = ["chromium", *_FLAGS, mode, f"--user-data-dir={profile}", "about:blank"]
        stack.enter_context(_process([*_EVEN_PRIORITY, *command], log))
        page = Page(wait_for(lambda: _page_address(profile), interval=0.5))
        page.visit(url)
        _paint_last()
        yield page


def xdotool(*arguments, check=True):
    return run("xdotool", *arguments, check=check, env=os.environ | {"DISPLAY": _DISPLAY})


def with_the_pin(pin, ceremony, options):
    """The log tells when the dialog is asked for, but not when it takes keys, so type again."""
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(ceremony, options)
        while not outcome.done():
            if _awaits_the_pin(_LOG.read_bytes()):
                xdotool("mousemove", "500", "200", "key", "ctrl+a", "type", f"{pin}\n")
            time.sleep(3)
    return outcome.result()


@contextlib.contextmanager
def blank_site():
    """Serve an empty page on localhost, and yield its origin."""

    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<title>Qey</title>")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://localhost:{server.server_port}"
        finally:
            server.shutdown()


def _awaits_the_pin(log):
    """The dialog stays while the key checks a PIN. Typing then would stall Chromium's reading."""
    step = re.findall(rb"UI step: (\w+)", log)[-1:]
    direction = re.findall(rb"FIDO: .*? (<-|->) ", log)[-1:]
    return step == [b"kClientPinEntry"] and direction != [b"<-"]


def _paint_last():
    """Chromium allows 20 s for a whole reply, and animating its dialog would take most of them."""
    for thread in Path("/proc").glob("[0-9]*/task/*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if b"--type=gpu-process" in (thread / "cmdline").read_bytes():
                os.setpriority(os.PRIO_PROCESS, int(thread.name), 19)


def _page_address(profile):
    announcement = profile / "DevToolsActivePort"
    if not announcement.exists() or not (words := announcement.read_text().split()):
        return None
    with urllib.request.urlopen(f"http://127.0.0.1:{words[0]}/json", timeout=PATIENCE) as reply:
        pages = (target for target in json.load(reply) if target["type"] == "page")
        return next((page["webSocketDebuggerUrl"] for page in pages), None)


@contextlib.contextmanager
def _process(command, log):
    environment = os.environ | {"DISPLAY": _DISPLAY}
    with subprocess.Popen(
        command, stdout=log, stderr=log, env=environment, start_new_session=True
    ) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)
