import signal
import socket
import stat

import pytest
from fido2.ctap2 import Ctap2

from qey.host.ssh import wire
from tests.support.commands import refusal
from tests.support.computer import PATIENCE, Terminal, finish, in_the_foreground, output, wait_for
from tests.support.owner import PIN, blinks, retries, set_pin, touch, use_the_button

LIST = b"\x0b"


def connect(computer):
    client = computer.enter_context(socket.socket(socket.AF_UNIX))
    client.settimeout(PATIENCE)
    client.connect(str(computer.socket))
    return client


def listed(computer):
    return computer.run("ssh-add", "-L").stdout


def start_changed_agent(computer, module, setting, env=None):
    imports = f"import qey.cli, qey.host.terminal.askpass, qey.host.{module} as m"
    program = f"{imports}; m.{setting}; qey.cli.main()"
    words = ["ssh", "agent", "--socket", computer.socket]
    agent = computer.start("python", "-c", program, *words, env=env)
    agent.stdout.readline()
    return agent


def beside_a_stock_agent(computer, *flags):
    """Return that agent, and the line of the one key that it holds."""
    stock = computer.start_stock_agent()
    computer.start_agent(*flags, SSH_AUTH_SOCK=str(computer.home / "stock"))
    line = computer.software_key("old")
    output(computer.run("ssh-add", "old"))
    (computer.home / "old").unlink()
    return stock, line


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_the_socket_is_private_and_goes_with_the_agent(computer, name):
    number = getattr(signal, name)
    usual = signal.signal(number, signal.SIG_DFL)  # one that is ignored here would be there too
    agent = computer.start_agent()
    signal.signal(number, usual)
    assert stat.S_IMODE(computer.socket.stat().st_mode) == 0o600
    agent.send_signal(number)
    agent.wait(PATIENCE)
    assert not computer.socket.exists() and computer.read("agent.log") == ""


def test_only_an_abandoned_socket_is_replaced(computer):
    def refused(path):
        return refusal(computer.run("qey", "ssh", "agent", "--socket", path))

    line = computer.new("ssh", "work")
    first = computer.start_agent()
    assert "is listening" in refused(computer.socket)
    assert "not a socket" in refused("work.pub") and computer.read("work.pub") == line
    assert "No such file" in refused("absent/agent")
    assert "too long" in refused("a" * 200)
    assert listed(computer) == line
    first.kill()
    first.wait()
    computer.start_agent()
    assert listed(computer) == line


def test_malformed_and_stalled_clients_hold_up_nobody(computer):
    line = computer.new("ssh", "work")
    computer.start_agent()
    for stalled in [b"", b"\0\0", b"\0\0\1\0\x0d"] * 20:
        connect(computer).sendall(stalled)
    for unframed in (bytes(4), b"\xff" * 4):
        client = connect(computer)
        client.sendall(unframed)
        assert client.recv(1) == b""

    client = connect(computer)
    unknown_key = b"\x0d" + wire.string(wire.blob(bytes(1344))) + bytes(8)
    for message in (b"\x0d", b"\x0d\xff\xff\xff\xff", unknown_key, b"\x1b", b"\x11", b"\xf0"):
        wire.send(client, message)
        assert wire.receive(client) == b"\x05"
    wire.send(client, LIST)
    assert [each.comment for each in wire.parse_identities(wire.receive(client))] == [b"work"]
    assert listed(computer) == line and output(computer.log_in("work")) == "welcome\n"
    assert "Traceback" not in computer.read("agent.log")


def test_the_other_agents_keys_stay_usable(qey, computer):
    work = computer.new("ssh", "work")
    stock, old = beside_a_stock_agent(computer)
    same_type = computer.software_key("soft", "mldsa44-ed25519")
    output(computer.run("ssh-add", "soft"))
    (computer.home / "soft").unlink()
    assert listed(computer) == old + same_type + work
    for name in ("work", "old", "soft"):
        assert output(computer.log_in(name)) == "welcome\n"

    qey.unplug()
    assert listed(computer) == old + same_type
    assert output(computer.log_in("old")) == "welcome\n"
    qey.plug_in()
    stock.kill()
    stock.wait()
    assert output(computer.log_in("work")) == "welcome\n"


def test_a_key_in_a_file_needs_no_other_agent(computer):
    computer.new("ssh", "work")
    computer.software_key("old")
    computer.start_agent()
    assert output(computer.log_in("old", "-i", "old")) == "welcome\n"


def test_a_key_that_is_limited_to_one_host_still_reaches_it(computer):
    computer.start_stock_agent()
    computer.start_agent(SSH_AUTH_SOCK=str(computer.home / "stock"))
    computer.software_key("old")
    assert computer.log_in("old").returncode == 255
    output(computer.run("ssh-add", "-H", "known_hosts", "-h", "server", "old"))
    (computer.home / "old").unlink()
    assert output(computer.log_in("old")) == "welcome\n"


def test_locking_the_agent_locks_the_qeys_keys_too(computer):
    work = computer.new("ssh", "work")
    _, old = beside_a_stock_agent(computer)
    assert listed(computer) == old + work
    computer.write("pin", "a password")
    forced = {"SSH_ASKPASS_REQUIRE": "force"}
    output(computer.run("ssh-add", "-x", env=forced))
    assert "no identities" in listed(computer)
    assert computer.run("ssh-add", "-T", "work.pub").returncode == 1
    output(computer.run("ssh-add", "-X", env=forced))
    output(computer.run("ssh-add", "-T", "work.pub"))


