"""An owner's computer with the real OpenSSH, git and age, and a server to log in to."""

import contextlib
import getpass
import os
import select
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from tests.support import needs

PROGRAMS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qey/programs/bin"
OTHERS = PROGRAMS.parent.with_name("programs-others")  # rage, sops and paramiko
KEY_TYPE = "ssh-mldsa44-ed25519@openssh.com"
ALGORITHMS = "+ssh-*ed25519*"
PATIENCE = 240
LETTER = "Dear reader,\n"

# It notes each question, and types what the owner has left for it.
ASKPASS = """#!/bin/sh
echo "$SSH_ASKPASS_PROMPT$1" >>"$HOME/asked"
while [ -e "$HOME/away" ]; do sleep 0.1; done
[ -z "$SSH_ASKPASS_PROMPT" ] || exit
if [ -e "$HOME/slip" ]; then cat "$HOME/slip"; rm "$HOME/slip"; else cat "$HOME/pin"; fi
"""


def require_programs():
    if sys.platform == "win32":
        pytest.skip("The agent and these tests need Unix.")
    needs.programs(PROGRAMS / "sshd", PROGRAMS / "age")


def other_program(name):
    needs.programs(OTHERS / name)
    return OTHERS / name


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def output(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


class Computer(contextlib.ExitStack):
    """``home`` must be short enough for a socket. With no ``udp_port`` the key is on USB."""

    def __init__(self, home, udp_port=None, scripts=None):
        super().__init__()
        self.home = home
        self.user = getpass.getuser()
        self.socket = home / "agent"
        path = [PROGRAMS, scripts or sysconfig.get_path("scripts"), os.environ["PATH"]]
        self.env = {"HOME": str(home), "PATH": os.pathsep.join(map(str, path)), "LANG": "C.UTF-8"}
        self.env |= {"SSH_AUTH_SOCK": str(self.socket), "SSH_ASKPASS": str(home / "askpass")}
        self.env |= {"QEY_UDP": str(udp_port)} if udp_port else {}
        self.env |= {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
        self.write("askpass", ASKPASS).chmod(0o700)
        (home / ".ssh").mkdir(0o700, exist_ok=True)
        self.write("asked", "")
        self.write("pin", "")
        self.write("letter", LETTER)

    def write(self, name, text):
        (self.home / name).write_text(text, encoding="utf-8")
        return self.home / name

    def read(self, name):
        return (self.home / name).read_text(encoding="utf-8")

    def questions(self):
        """Those for the PIN."""
        return [line for line in self.read("asked").splitlines() if not line.startswith("none")]

    def start(self, *command, env=None, **streams):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=self.home,
            env=self.env | (env or {}),
            start_new_session=True,
            encoding="utf-8",
            **pipes | streams,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *command, typed="", env=None):
        return finish(self.start(*command, env=env), typed)

    def new(self, kind, name, *flags, pin=""):
        """Make a key, and keep what is printed in a file of its name."""
        flags += () if pin else ("--allow-weaker",)
        made = self.run("qey", kind, "new", name, *flags, typed=f"{pin}\n")
        return self.write(f"{name}.{'pub' if kind == 'ssh' else 'txt'}", output(made)).read_text()

    # SSH

    def start_agent(self, *flags, **env):
        with (self.home / "agent.log").open("a") as log:
            command = ["qey", "ssh", "agent", "--socket", self.socket, *flags]
            agent = self.start(*command, env=env, stderr=log)
        assert str(self.socket) in agent.stdout.readline(), self.read("agent.log")
        return agent

    def start_stock_agent(self):
        agent = self.start("ssh-agent", "-D", "-a", self.home / "stock")
        assert "SSH_AUTH_SOCK" in agent.stdout.readline()
        return agent

    def software_key(self, name, kind="ed25519"):
        output(self.run("ssh-keygen", "-q", "-t", kind, "-N", "", "-C", name, "-f", name))
        return self.read(f"{name}.pub")

    def log_in(self, name, *options, command="echo welcome"):
        self.set_up_server(name)
        return finish(self.start_login(*options, command=command), "")

    def start_login(self, *options, command="echo welcome"):
        return self.start("ssh", "-F", "ssh_config", *options, f"{self.user}@server", command)

    def set_up_server(self, name, more=""):
        """An sshd that knows only ``name``.pub, and that is reached through a pipe."""
        if not (self.home / "host").exists():
            self.write("known_hosts", f"server {self.software_key('host')}")
        self.write(
            "sshd_config",
            f"HostKey {self.home}/host\nAuthorizedKeysFile {self.home}/{name}.pub\nStrictModes no\n"
            f"AuthenticationMethods publickey\nPubkeyAcceptedAlgorithms {ALGORITHMS}\n{more}",
        )
        self.write(
            "ssh_config",
            f"ProxyCommand {PROGRAMS}/sshd -i -f {self.home}/sshd_config\nBatchMode yes\n"
            f"UserKnownHostsFile {self.home}/known_hosts\nIdentityFile none\n"
            f"PubkeyAcceptedAlgorithms {ALGORITHMS}\n",
        )

    def commit(self, name):
        return self.git(name, "commit", "-S", "--allow-empty", "-m", "Signed")

    def git(self, name, *words):
        """With ``name``.pub as the signing key."""
        if not (self.home / ".git").exists():
            output(self.run("git", "init", "--quiet"))
        settings = {"user.name": "Owner", "user.email": "owner@example.com", "gpg.format": "ssh"}
        settings |= {"user.signingKey": f"{self.home}/{name}.pub"}
        flags = [word for pair in settings.items() for word in ("-c", "=".join(pair))]
        return self.run("git", *flags, *words)

    def verify_commit(self, name):
        """git has ssh-keygen do it, here with no agent."""
        signers = self.write("signers", f"owner@example.com {self.read(f'{name}.pub')}")
        command = ["git", "-c", f"gpg.ssh.allowedSignersFile={signers}", "verify-commit", "HEAD"]
        return self.run(*command, env={"SSH_AUTH_SOCK": ""})

    def start_signing(self, name):
        command = ["ssh-keygen", "-Y", "sign", "-n", "file", "-f", f"{name}.pub"]
        with (self.home / "letter").open() as letter:
            return self.start(*command, stdin=letter)

    # age

    def recipient(self, name):
        return self.read(f"{name}.txt").partition("# public key: ")[2].split()[0]

    def software_identity(self, name):
        output(self.run("age-keygen", "-pq", "-o", f"{name}.txt"))

    def encrypt(self, *names):
        """With plain age: the plugin is not on the PATH."""
        flags = [word for name in names for word in ("-r", self.recipient(name))]
        output(self.run("age", *flags, "-o", "letter.age", "letter", env={"PATH": str(PROGRAMS)}))

    def decrypt(self, *names, pin=None):
        """With a PIN, on a terminal, where age must ask for it. Without, it has no way to ask."""
        flags = [word for name in names for word in ("-i", f"{name}.txt")]
        command = ["age", "-d", *flags, "letter.age"]
        if pin is None:
            return self.run(*command)
        terminal = self.enter_context(Terminal())
        age = self.start(*command, stdin=terminal.theirs)
        terminal.answer("PIN", pin)
        return finish(age)


def in_the_foreground(*command):
    """The command, with the terminal on its standard input as its controlling one."""
    program = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0)\n"
    return ["python", "-c", program + "os.execvp(sys.argv[1], sys.argv[1:])", *command]


def finish(process, typed=None):
    out, err = process.communicate(typed, timeout=PATIENCE)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


class Terminal:
    def __init__(self):
        self.ours, self.theirs = os.openpty()
        self.screen = ""

    def expect(self, text):
        """Forget what has been shown up to ``text``, and return it."""
        while text not in self.screen:
            assert select.select([self.ours], [], [], PATIENCE)[0], self.screen
            self.screen += os.read(self.ours, 4096).decode()
        before, _, self.screen = self.screen.partition(text)
        return before

    def answer(self, prompt, text):
        self.expect(prompt)
        wait_for(lambda: not self.echoes())
        os.write(self.ours, f"{text}\n".encode())

    def echoes(self):
        import termios

        return bool(termios.tcgetattr(self.theirs)[3] & termios.ECHO)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self.ours)
        os.close(self.theirs)
