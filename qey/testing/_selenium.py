"""Connects a Selenium driver of Chrome, Chromium or Edge to an attachment.

It goes to the browser directly, because the driver does one thing at a time. Through the driver, a
test's script that awaits a credential would hold up the answer.
"""

import json
import secrets
import threading
import urllib.request
from typing import Any, NamedTuple

from qey.testing._attachment import Attachment, page_function
from qey.testing._devtools import DevTools

# A binding of DevTools takes one text and returns nothing, so each request is given a number.
_ASK = """((name) => {
  const replies = [];
  globalThis[`${name}Reply`] = (number, text) => replies[number](text);
  return (request) => new Promise((reply) => {
    if (globalThis[name]) globalThis[name](`${replies.push(reply) - 1} ${request}`);
    else reply('{"error": "NotAllowedError", "reason": "the emulated key has gone"}');
  });
})"""
_FOLLOW = {
    "autoAttach": True,
    "waitForDebuggerOnStart": True,
    "flatten": True,
    "filter": [{"type": "page"}, {"type": "iframe"}],
}


class _Document(NamedTuple):
    session: str
    unique_id: str  # a plain context id may come again after a navigation
    frame: str


class Connection:
    """Serves the documents that are open and all later ones, in every window."""

    def __init__(self, driver: Any, attachment: Attachment) -> None:
        self._attachment = attachment
        self._binding = f"qeyAsk{secrets.token_hex(8)}"
        self._documents: dict[tuple[str, int], _Document] = {}  # by session and context id
        self._origins: dict[str, str] = {}  # by frame
        self._parents: dict[str, str | None] = {}  # by frame
        self._browser = DevTools(_address(driver.capabilities), self._on_event)
        self._browser.send(None, "Target.setAutoAttach", None, **_FOLLOW)
        self._browser.settle()

    def close(self) -> None:
        for document in list(self._documents.values()):
            self._evaluate(document, f"delete globalThis.{self._binding}")
        self._browser.settle(patience=10)  # a page with an open alert never answers
        self._browser.close()

    def _on_event(self, event: Any) -> None:
        session, told = event.get("sessionId"), event["params"]
        match event["method"]:
            case "Target.attachedToTarget":
                self._prepare(told["sessionId"])
            case "Page.frameAttached":
                self._parents[told["frameId"]] = told["parentFrameId"]
            case "Runtime.executionContextCreated" if told["context"]["auxData"]["isDefault"]:
                context = told["context"]
                document = _Document(session, context["uniqueId"], context["auxData"]["frameId"])
                self._documents[session, context["id"]] = document
                self._origins[document.frame] = context["origin"]
            case "Runtime.bindingCalled" if told["name"] == self._binding:
                if asker := self._documents.get((session, told["executionContextId"])):
                    asked = asker, told["payload"], self._origins_around(asker.frame)
                    threading.Thread(target=self._answer, args=asked, daemon=True).start()

    def _prepare(self, session: str) -> None:
        """Set up a window, or a frame that has a process of its own, and then let it start."""
        script = f"({page_function()})({_ASK}('{self._binding}'))"
        send = self._browser.send
        send(session, "Page.enable")
        send(session, "Page.getFrameTree", lambda result: self._note(result["frameTree"]))
        send(session, "Runtime.enable")
        send(session, "Runtime.addBinding", name=self._binding)
        send(session, "Page.addScriptToEvaluateOnNewDocument", source=script, runImmediately=True)
        send(session, "Target.setAutoAttach", None, **_FOLLOW)
        send(session, "Runtime.runIfWaitingForDebugger")

    def _note(self, tree: Any) -> None:
        self._parents[tree["frame"]["id"]] = tree["frame"].get("parentId")
        for child in tree.get("childFrames", []):
            self._note(child)

    def _origins_around(self, frame: str) -> list[str]:
        """List the origins from a frame up to its page, as the browser has reported them."""
        origin = self._origins.get(frame, "null")
        parent = self._parents.get(frame)
        return [origin, *self._origins_around(parent)] if parent else [origin]

    def _answer(self, document: _Document, payload: str, origins: list[str]) -> None:
        number, _, request = payload.partition(" ")
        reply = json.dumps([number, self._attachment.answer(request, origins)])
        self._evaluate(document, f"{self._binding}Reply(...{reply})")

    def _evaluate(self, document: _Document, expression: str) -> None:
        session, unique_id, _ = document
        self._browser.send(
            session, "Runtime.evaluate", uniqueContextId=unique_id, expression=expression
        )


def _address(capabilities: Any) -> str:
    """Find the DevTools of a browser that runs on this computer."""
    for options in capabilities.values():
        if isinstance(options, dict) and "debuggerAddress" in options:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"http://{options['debuggerAddress']}/json/version") as reply:
                return str(json.load(reply)["webSocketDebuggerUrl"])
    raise ValueError("With Selenium, attach() needs Chrome, Chromium or Edge; or use Playwright.")
