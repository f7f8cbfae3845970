"""docs/ssh-and-age.md, typed as it stands."""

import re
import shlex
from pathlib import Path

import pytest

from tests.clients.pages import sections
from tests.support import needs
from tests.support.computer import ALGORITHMS, LETTER, PROGRAMS, other_program, output
from tests.support.owner import PIN, set_pin

RECIPES = sections("ssh-and-age.md")
OLDER_SSH = Path("/usr/bin/ssh")


def type_in(computer, script, typed=""):
    return output(computer.run("sh", "-ec", script, typed=typed, env={"USER": computer.user}))


def test_an_older_ssh_takes_the_line_that_lets_a_newer_one_use_the_key(computer):
    needs.programs(OLDER_SSH)
    _, on_the_server, line, _ = RECIPES["Log in"]
    assert on_the_server in line and on_the_server.split()[1] == ALGORITHMS  # as all tests have it

    def accepted(ssh, settings):
        shown = output(computer.run(ssh, "-G", "-F", computer.write("config", settings), "server"))
        return set(shown.partition("pubkeyacceptedalgorithms ")[2].split()[0].split(","))

    assert all("mldsa" in each for each in accepted(OLDER_SSH, line) ^ accepted(OLDER_SSH, ""))
    assert "ssh-mldsa44-ed25519@openssh.com" in accepted("ssh", line)


def follow_log_in(computer, old_key):
    """Follow the recipe as an owner does who has id_ed25519, and whose server still takes that.

    Return a function that logs in, and gives the type of key that sshd has logged.
    """
    commands, on_the_server, on_the_computer, log_in = RECIPES["Log in"]
    make, _, socket = commands.splitlines()  # the USB tests start the agent at login
    old = computer.software_key(".ssh/id_ed25519")
    computer.start_stock_agent()
    computer.socket = computer.home / ".ssh/qey.sock"
    computer.start_agent(SSH_AUTH_SOCK=str(computer.home / "stock"))
    if old_key == "sixth in the agent":
        for name in "12345":
            computer.software_key(name)
            type_in(computer, f"{socket}\nssh-add {name}")
        on_the_computer = on_the_computer.rpartition("\n")[0]  # as "The agent" says
    if "agent" in old_key:
        type_in(computer, f"{socket}\nssh-add .ssh/id_ed25519")
    type_in(computer, make, PIN)
    computer.write("both.pub", old + computer.read(".ssh/qey.pub"))
    computer.set_up_server("both")
    plain = computer.read("sshd_config").replace(f"PubkeyAcceptedAlgorithms {ALGORITHMS}", "")
    # ssh takes ~ from the user's account, and not from HOME.
    settings = f"{on_the_computer}\nHost *\n".replace("~", str(computer.home))
    settings += f"ProxyCommand {PROGRAMS}/sshd -i -f sshd_config -E {computer.home}/sshd.log\n"
    settings += f"BatchMode yes\nUserKnownHostsFile {computer.home}/known_hosts\n"
    computer.write(".ssh/config", settings)

    def logged_key(ssh="ssh", *, is_old_server=False):
        older = "PubkeyAcceptedAlgorithms -*mldsa*"
        computer.write("sshd_config", f"{plain}{older if is_old_server else on_the_server}\n")
        computer.write("sshd.log", "")
        type_in(computer, f"{socket}\n{log_in.replace('ssh', f'{ssh} -F .ssh/config')} true")
        [kind] = re.findall(r"Accepted publickey .* ssh2: (\S+)", computer.read("sshd.log"))
        return kind

    return logged_key


@pytest.mark.parametrize("old_key", ["in its file", "in the agent", "sixth in the agent"])
def test_sshd_logs_the_post_quantum_key_wherever_it_can_be_used(qey, computer, old_key):
    needs.programs(OLDER_SSH)
    set_pin(qey)
    logged_key = follow_log_in(computer, old_key)
    assert logged_key() == "MLDSA44-ED25519"
    assert logged_key(OLDER_SSH) == "ED25519"
    if "sixth" not in old_key:  # for which the Qey's key has used up the server's try
        assert logged_key(is_old_server=True) == "ED25519"
    qey.unplug()
    assert logged_key() == "ED25519"


def test_a_certificate_authority(qey, computer):
    certify, trust = RECIPES["Certificates"]
    set_pin(qey)
    type_in(computer, RECIPES["Log in"][0].splitlines()[0], PIN)
    computer.write("pin", PIN)
    computer.start_agent()
    type_in(computer, certify, PIN)
    assert computer.log_in("nobody").returncode == 255
    computer.set_up_server("nobody", trust.replace("/etc/ssh", str(computer.home)))
    assert computer.start_login().communicate("")[0] == "welcome\n"


def test_a_login_a_commit_and_a_batch(qey, computer):
    needs.programs("git")
    make, _, socket = RECIPES["Log in"][0].splitlines()  # the USB tests start the agent at login
    set_pin(qey)
    for command in (make, *RECIPES["One touch for a batch"][0].splitlines()):
        type_in(computer, command, PIN)
    computer.socket = computer.home / ".ssh/qey.sock"
    computer.start_agent()
    computer.set_up_server(".ssh/qey")
    assert type_in(computer, f"{socket}\nssh -F ssh_config $USER@server echo in") == "in\n"
    project = "git init -q; git config user.name Owner; git config user.email you@example.com"
    commit = RECIPES["Sign commits"][0].replace("-S", "-S --allow-empty")
    assert "Signed" in type_in(computer, f"{socket}\n{project}\n{commit}")
    assert "a touch lasts: 60 s" in computer.read("secrets.txt")


def test_age_sops_and_rage(qey, computer):
    for name in ("rage", "sops"):
        computer.env["PATH"] += f":{other_program(f'bin/{name}').parent}"
    set_pin(qey)
    type_in(computer, RECIPES["Encrypt files"][0], PIN)
    assert computer.read("opened") == LETTER
    computer.write("secrets.yaml", "password: swordfish\n")
    opened = [type_in(computer, recipe) for recipe in RECIPES["sops and rage"]]
    assert opened == ["password: swordfish\n", LETTER]


@pytest.mark.parametrize("qey", ["file", "pin"], indirect=True)
def test_a_backup_opens_its_files_with_no_pi_at_hand(qey, computer):
    code = output(computer.run("qey", "recovery", "new", "card"))
    qey.flags += ["--recovery", str(computer.home / "card")]
    qey.replug()
    set_pin(qey)
    computer.new("age", "files", pin=PIN)
    computer.encrypt("files")
    output(computer.run("qey", "backup", "key.backup", "--usb", typed=PIN))
    qey.unplug()
    del computer.env["QEY_UDP"]

    first, second = RECIPES["With no Pi at hand"]
    restore, run = first.splitlines()
    type_in(computer, restore, f"{code}a PIN for today\n")
    port = computer.start(*shlex.split(run), "--port", 0).stdout.readline().rpartition(":")[2]
    computer.write("pin", "a PIN for today")
    type_in(computer, second.replace("8111", port.split()[0]), "a PIN for today\n")
    assert computer.read("opened") == LETTER
