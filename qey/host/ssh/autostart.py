"""Starts the agent at login, by a socket of the user's systemd or, on macOS, by launchd."""

import json
import os
import plistlib
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from qey.errors import QeyError
from qey.host.folders import places
from qey.host.terminal import tell
from qey.shared.words import visible

_SOCKET = ".ssh/qey.sock"  # in the home directory
_EXPORT = f"export SSH_AUTH_SOCK=~/{_SOCKET}"


class Systemd:
    """Has the user's systemd listen on the agent's socket.

    The agent starts at its first client, by when the desktop has given systemd its display.
    """

    _SOCKET_UNIT, _SERVICE = "qey-agent.socket", "qey-agent.service"

    def __init__(self) -> None:
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.files = [settings / "systemd/user" / n for n in (self._SOCKET_UNIT, self._SERVICE)]

    def contents(self, command: Sequence[str], environment: Mapping[str, str]) -> list[bytes]:
        unit = ["[Unit]", "Description=Qey's SSH agent"]
        socket = [*unit, "[Socket]", f"ListenStream=%h/{_SOCKET}", "SocketMode=0600"]
        socket += ["DirectoryMode=0700", "RemoveOnStop=yes", "[Install]", "WantedBy=sockets.target"]
        program, *arguments = map(self._quoted, command)
        words = [program, *(word.replace("$", "$$") for word in arguments)]
        service = [*unit, f"Requires={self._SOCKET_UNIT}", "[Service]"]
        service += [f"ExecStart={' '.join(words)}"]
        service += [f"Environment={self._quoted('='.join(pair))}" for pair in environment.items()]
        return [os.fsencode("\n".join([*lines, ""])) for lines in (socket, service)]

    def start(self) -> None:
        _run("systemctl", "--user", "enable", self._SOCKET_UNIT)  # which also reads the files
        _run("systemctl", "--user", "stop", self._SERVICE)
        _run("systemctl", "--user", "restart", self._SOCKET_UNIT)

    def stop(self) -> None:
        _run("systemctl", "--user", "stop", self._SOCKET_UNIT, self._SERVICE)
        _run("systemctl", "--user", "disable", self._SOCKET_UNIT)

    def refresh(self) -> None:
        _run("systemctl", "--user", "daemon-reload")

    @staticmethod
    def _quoted(word: str) -> str:
        """Quote a word for a unit file. systemd.syntax(7) has JSON's escapes."""
        return json.dumps(word, ensure_ascii=False).replace("%", "%%")


class Launchd:
    _LABEL = "qey.agent"

    def __init__(self) -> None:
        self.files = [Path.home() / f"Library/LaunchAgents/{self._LABEL}.plist"]
        self._domain = f"gui/{Path.home().stat().st_uid}"

    def contents(self, command: Sequence[str], environment: Mapping[str, str]) -> list[bytes]:
        job = {
            "Label": self._LABEL,
            "ProgramArguments": list(command),
            "EnvironmentVariables": dict(environment),
            "KeepAlive": True,
            "StandardErrorPath": str(Path.home() / "Library/Logs/qey-agent.log"),
        }
        return [plistlib.dumps(job)]

    def start(self) -> None:
        self.stop()
        _run("launchctl", "bootstrap", self._domain, str(self.files[0]))

    def stop(self) -> None:
        """Boot the job out of launchd. That fails if the job is not loaded, which is as good."""
        subprocess.run(
            ["launchctl", "bootout", f"{self._domain}/{self._LABEL}"], capture_output=True
        )

    def refresh(self) -> None:
        """Do nothing, since launchd keeps nothing of a job that was booted out."""


def turn_on(flags: Sequence[str], other_agent: Path | None) -> None:
    manager, socket = _manager(), Path.home() / _SOCKET
    manager.refresh()  # so that nothing is written where there is no manager to read it
    if os.path.lexists(socket) and not socket.is_socket():
        raise QeyError(f"{socket} exists and is not a socket; move it away.")
    other_agent = other_agent or _lasting_agent()
    command = [sys.executable, "-P", "-m", "qey", "ssh", "agent", "--socket", str(socket), *flags]
    command += ["--other-agent", str(other_agent.absolute())] if other_agent else []
    askpass = shutil.which(os.environ.get("SSH_ASKPASS") or "ssh-askpass")
    environment = {"SSH_ASKPASS": os.path.abspath(askpass)} if askpass else {}
    if os.environ.get(places.VARIABLE):  # where the agent is to refresh backups
        environment[places.VARIABLE] = str(places.location())

    socket.parent.mkdir(0o700, exist_ok=True)
    for file, content in zip(manager.files, manager.contents(command, environment), strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    manager.start()

    other = other_agent or "the login session's SSH_AUTH_SOCK, if any; --other-agent names another"
    tell(f"Your other keys come from {other}.")
    if not askpass:
        tell("Warning: The agent cannot ask for a PIN; install ssh-askpass, and run this again.")
    tell("The agent now starts at login. Add this line to your shell's profile:")
    print(_EXPORT)


def turn_off() -> None:
    manager = _manager()
    if not any(file.exists() for file in manager.files):
        print("The agent does not start at login.")
        return
    manager.stop()
    for file in manager.files:
        file.unlink(missing_ok=True)
    manager.refresh()
    print(f"The agent no longer starts at login. Take this out of your shell's profile: {_EXPORT}")


def _manager() -> Systemd | Launchd:
    return Launchd() if sys.platform == "darwin" else Systemd()


def _lasting_agent() -> Path | None:
    """Return the socket of the current agent, if it will last.

    One in the runtime directory has the same path at the next login; one in /tmp has not.
    """
    socket, runtime = os.environ.get("SSH_AUTH_SOCK"), os.environ.get("XDG_RUNTIME_DIR")
    return Path(socket) if socket and runtime and Path(socket).is_relative_to(runtime) else None


def _run(*command: str) -> None:
    if not shutil.which(command[0]):
        raise QeyError(f"There is no {command[0]} here; have your desktop start: qey ssh agent")
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise QeyError(f"'{' '.join(command)}' failed: {visible(done.stderr.strip())}")
