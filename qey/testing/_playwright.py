"""Connects a Playwright page or context to an attachment."""

import secrets
from typing import Any

from qey.testing._attachment import Attachment, script_for


def connect(target: Any, attachment: Attachment) -> None:
    """Serve the documents that are open and all later ones, in place of any earlier key."""

    def answer(source: dict[str, Any], text: object) -> str:
        return attachment.answer(str(text), _addresses(source["frame"]))

    binding = f"qeyAsk{secrets.token_hex(8)}"  # Playwright takes each name only once
    script = script_for(binding)
    attachment.finish_later(target.expose_binding(binding, answer))
    attachment.finish_later(target.add_init_script(script))
    for page in getattr(target, "pages", [target]):
        for frame in page.frames:
            if frame.url:  # a lazy frame has no document yet, and Playwright would wait for one
                attachment.finish_later(frame.evaluate(script))


def _addresses(frame: Any) -> list[str]:
    """List the addresses from a frame up to its page. A blank frame has its parent's origin."""
    if frame.parent_frame is None:
        return [frame.url]
    around = _addresses(frame.parent_frame)
    return around if frame.url.startswith("about:") else [frame.url, *around]