def test_waiting_for_a_touch_holds_up_only_the_next_signature(qey, computer):
    work = computer.new("ssh", "work")
    _, old = beside_a_stock_agent(computer)
    use_the_button(qey)
    first = computer.start_signing("work")
    wait_for(lambda: "Touch the Qey" in computer.read("agent.log"))
    second = computer.start_signing("work")
    assert listed(computer) == old + work
    assert output(computer.log_in("old")) == "welcome\n"
    assert first.poll() is None and blinks(qey) == 1
    for blink, signer in enumerate((first, second), 1):
        touch(qey, blink)
        assert "BEGIN SSH SIGNATURE" in output(finish(signer))


@pytest.mark.parametrize("event", ["hang up", "unplug"])
def test_an_abandoned_signature_leaves_the_agent_and_the_key_free(qey, computer, event):
    computer.new("ssh", "work")
    computer.start_agent()
    use_the_button(qey)
    signer = computer.start_signing("work")
    wait_for(lambda: "Touch the Qey" in computer.read("agent.log"))
    if event == "hang up":
        signer.kill()
        wait_for(lambda: "cancelled" in computer.read("agent.log"))
    else:
        qey.replug()
    assert finish(signer).returncode != 0
    assert Ctap2(qey.connect()).info.versions

    signer = computer.start_signing("work")
    touch(qey, 2)
    output(finish(signer))


@pytest.mark.parametrize("qey", ["pin"], indirect=True)
def test_an_open_question_for_the_pin_holds_up_nobody_else(qey, computer):
    set_pin(qey)
    computer.new("ssh", "work", pin=PIN)
    old = computer.software_key("old")
    computer.start_stock_agent()
    stock = {"SSH_AUTH_SOCK": str(computer.home / "stock")}
    output(computer.run("ssh-add", "old", env=stock))
    start_changed_agent(
        computer, "ssh.agent", "TOGETHER = -1; qey.host.terminal.askpass.PATIENCE = 999", stock
    )
    qey.replug()
    computer.write("away", "")
    asker = computer.start("ssh-add", "-L")
    wait_for(lambda: "to unlock it" in computer.read("asked"))
    assert output(computer.log_in("old")) == "welcome\n"
    (computer.home / "away").unlink()
    assert output(finish(asker)) == old
    assert retries(qey) == 8


@pytest.mark.parametrize("qey", ["pin"], indirect=True)
def test_with_nobody_there_a_locked_key_is_passed_over(qey, computer):
    set_pin(qey)
    line = computer.new("ssh", "work", pin=PIN)
    qey.replug()
    computer.write("away", "")
    agent = start_changed_agent(computer, "terminal.askpass", "PATIENCE = 0.1")
    for said in ("No PIN was given in time", "qey unlock"):
        assert "no identities" in listed(computer)
        assert said in agent.stderr.readline()
    output(computer.run("qey", "unlock", typed=PIN))
    assert listed(computer) == line


def test_the_pin_is_asked_for_on_the_terminal_and_not_shown(qey, computer):
    set_pin(qey)
    computer.new("ssh", "work", "--verify-required", pin=PIN)
    terminal = computer.enter_context(Terminal())
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.theirs)
    agent = computer.start("qey", "ssh", "agent", "--socket", computer.socket, **streams)
    terminal.expect("SSH_AUTH_SOCK;")
    signer = computer.start_signing("work")
    terminal.answer("PIN to sign a file with work: ", PIN)
    assert PIN not in terminal.expect("Touch the Qey")
    output(finish(signer))
    assert computer.read("asked") == ""

    computer.start_signing("work")
    terminal.expect("PIN to sign")
    agent.terminate()
    agent.wait(PATIENCE)
    assert terminal.echoes()


def test_an_agent_in_the_background_leaves_the_terminal_to_the_shell(qey, computer):
    set_pin(qey)
    computer.new("ssh", "work", "--verify-required", pin=PIN)
    computer.write("pin", f"{PIN}\r\n")
    terminal = computer.enter_context(Terminal())
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.theirs)
    script = f"set -m; qey ssh agent --socket {computer.socket} & read; kill $!; wait"
    shell = computer.start(*in_the_foreground("bash", "-c", script), **streams)
    terminal.expect("SSH_AUTH_SOCK;")
    try:
        output(finish(computer.start_signing("work")))
    finally:
        with open(terminal.ours, "wb", closefd=False) as keyboard:
            keyboard.write(b"\n")
        shell.wait(PATIENCE)
    assert "PIN to sign a file with work" in computer.read("asked")


def test_with_no_way_to_ask_the_agent_says_what_to_do(qey, computer):
    set_pin(qey)
    computer.new("ssh", "work", "--verify-required", pin=PIN)
    computer.start_agent(SSH_ASKPASS_REQUIRE="never")
    assert finish(computer.start_signing("work")).returncode != 0
    assert "SSH_ASKPASS" in computer.read("agent.log") and retries(qey) == 8


def test_a_desktop_gets_a_notice_of_the_touch(qey, computer):
    computer.new("ssh", "work")
    computer.start_agent(DISPLAY=":0")
    use_the_button(qey)
    signer = computer.start_signing("work")
    wait_for(lambda: computer.read("asked") == "noneTouch the Qey to sign a file with work.\n")
    touch(qey, 1)
    output(finish(signer))
