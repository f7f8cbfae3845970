"""A Debian computer with emulated keys in its USB ports, and its owner at a terminal.

It is a mount namespace. The clients that ``.ci/clients`` unpacked lie over /usr and /etc, and every
change to those is kept in memory, so sudo, PAM and sshd are real and this machine's stay untouched.
"""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time
from dataclasses import dataclass
from pathlib import Path

from qey.hid.transport import REPORT_DESCRIPTOR
from tests.support.rig import PIN

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "qey/clients")
FIREFOX = CACHE / "firefox/target/debug/firefox-client"
PASSWORD = "the password of both accounts"
PASSPHRASE = "the passphrase of the disk"
PATIENCE = 180

_HOME = "/run/home/owner"
_PIN_PROMPT = r"[Ee]nter .*PIN.*:"
_ANSWERS = {
    r"password for owner: |'s password: ": PASSWORD,
    r"enter .*passphrase for disk.*:": PASSPHRASE,
    r"passphrase .*\(empty for no passphrase\): |same passphrase again: ": "",
    r"file in which to save the key.*: ": "",
    r"continue connecting.*\? ": "yes",
    r"a stick, or nothing: ": "",
}
_ECHOED = r"file in which|continue connecting|\[y/N]|Your choice|a stick"
_BOOT = r"""
mount -t tmpfs -o mode=755 run /run
for top in usr etc; do
    mkdir -p /run/overlay/$top/{changes,work}
    layers=$(printf "%s/$top:" "${@:2}")/$top
    mount -t overlay $top /$top \
        -o "lowerdir=$layers,upperdir=/run/overlay/$top/changes,workdir=/run/overlay/$top/work"
done
mkdir -p /run/{hidraw,sshd,systemd/ask-password,home/{owner,remote}}
cp "$1" /run/shim.so
cd /etc
printf '%s\n' root:x:0:0::/run:/bin/bash sshd:x:999:999::/run/sshd:/bin/false \
    owner:x:1000:1000::/run/home/owner:/bin/bash remote:x:1001:1001::/run/home/remote:/bin/bash \
    >passwd
printf '%s\n' root:x:0: sshd:x:999: owner:x:1000: remote:x:1001: >group
printf '%s:*:20000::::::\n' root sshd owner remote >shadow
printf "%s:$PASSWORD\n" owner remote | chpasswd --crypt-method SHA512
chown owner: /run/home/owner
chown remote: /run/home/remote
printf '%s\n' 'Defaults !fqdn, !syslog, !use_pty, lecture=never, timestamp_timeout=0' \
    'Defaults secure_path=/usr/sbin:/usr/bin' 'owner ALL=(ALL) ALL' \
    'owner ALL=NOPASSWD: /usr/sbin/sshd' >sudoers
rm -f ssh/ssh_host_*
ssh-keygen -q -t ed25519 -N '' -f ssh/ssh_host_ed25519_key
echo 'HostKey /etc/ssh/ssh_host_ed25519_key' >ssh/sshd_config
printf '%s\n' 'Host server' 'User remote' 'ProxyCommand sudo /usr/sbin/sshd -i -E /run/sshd.log' \
    >ssh/ssh_config
echo /run/shim.so >ld.so.preload
echo ready
exec cat
"""


@dataclass
class Session:
    ok: bool
    screen: str
    typed: list
    pins: int  # how often the PIN was asked for


class Computer:
    def __init__(self, *suites):
        """The first suite's files hide those of the next."""
        layers = [CACHE / suite for suite in suites]
        self._process = subprocess.Popen(
            ["unshare", "--mount", "bash", "-ec", _BOOT, "boot", CACHE / "shim.so", *layers],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": "/usr/sbin:/usr/bin", "PASSWORD": PASSWORD},
            umask=0o022,
        )
        assert self._process.stdout.readline() == b"ready\n"
        self.path("/run/hidraw/descriptor").write_bytes(REPORT_DESCRIPTOR)
        self._ports = []
        self.pin = PIN  # as the owner remembers it

    def close(self):
        self._process.communicate()

    def path(self, name):
        """A file of the computer; a relative name is in the owner's home."""
        return Path(f"/proc/{self._process.pid}/root{Path(_HOME, name)}")

    def plug(self, *keys):
        """From now on, these keys alone are in its ports, and are listed in this order."""
        for device in self.path("/run/hidraw").glob("*.*"):
            device.unlink()
        self._ports = [key.emulator.port for key in keys]
        for number, port in enumerate(self._ports):
            self.path(f"/run/hidraw/{number}.{port}").touch()

    def run(self, script, answers=None, root=False, check=True, prompts=30):
        """Type a script at a terminal, and answer so many prompts before giving up.

        ``answers`` adds to the usual ones, or overrides them. One may be a function.
        """
        answers = [*(answers or {}).items(), (_PIN_PROMPT, self.pin), *_ANSWERS.items()]
        command = ["nsenter", f"--target={self._process.pid}", "--mount", f"--wdns={_HOME}"]
        if not root:  # The right to read anything lets the owner run qey from under /root.
            command += ["setpriv", "--reuid=owner", "--regid=owner", "--clear-groups"]
            command += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        command += ["setsid", "--ctty", "bash", "-e", "-o", "pipefail", "-c", script]
        environment = {
            "HOME": _HOME,
            "USER": "owner",
            "PATH": f"/usr/sbin:/usr/bin:{Path(sys.executable).parent}",
            "TERM": "dumb",
            # With no key, it names a port of no emulator: qey must never look for a real one.
            "QEY_UDP": str(self._ports[0] if self._ports else 0),
        }
        terminal, seat = pty.openpty()
        with subprocess.Popen(
            command, stdin=seat, stdout=seat, stderr=seat, env=environment, umask=0o022
        ) as shell:
            os.close(seat)
            try:
                screen, typed = _converse(terminal, answers, prompts)
                ok = len(typed) <= prompts and shell.wait(PATIENCE) == 0
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
                os.close(terminal)
        screen = screen.decode(errors="replace").replace("\r", "")
        print(f"$ {script}\n{screen}")
        assert ok or not check, screen
        return Session(ok, screen, typed, typed.count(self.pin))


def _converse(terminal, answers, prompts):
    screen, answered, typed = b"", 0, []
    while len(typed) <= prompts:
        assert select.select([terminal], [], [], PATIENCE)[0], f"Stuck at: {screen!r}"
        try:
            screen += os.read(terminal, 4096)
        except OSError:  # every program has left the terminal
            break
        line = screen[answered:].rpartition(b"\n")[2].decode(errors="replace")
        for prompt, answer in answers:
            if re.search(prompt, line):
                text = answer() if callable(answer) else answer
                if not re.search(_ECHOED, line):
                    _wait_for_silence(terminal)
                os.write(terminal, f"{text}\n".encode())
                answered = len(screen)
                typed.append(text)
                break
    return screen, typed


def _wait_for_silence(terminal):
    """Some programs prompt first, then turn the echo off and discard what was typed so far."""
    deadline = time.monotonic() + PATIENCE
    while termios.tcgetattr(terminal)[3] & termios.ECHO:
        assert time.monotonic() < deadline
        time.sleep(0.005)
