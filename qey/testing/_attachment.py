"""Answers for a key inside a browser, whichever tool drives that browser."""

import json
from collections.abc import Awaitable, Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from qey.testing import _lines, _options, _wrong
from qey.testing._errors import WebAuthnError

if TYPE_CHECKING:
    from qey.testing._key import EmulatedKey

_CALLS = "create", "get"


def page_function() -> str:
    """Return the JavaScript function that takes over ``navigator.credentials``."""
    return (Path(__file__).parent / "static/credentials.js").read_text(encoding="utf-8")


def script_for(binding: str) -> str:
    """Return a script that passes a page's requests to the global function of that name."""
    return f"({page_function()})((request) => globalThis.{binding}(request));"


class Attachment:
    """Says how the person answers a browser's requests. A test may change that at any time.

    ``touch``, ``account`` and ``wrong`` mean what they do for ``EmulatedKey.get``.
    """

    __slots__ = "_key", "_unfinished", "_wrong", "account", "touch"

    def __init__(self, key: "EmulatedKey") -> None:
        self._key = key
        self._unfinished: list[Awaitable[object]] = []
        self._wrong: str | None = None
        self.touch = True
        self.account: str | None = None

    @property
    def wrong(self) -> str | None:
        return self._wrong

    @wrong.setter
    def wrong(self, name: str | None) -> None:
        _wrong.check(name, _wrong.SIGN_IN)  # here, or a misspelling would look like a refusal
        self._wrong = name

    def answer(self, text: str, frames: Sequence[str]) -> str:
        """Answer a page. ``frames`` has the address of its frame, and then of each one around it.

        Only the options are the page's word.
        """
        try:
            asked = _lines.parse(text.encode(errors="replace"))
            origins = [_options.origin_of(each) for each in frames]
            request = {call: options for call, options in asked.items() if call in _CALLS}
            request |= {"origin": origins[0], "touch": self.touch, "wrong": self.wrong}
            if len(set(origins)) > 1:
                request["topOrigin"] = origins[-1]
            if "get" in request:
                request["account"] = self.account
            return json.dumps(_lines.perform(self._key, request))
        except WebAuthnError as error:
            return json.dumps(_lines.refusal(error))
        except RuntimeError as error:  # the page has outlived the key
            return json.dumps(_lines.refusal(WebAuthnError("NotAllowedError", str(error))))

    def finish_later(self, step: object) -> None:
        """Keep a step of Playwright's asynchronous API, for whoever awaits this attachment."""
        if isinstance(step, Awaitable):
            self._unfinished.append(step)

    def __await__(self) -> Generator[Any, None, Self]:
        while self._unfinished:
            yield from self._unfinished.pop(0).__await__()
        return self
