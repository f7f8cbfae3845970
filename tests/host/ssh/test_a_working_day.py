"""The agent among other clients, agents and hosts."""

import os
import subprocess

import pytest
from fido2.ctap2 import Ctap2

from qey.host.client import vendor
from qey.host.client.keys import Keys
from qey.host.client.person import Person
from qey.host.ssh import wire
from qey.shared.kinds import SSH
from qey.shared.vendor import table
from tests.host.ssh.test_agent import LIST, beside_a_stock_agent, connect, listed
from tests.support.computer import PROGRAMS, finish, other_program, output, wait_for
from tests.support.owner import (
    PIN,
    browser_waiting,
    retries,
    set_pin,
    swap,
    use_the_button,
    wear_out,
)

pin_mode = pytest.mark.parametrize("qey", ["pin"], indirect=True)

PARAMIKO = """
import paramiko, sys
client = paramiko.SSHClient()
client.load_host_keys("known_hosts")
server = paramiko.ProxyCommand(sys.argv[2])
client.connect("server", username=sys.argv[1], sock=server, look_for_keys=False, banner_timeout=200)
print(client.exec_command("echo welcome")[1].read().decode(), end="")
"""


@pytest.mark.parametrize("version", [4, 5])
def test_paramiko_logs_in_with_the_other_agents_key(computer, version):
    python = other_program(f"paramiko{version}/bin/python")
    computer.new("ssh", "work")
    beside_a_stock_agent(computer)
    computer.set_up_server("old")
    server = f"{PROGRAMS}/sshd -i -f sshd_config"
    assert output(computer.run(python, "-c", PARAMIKO, computer.user, server)) == "welcome\n"
    computer.write("login.py", PARAMIKO)
    forwarded = f"cd {computer.home} && {python} login.py {computer.user} '{server}'"
    assert output(computer.log_in("old", "-A", command=forwarded)) == "welcome\n"


def test_a_sixth_ordinary_key_is_within_the_servers_limit(computer):
    computer.new("ssh", "work")
    beside_a_stock_agent(computer)
    for name in "23456":
        computer.software_key(name)
        output(computer.run("ssh-add", name))
    assert output(computer.log_in("6")) == "welcome\n"


def onward(computer):
    """A command for the server, which logs in from there with no file of ours but its settings."""
    return f"{PROGRAMS}/ssh -F {computer.home}/ssh_config {computer.user}@server echo welcome"


def certify(computer, *flags):
    output(
        computer.run(
            "ssh-keygen", "-q", "-s", "ca", "-I", "me", "-n", computer.user, *flags, "work.pub"
        )
    )
    return computer.write(".ssh/work-cert.pub", computer.read("work-cert.pub")).read_text()


def test_a_certificate_is_served_through_a_forwarding_and_signs_commits(computer):
    line = computer.new("ssh", "work")
    computer.write("trusted.pub", f"cert-authority {computer.software_key('ca')}")
    computer.start_agent()
    computer.write(".ssh/junk-cert.pub", "not base64\n")
    for unusable in (["-V", "20200101:20200102"], ["-h"]):
        certify(computer, *unusable)
        assert listed(computer) == line
    certificate = certify(computer)
    assert listed(computer) == line + certificate
    assert output(computer.log_in("trusted", "-A", command=onward(computer))) == "welcome\n"

    (computer.home / ".ssh/work-cert.pub").unlink()
    output(computer.commit("work-cert"))
    signers = computer.write("signers", f"{computer.user} {computer.read('trusted.pub')}")
    output(computer.run("git", "-c", f"gpg.ssh.allowedSignersFile={signers}", "verify-commit", "@"))


