"""Running the owner's commands as processes, and looking at the key behind their back."""

import contextlib
import hashlib
import json
import os
import select
import subprocess
import sys
from typing import NamedTuple

import pytest
from fido2.ctap2 import ClientPin, Ctap2

from qey.host.client.emulator import Emulator

PIN = "correct horse battery"
TIMEOUT = 120

# Preludes: Python that runs in the command's process before it starts.
ANOTHER_MAKER = "import qey; qey.AAGUID = bytes(16)"  # so the emulator's is not the one expected

needs_terminal = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pty")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def output(self):
        assert self.status == 0, self.err
        return self.out

    def json(self):
        return json.loads(self.output())

    def refusal(self):
        """The one sentence that a failure ends with."""
        assert (self.status, self.out) == (1, ""), self
        assert "Traceback" not in self.err
        last = self.err.splitlines()[-1]
        assert last.startswith("qey: ")
        return last


def command_line(key, words, prelude=""):
    program = f"{prelude}\nimport sys, qey.cli\nsys.exit(qey.cli.main())"
    udp = ["--udp", str(key.port)] if key else []
    return [sys.executable, "-c", program, *words, *udp]


def qey(key, *words, typed=(), prelude="", encoding="utf-8"):
    done = subprocess.run(
        command_line(key, words, prelude),
        input="".join(f"{line}\n" for line in typed).encode(),
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": encoding},
        timeout=TIMEOUT,
    )
    out, err = (data.decode(encoding).replace("\r\n", "\n") for data in (done.stdout, done.stderr))
    return Result(done.returncode, out, err)


@contextlib.contextmanager
def started(key, *words, prelude=""):
    """A command that the test has something to do alongside."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command_line(key, words, prelude), text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(process):
    return Result(process.wait(TIMEOUT), process.stdout.read(), process.stderr.read())


class Terminal:
    """A command on a pseudo-terminal. ``screen`` is all that has been shown there."""

    def __init__(self, key, *words, **redirected):
        self._fd, theirs = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs) | redirected
        self._process = subprocess.Popen(
            command_line(key, words), start_new_session=True, **streams
        )
        os.close(theirs)
        self.screen = ""

    def expect(self, text):
        while text not in self.screen:
            assert self._read(), self.screen

    def answer(self, prompt, text):
        self.expect(prompt)
        os.write(self._fd, f"{text}\n".encode())

    def status(self):
        while self._read():
            pass
        return self._process.wait(TIMEOUT)

    def _read(self):
        assert select.select([self._fd], [], [], TIMEOUT)[0], self.screen
        try:
            shown = os.read(self._fd, 4096)
        except OSError:  # how Linux says that the command has ended
            shown = b""
        self.screen += shown.decode(errors="replace")
        return shown

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        os.close(self._fd)


def info(key):
    return Ctap2(key.connect()).info


def client_pin(key):
    return ClientPin(Ctap2(key.connect()))


def accepts(key, pin):
    return bool(client_pin(key).get_pin_token(pin))


def add_passkey(key, rp_id, name, display_name="", algorithm=-7):
    """Make a passkey on a key whose PIN is ``PIN``, and return its id."""
    client, digest = client_pin(key), hashlib.sha256(name.encode()).digest()
    token = client.get_pin_token(PIN, ClientPin.PERMISSION.MAKE_CREDENTIAL, rp_id)
    made = client.ctap.make_credential(
        digest,
        {"id": rp_id},
        {"id": digest[:8], "name": name, "displayName": display_name},
        [{"type": "public-key", "alg": algorithm}],
        options={"rk": True},
        pin_uv_param=client.protocol.authenticate(token, digest),
        pin_uv_protocol=client.protocol.VERSION,
    )
    return made.auth_data.credential_data.credential_id


@contextlib.contextmanager
def plugged_in(rig, *flags):
    """The card of a key in this process, in an emulator that commands can reach."""
    rig.close()
    with Emulator(rig.directory, *map(str, flags)) as emulator:
        yield emulator
    rig.replug()
