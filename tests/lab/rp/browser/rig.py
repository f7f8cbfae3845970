"""``qey rp`` as a process, and a visitor to it: headless Chromium with a virtual authenticator."""

import contextlib
import json
import os
import socket
import subprocess
import sys

from tests.usb import chromium
from tests.usb.system import wait_for

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--ipc-connection-timeout=300",
    "--allow-pre-commit-input",  # or it drops a click that comes before the first paint
    "--force-prefers-reduced-motion",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-port=0",
]
_CAPABLE = {
    "protocol": "ctap2",
    "ctap2Version": "ctap2_1",
    "transport": "usb",
    "hasResidentKey": True,
    "hasUserVerification": True,
    "isUserVerified": True,
}


class Tab(chromium.Page):
    def __init__(self, address):
        super().__init__(address)
        self.address = address


@contextlib.contextmanager
def headless_chromium(profile):
    command = ["chromium", *_FLAGS, f"--user-data-dir={profile}", "about:blank"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # or it refuses to start
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:

        def address():
            assert process.poll() is None, "Chromium has stopped"
            return chromium._page_address(profile)

        try:
            yield Tab(wait_for(address, interval=0.1))
        finally:
            process.terminate()


class Server:
    def __init__(self):
        # Bound but not listening, this keeps the port from being given out while the site is down.
        self._claim = socket.socket()
        self._claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._claim.bind(("127.0.0.1", 0))
        self.port = self._claim.getsockname()[1]
        self.url = f"http://localhost:{self.port}"
        self.process = None

    def start(self, command=None):
        if self.process is None:
            words = (command or f"qey rp --port {self.port}").split()
            self.process = subprocess.Popen([sys.executable, "-m", *words], stdout=subprocess.PIPE)
            assert self.url.encode() in self.process.stdout.readline()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        self._claim.close()


class Visitor:
    """Uses the page with the mouse and the keyboard, so a covered control does not work."""

    def __init__(self, page, url, *, first=True):
        self.page = page
        self._url = url
        self._key = None
        if first:
            page.send("Storage.clearDataForOrigin", origin=url, storageTypes="local_storage")
        page.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(960, 720)
        self.reload()
        page.send("WebAuthn.enable")
        self.plug_in()

    def close(self):
        self.page.visit("about:blank")
        self.page.send("WebAuthn.disable")

    @contextlib.contextmanager
    def second_tab(self):
        """With a key of its own."""
        tab = self.page.send("Target.createTarget", url="about:blank")
        try:
            address = f"{self.page.address.rpartition('/')[0]}/{tab['targetId']}"
            yield Visitor(Tab(address), self._url, first=False)
        finally:
            self.page.send("Target.closeTarget", **tab)
            self.page.send("Page.bringToFront")

    def reload(self):
        self.page.visit(self._url)

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.page.send("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def plug_in(self, **differences):
        """An empty key, in place of the one before."""
        if self._key:
            self._tell_key("removeVirtualAuthenticator")
        self._key = self.page.send(
            "WebAuthn.addVirtualAuthenticator", options=_CAPABLE | differences
        )

    def mistype_the_pin(self):
        self._tell_key("setUserVerified", isUserVerified=False)

    def credentials(self):
        return self._tell_key("getCredentials")["credentials"]

    def passkeys(self):
        return [each["credentialId"] for each in self.credentials() if each["isResidentCredential"]]

    def _tell_key(self, method, **params):
        return self.page.send(f"WebAuthn.{method}", **self._key, **params)

    def ask(self, element, expression):
        """The value of an expression about the element ``e``."""
        found = f"document.getElementById({json.dumps(element)})"
        return self.page.evaluate(f"(e => {expression})({found})")

    def text(self, element):
        return self.ask(element, "e.textContent")

    def click(self, element):
        self.page.send("Page.bringToFront")
        self.ask(element, "e.scrollIntoView({block: 'nearest'})")
        box = self.ask(element, "e.getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in "mousePressed", "mouseReleased":
            self.page.send(
                "Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place
            )

    def type_name(self, name):
        self.ask("name", "(e.focus(), e.select())")
        self.page.send("Input.insertText", text=name)

    def enter(self, name, expect="ok"):
        self.type_name(name)
        key = {"key": "Enter", "windowsVirtualKeyCode": 13}
        self.page.send("Input.dispatchKeyEvent", type="keyDown", text="\r", **key)
        self.page.send("Input.dispatchKeyEvent", type="keyUp", **key)
        return self.outcome(expect)

    def tab(self):
        """Press Tab, and give the id of the control that then has the focus."""
        for kind in "keyDown", "keyUp":
            self.page.send("Input.dispatchKeyEvent", type=kind, key="Tab", windowsVirtualKeyCode=9)
        return self.page.evaluate("document.activeElement.id")

    def press(self, button, expect="ok"):
        self.click(button)
        return self.outcome(expect)

    def state(self):
        return self.ask("status", "e.dataset.state")

    def outcome(self, expect):
        wait_for(lambda: self.state() not in ("waiting", "stalled"))
        assert self.state() == expect, self.text("status")
        return self.text("status")

    def await_status(self, words):
        wait_for(lambda: words in self.text("status"))
        return self.text("status")

    def ticks(self):
        return self.page.evaluate("[...document.querySelectorAll('input:checked')].map(e => e.id)")

    def chart(self):
        """Each row that is shown: its name, and its four figures."""
        shown = "[...e.tBodies[0].rows].filter(row => row.checkVisibility())"
        rows = self.ask("chart", f"{shown}.map(row => [...row.cells].map(c => c.textContent))")
        return {name: figures for name, *figures in rows}

    def earlier(self):
        """The rows whose bars are hollow, each with the time that stands under its name."""
        after = "(cell => getComputedStyle(cell, '::after'))"
        hollow = f"row => {after}(row.cells[1]).backgroundColor === 'rgba(0, 0, 0, 0)'"
        rows = f"[...e.tBodies[0].rows].filter({hollow})"
        dated = f"row => [row.dataset.name, {after}(row.cells[0]).content]"
        return dict(self.ask("chart", f"{rows}.map({dated})"))

    def bars(self):
        """The length in pixels of each bar that is drawn, row by row."""
        cells = "[...e.querySelectorAll('td:not(:empty)')]"
        length = "parseFloat(getComputedStyle(cell, '::after').width)"
        return self.ask("chart", f"{cells}.map(cell => {length})")

    def take_seconds(self, seconds):
        """Make each ceremony look that much longer to the page, without the wait."""
        self.page.evaluate(f"""{{
            const now = performance.now.bind(performance);
            let readings = 0;
            performance.now = () => now() + {seconds * 1000} * readings++;
        }}""")