def test_the_prompt_says_what_is_signed_and_for_whom(computer):
    computer.new("ssh", "work")
    computer.start_agent()
    output(computer.log_in("work"))
    fingerprint = output(computer.run("ssh-keygen", "-l", "-f", "host.pub")).split()[1]
    computer.write(".ssh/known_hosts", computer.read("known_hosts"))
    output(computer.log_in("work", "-o", "PubkeyAuthentication=unbound"))
    for binding in ("yes", "unbound"):
        command = onward(computer).replace(" -F", f" -o PubkeyAuthentication={binding} -F")
        output(computer.log_in("work", "-A", command=command))
    output(computer.commit("work"))
    output(computer.run("ssh-keygen", "-Y", "sign", "-n", "a b\x1b[2J", "-f", "work.pub"))
    output(computer.run("ssh-keygen", "-U", "-s", "work.pub", "-I", "host", "host.pub"))
    output(computer.run("ssh-add", "-T", "work.pub"))

    def touch(what):
        return f"Touch the Qey to {what} with work."

    login = touch(f"log in to server as {computer.user}")
    assert computer.read("agent.log").splitlines() == [
        touch(f"log in to {fingerprint} as {computer.user}"),
        *[login] * 2,
        f"Forwarded from server: {login}",
        login,
        "Forwarded from server: " + touch(f"log in to an unnamed host as {computer.user}"),
        touch("sign a git commit or tag"),
        touch(r"sign a file for a\x20b\x1b[2J"),
        touch("sign a certificate"),
        touch("sign data of an unknown kind"),
    ]


def test_no_forwarding_keeps_only_the_qeys_keys_from_the_server(computer):
    computer.new("ssh", "work")
    _, old = beside_a_stock_agent(computer, "--no-forwarding")
    script = f"{PROGRAMS}/ssh-add -L; {PROGRAMS}/ssh-add -T {computer.home}/work.pub"
    there = computer.log_in("work", "-A", command=script)
    assert (there.returncode, there.stdout) == (1, old) and "refused" in there.stderr

    client = connect(computer)
    for forwarding in (b"\1", b"\0"):  # the far side binds it again, as ssh does there
        wire.send(client, wire.SESSION_BIND + wire.string(b"host") * 3 + forwarding)
        wire.receive(client)
    wire.send(client, LIST)
    assert b"work" not in [each.comment for each in wire.parse_identities(wire.receive(client))]


@pin_mode
def test_a_wrong_pin_is_named_and_asked_for_again_but_never_tried_twice(qey, computer):
    set_pin(qey)
    computer.new("ssh", "work", pin=PIN)
    computer.start_agent(DISPLAY=":0")
    qey.replug()
    computer.write("slip", "not the PIN")
    computer.write("pin", PIN)
    assert output(computer.log_in("work")) == "welcome\n"
    question = "Enter the Qey's PIN to unlock it:"
    assert computer.questions() == [question, f"Wrong PIN; 7 tries left. {question}"]

    computer.write("pin", "not the PIN")
    assert computer.log_in("work").returncode == 255 and retries(qey) == 7
    wait_for(lambda: "noneWrong PIN; 7 tries left. The same PIN" in computer.read("asked"))


def test_a_browser_that_waits_for_a_touch_holds_up_no_other_key(qey, computer):
    work = computer.new("ssh", "work")
    _, old = beside_a_stock_agent(computer)
    use_the_button(qey)
    both = listed(computer)
    with browser_waiting(qey):
        assert listed(computer) == both and old in both and work in both
        signer = computer.start_signing("work")
        assert output(computer.log_in("old")) == "welcome\n"
        assert signer.poll() is None
    wait_for(lambda: "Touch the Qey" in computer.read("agent.log"))
    qey.touch()
    output(finish(signer))
    assert "trying again" not in computer.read("agent.log")


@pytest.fixture
def crowd(qey, computer):
    """20 clients that have asked a locked key's agent for its list, with the question open."""
    set_pin(qey)
    computer.new("ssh", "work", pin=PIN)
    computer.start_agent()
    qey.replug()
    computer.write("away", "")
    clients = [connect(computer) for _ in range(20)]
    for client in clients:
        wire.send(client, LIST)
    wait_for(computer.questions)
    witness = connect(computer)
    wire.send(witness, b"\x1b")
    wire.receive(witness)
    return clients


def answers(computer, clients, pin):
    computer.write("pin", pin)
    (computer.home / "away").unlink()
    return [wire.parse_identities(wire.receive(client)) for client in clients]


def signs(client, key):
    wire.send(client, b"\x0d" + wire.string(key.blob) + wire.string(b"data") + bytes(4))
    return wire.receive(client)[0] == wire.Message.SIGN_RESPONSE


