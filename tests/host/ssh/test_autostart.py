"""What can be shown with no service manager. tests/usb/ has a real systemd."""

import plistlib
import sys

import pytest

from qey.host.ssh import autostart
from tests.support.commands import refusal
from tests.support.computer import output


@pytest.mark.skipif(sys.platform != "linux", reason="It would reach this computer's launchd.")
def test_with_no_systemd_nothing_is_written(computer):
    computer.env["XDG_RUNTIME_DIR"] = str(computer.home)
    assert "systemctl" in refusal(computer.run("qey", "ssh", "autostart", "on"))
    assert not (computer.home / ".config").exists()
    assert "does not start" in output(computer.run("qey", "ssh", "autostart", "off"))


def test_the_job_that_launchd_is_given_serves_the_keys(computer, monkeypatch):
    line = computer.new("ssh", "work")
    for name in ("HOME", "SSH_ASKPASS"):
        monkeypatch.setenv(name, computer.env[name])
    monkeypatch.setenv("QEY_BACKUPS", backups := str(computer.home / "backups"))
    monkeypatch.setattr(autostart, "_manager", autostart.Launchd)
    monkeypatch.setattr(autostart.Launchd, "start", lambda _: None)
    autostart.turn_on(["--udp", computer.env["QEY_UDP"]], computer.home / "stock")

    job = plistlib.loads((computer.home / "Library/LaunchAgents/qey.agent.plist").read_bytes())
    assert job["EnvironmentVariables"] == {
        "SSH_ASKPASS": computer.env["SSH_ASKPASS"],
        "QEY_BACKUPS": backups,
    }
    computer.start(*job["ProgramArguments"], env={"QEY_UDP": ""}).stdout.readline()
    assert output(computer.run("ssh-add", "-L", env={"SSH_AUTH_SOCK": ".ssh/qey.sock"})) == line
