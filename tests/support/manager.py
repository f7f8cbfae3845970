"""``qey manager`` as a process, and its owner at the page, with a mouse and a keyboard."""

import base64
import contextlib
import json
import subprocess
import sys
import time

from tests.lab.rp.browser.rig import Tab

_SCOPE = "(document.querySelector('dialog[open]') ?? document.body)"
PATIENCE = 120


@contextlib.contextmanager
def manager(*flags):
    command = [sys.executable, "-m", "qey", "manager", "--no-browser", *map(str, flags)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            process.address = process.stdout.readline().strip()
            assert process.address, process.stderr.read()
            yield process
        finally:
            process.kill()
        assert process.communicate() == ("", "")  # it logs nothing


@contextlib.contextmanager
def second_tab(devtools, address):
    tab = devtools.send("Target.createTarget", url="about:blank")
    try:
        yield AtPage(Tab(f"{devtools.address.rpartition('/')[0]}/{tab['targetId']}"), address)
    finally:
        devtools.send("Target.closeTarget", **tab)
        devtools.send("Page.bringToFront")


class AtPage:
    """They see only the dialog while one is open, and find each control by its words."""

    def __init__(self, page, address):
        self.page = page
        page.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1100, 760)
        page.visit(address)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1}
        self.page.send("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def text(self):
        return self.page.evaluate(f"{_SCOPE}?.innerText") or ""

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, self.text()
            time.sleep(0.03)
        return value

    def sees(self, words):
        return self.until(lambda: words in (text := self.text()) and text)

    def _with(self, selector, words, expression):
        """An expression about ``e``, the first such control, once there is one."""
        named = f"e => (e.ariaLabel ?? e.innerText).trim().startsWith({json.dumps(words)})"
        found = f"[...{_SCOPE}.querySelectorAll({json.dumps(selector)})].find({named})"
        return self.until(lambda: self.page.evaluate(f"(e => e && ({expression}))({found})"))

    def click(self, *labels):
        for words in labels:
            where = "e.scrollIntoView({block: 'nearest'}), e.getBoundingClientRect().toJSON()"
            box = self._with("button, summary, .option", words, where)
            place = {"x": box["x"] + 10, "y": box["y"] + 10, "button": "left", "clickCount": 1}
            for kind in "mousePressed", "mouseReleased":
                self.page.send("Input.dispatchMouseEvent", type=kind, **place)
        return self

    def type(self, label, text):
        self._with(
            "label, .search", label, "(e.control ?? e).focus(), (e.control ?? e).select(), 1"
        )
        self.page.send("Input.insertText", text=text)
        return self

    def press(self, key):
        code = {"Enter": 13, "Escape": 27, "Tab": 9}[key]
        event = {"key": key, "windowsVirtualKeyCode": code}
        self.page.send("Input.dispatchKeyEvent", type="keyDown", text="\r" * (code == 13), **event)
        self.page.send("Input.dispatchKeyEvent", type="keyUp", **event)
        return self

    def enter(self, label, text):
        return self.type(label, text).press("Enter")

    def new_pin(self, pin):
        return self.type("New PIN", pin).enter("Once more", pin)

    def choose_file(self, *paths):
        found = f"{_SCOPE}.querySelector('[type=file]')"
        self.until(lambda: self.page.evaluate(f"Boolean({found})"))
        handle = self.page.send("Runtime.evaluate", expression=found)["result"]["objectId"]
        self.page.send("DOM.setFileInputFiles", files=list(map(str, paths)), objectId=handle)
        return self

    def paste(self, *, text="", picture=b""):
        self.page.evaluate(f"""{{
            const clipboardData = new DataTransfer(), bytes = new Uint8Array({list(picture)});
            if (bytes.length) clipboardData.items.add(new File([bytes], "image.png"));
            else clipboardData.setData("text/plain", {json.dumps(text)});
            const paste = new ClipboardEvent("paste", {{clipboardData, bubbles: true}});
            document.activeElement.dispatchEvent(paste);
        }}""")
        return self

    def value(self, label):
        return self._with("label", label, "[e.control.value]")[0]

    def place_of(self, label):
        return self._with("button", label, "e.getBoundingClientRect().toJSON()")

    def step(self):
        """Wait until the dialog wants something of the owner or has closed, and name its step."""
        found = "(e => e.open ? e.dataset.state : 'closed')(document.querySelector('dialog'))"
        return self.until(lambda: (step := self.page.evaluate(found)) != "working" and step)

    def looks_away(self, is_away=True):
        """Hide the tab as far as the page can tell, or show it again."""
        hidden = json.dumps({"value": is_away, "configurable": True})
        self.page.evaluate(f"""
            Object.defineProperty(document, "hidden", {hidden});
            document.dispatchEvent(new Event("visibilitychange"));
            import("/static/state.js").then(({{page}}) => page.look())""")
        return self

    def take_down_code(self):
        self.sees("Qey recovery code")
        code = self.page.evaluate("document.querySelector('.recovery').textContent").strip()
        self.click("I have it on paper").enter("Recovery code", code.lower())
        return code

    def done(self, words):
        said = self.sees(words)
        self.click("Done").is_back()
        return said

    def is_back(self):
        self.until(lambda: not self.page.evaluate("document.querySelector('dialog').open"))
        return self

    def focused(self):
        return self.page.evaluate(
            "document.activeElement.ariaLabel ?? document.activeElement.innerText"
        )

    def picture(self):
        return base64.b64decode(self.page.send("Page.captureScreenshot")["data"])
