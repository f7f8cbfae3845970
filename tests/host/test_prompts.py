"""A secret on a pipe arrives as it was meant, or not at all."""

import io

import pytest

from qey.errors import QeyError
from qey.host.terminal import prompts


@pytest.fixture
def pipe(monkeypatch):
    def pipe(platform, data):
        monkeypatch.setattr("sys.platform", platform)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        monkeypatch.setattr(prompts, "_pipe_is_marked", False)

    return pipe


@pytest.mark.parametrize(
    ("platform", "encoding", "secrets"),
    [
        ("linux", "utf-8", ["why?", "café 图书"]),
        ("win32", "utf-8-sig", ["plain", "why?", "café 图书"]),
        ("win32", "ascii", ["plain", "also plain"]),
    ],
)
def test_what_cannot_have_been_altered_is_read(pipe, platform, encoding, secrets):
    pipe(platform, "".join(f"{secret}\r\n" for secret in secrets).encode(encoding))
    assert [prompts.ask_secret("PIN") for _ in secrets] == secrets


@pytest.mark.parametrize(
    ("platform", "secret", "encoding"),
    [
        ("win32", "café", "ascii"),  # PowerShell 5
        ("win32", "café", "cp850"),
        ("win32", "图图", "gbk"),  # which is also valid UTF-8
        ("win32", "1234", "utf-16-le"),  # cmd /u
        ("linux", "1234", "utf-16"),
        ("linux", "café", "latin-1"),
    ],
)
def test_what_may_have_been_is_refused(pipe, platform, secret, encoding):
    pipe(platform, f"{secret}\r\n".encode(encoding, "replace"))
    with pytest.raises(QeyError, match="UTF-8"):
        prompts.ask_secret("PIN")
