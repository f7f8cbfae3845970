"""Carries the conversation between age and a plugin: "IPC protocol" of c2sp.org/age-plugin."""

import base64
import binascii
import re
import threading
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from qey.errors import QeyError

_COLUMNS = 64
_FIRST_LINE = re.compile(rb"->( [!-~]+)+")
_MAX_INPUT = 16 << 20  # more than ten thousand recipients


class Stanza(NamedTuple):
    words: list[str]
    body: bytes = b""


class BrokenConversation(QeyError):
    def __init__(self) -> None:
        super().__init__("The input broke off, or is not age's plugin protocol.")


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode().rstrip("=")


def decode(text: str) -> bytes | None:
    """Decode canonical Base64 without padding, and return None for any other text."""
    try:
        data = base64.b64decode(text.encode() + b"==")
    except binascii.Error:
        return None
    return data if encode(data) == text else None


class Client:
    """Reads age's commands, and sends it the plugin's."""

    def __init__(
        self, reader: BinaryIO, writer: BinaryIO, gone: threading.Event | None = None
    ) -> None:
        self.gone = gone or threading.Event()
        self._reader = reader
        self._writer = writer
        self._allowance = _MAX_INPUT

    def commands(self) -> Iterator[Stanza]:
        """Yield the commands of the first phase, in which only the client speaks."""
        while (stanza := self._read()).words != ["done"]:
            yield stanza

    def ask(self, *words: str, body: bytes = b"") -> Stanza:
        self._write(words, body)
        return self._read()

    def done(self) -> None:
        self._write(("done",), b"")

    def _write(self, words: tuple[str, ...], body: bytes) -> None:
        text = encode(body)
        lines = [text[start : start + _COLUMNS] for start in range(0, len(text) + 1, _COLUMNS)]
        self._writer.write("\n".join([" ".join(["->", *words]), *lines, ""]).encode())
        self._writer.flush()

    def _read(self) -> Stanza:
        first = self._line()
        if not _FIRST_LINE.fullmatch(first):
            raise BrokenConversation
        lines = [self._line()]
        while len(lines[-1]) == _COLUMNS:
            lines.append(self._line())
        body = decode(b"".join(lines).decode("latin-1"))
        if body is None or len(lines[-1]) > _COLUMNS:
            raise BrokenConversation
        return Stanza(first.decode().split()[1:], body)

    def _line(self) -> bytes:
        line = self._reader.readline(self._allowance)
        self._allowance -= len(line)
        if not line.endswith(b"\n"):
            raise BrokenConversation
        return line[:-1]