@pin_mode
def test_20_clients_at_once_are_all_served_with_one_pin_once_each(computer, crowd):
    lists = answers(computer, crowd, PIN)
    computer.write("pin", "")
    [key] = lists[0]
    assert lists == [[key]] * 20 and all(signs(client, key) for client in crowd[1:])
    assert len(computer.questions()) == 1
    assert not signs(crowd[1], key) and not signs(connect(computer), key)
    output(computer.run("qey", "lock"))
    assert not signs(crowd[0], key)
    assert len(computer.questions()) == 4


@pin_mode
def test_one_refusal_answers_20_clients(computer, crowd):
    assert answers(computer, crowd, "") == [[]] * 20
    assert len(computer.questions()) == 1


@pytest.mark.parametrize("stderr", ["2>&-", "<&- 2>&-", "2>/dev/full", ""])
def test_it_survives_a_standard_error_that_is_closed(computer, stderr):
    computer.new("ssh", "work")
    script = f"exec qey ssh agent --socket {computer.socket} {stderr}"
    agent = computer.start("sh", "-c", script, env={"DISPLAY": ":0"})
    agent.stdout.readline()
    agent.stderr.close()
    for _ in range(2):
        output(finish(computer.start_signing("work")))
    agent.terminate()
    assert agent.stdout.read() == ""


def test_a_circle_of_agents_is_cut(computer):
    line = computer.new("ssh", "work")
    second = computer.start("qey", "ssh", "agent", "--socket", "second", stderr=subprocess.STDOUT)
    second.stdout.readline()
    computer.start_agent(SSH_AUTH_SOCK="second")
    assert listed(computer) == line * 2
    assert "leads back to this one" in second.stdout.readline()


def make(qey, *names):
    ctap, algorithms = Ctap2(qey.connect()), [{"type": "public-key", "alg": SSH.algorithm}]
    for name in names:
        user, rp = {"id": os.urandom(8), "name": str(name)}, {"id": SSH.rp_id}
        ctap.make_credential(bytes(32), rp, user, algorithms, None, {"qey-ssh": True}, {"rk": True})


def test_another_qey_with_as_many_keys_is_read_afresh(qey, tmp_path):
    keys = Keys(SSH, qey.port, Person())
    for names in ("abcdefghi", "rstuvwxyz"):
        swap(qey, tmp_path / names)
        make(qey, *names)
        assert "".join(key.name for key in keys.held()) == names


def test_200_keys_are_read_once_and_as_many_listed_as_openssh_takes(qey, computer, monkeypatch):
    line = computer.new("ssh", "work")
    make(qey, *range(199))
    computer.start_agent()
    lines = listed(computer).splitlines(keepends=True)
    assert lines[0] == line and len(lines) == 188 and "188 of 200" in computer.read("agent.log")
    output(computer.commit("work"))

    keys, exchange, sent = Keys(SSH, qey.port, Person()), vendor.exchange, []

    def counted(ctap, row, *request):
        reply = exchange(ctap, row, *request)
        sent.extend(reply.keys or () if row is table.LIST_KEYS else ())
        return reply

    monkeypatch.setattr(vendor, "exchange", counted)
    assert list(keys.held()) == list(keys.held()) and len(sent) == 200
    make(qey, "newest")
    assert [*keys.held()][-1].name == "newest"


@pytest.mark.parametrize(
    ("file", "cause"), [("passkeys.db", "damaged"), ("vital.*", "Both copies")]
)
def test_a_key_that_is_out_of_order_is_not_taken_for_an_empty_one(qey, computer, file, cause):
    computer.new("ssh", "work")
    computer.new("age", "files")
    computer.software_identity("spare")
    computer.encrypt("files", "spare")
    computer.start_agent()
    wear_out(qey, file)
    for words in (["ssh", "list"], ["age", "list", "--json"], ["age", "new", "more"]):
        refused = computer.run("qey", *words)
        assert (refused.returncode, refused.stdout) == (1, "") and cause in refused.stderr
    assert "refused" in computer.run("ssh-add", "-l").stderr
    assert cause in computer.read("agent.log")
    refused = computer.decrypt("files")
    assert refused.returncode == 1 and cause in refused.stderr
    output(computer.decrypt("files", "spare"))
