"""The real commands, agent and manager refresh a backup, after they have given their answer."""

import shutil
import tempfile
import threading
from pathlib import Path

import pytest

from qey.host.backup import refreshing
from qey.host.client.emulator import Emulator
from qey.host.client.person import Person
from qey.host.client.session import Session
from qey.host.folders.standing import Standing
from qey.host.manager import overview
from qey.host.ssh import quiet, wire
from qey.host.ssh.agent import Agent, Connection, Reporter
from tests.host.support import PIN, add_passkey, client_pin, qey
from tests.support.computer import Computer, finish, output, require_programs, wait_for

SECRET = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"  # of RFC 4226, appendix D


@pytest.fixture
def key(tmp_path, paper):
    with Emulator(tmp_path / "key", "--recovery", str(paper.file)) as emulator:
        client_pin(emulator).set_pin(PIN)
        yield emulator


def is_backed_up(key):
    with Session(key.port, Person()) as session:
        return Standing(session.qey_status()).backed_up


def test_commands_refresh_and_say_nothing_of_it(key, data_folder):
    files = lambda: len([*data_folder.glob("*.backup")])  # noqa: E731
    qey(key, "backup", typed=[PIN]).output()
    qey(key, "otp", "add", "bank", "--hotp", "--no-touch", typed=[SECRET]).output()
    assert qey(key, "otp", "code", "bank") == (0, "755224\n", "") and files() == 2

    add_passkey(key, "example.com", "ada")
    assert "refreshes the backup" in qey(key, "info").err and files() == 2
    assert qey(key, "otp", "code", "bank") == (0, "287082\n", "") and is_backed_up(key)
    for words in (
        ["passkeys", "list"],
        ["ssh", "list"],
        ["otp", "list"],
        ["passkeys", "rename", "ada", "--name", "Ada"],
        ["config", "long-touch", "--yes"],
    ):
        add_passkey(key, "example.com", str(files()))
        done = qey(key, *words, typed=[PIN])
        assert done.status == 0 and "backup" not in done.out + done.err and is_backed_up(key), words

    add_passkey(key, "example.com", "bob")
    key.replug()
    assert qey(key, "unlock", typed=[PIN]).status == 0 and is_backed_up(key)


def test_another_computer_is_only_reminded(key, tmp_path, monkeypatch):
    qey(key, "backup", typed=[PIN]).output()
    add_passkey(key, "example.com", "ada")
    for variable in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(tmp_path / "other"))
    assert "Make one with: qey backup" in qey(key, "passkeys", "list", typed=[PIN]).err
    assert "Make a backup with: qey backup" in qey(key, "info").err
    assert not (tmp_path / "other").exists()


def test_the_answer_and_the_exit_status_stand_whatever_befalls_the_refresh(
    key, data_folder, monkeypatch
):
    qey(key, "otp", "add", "bank", "--hotp", "--no-touch", typed=[SECRET, PIN]).output()
    shutil.rmtree(data_folder)
    data_folder.write_text("in the way")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    broken_off = (
        "import os, qey.host.backup.refreshing as it\ndef end(*_, **__): {}\nit.after_job = end"
    )
    for ending, code in (("os._exit(0)", "755224\n"), ("raise KeyboardInterrupt", "287082\n")):
        assert qey(key, "otp", "code", "bank", prelude=broken_off.format(ending)) == (0, code, "")
    done = qey(key, "otp", "code", "bank")
    assert done.output() == "359152\n" and done.err.count("\n") == 1
    assert done.err.startswith("Warning: the backup was not refreshed.")


def test_the_manager_refreshes_as_it_looks(key):
    qey(key, "backup", typed=[PIN]).output()
    add_passkey(key, "example.com", "ada")
    assert overview.look(key.port)["state"] == "ready" and is_backed_up(key)


def test_the_agent_refreshes_after_a_signature(key):
    require_programs()
    with tempfile.TemporaryDirectory() as home, Computer(Path(home), key.port) as computer:
        files = lambda: len([*Path(home).rglob("*.backup")])  # noqa: E731
        computer.new("ssh", "work", pin=PIN)
        add_passkey(key, "example.com", "ada")
        computer.start_agent()
        assert files() == 1 and "SIGNATURE" in output(finish(computer.start_signing("work")))
        wait_for(lambda: files() == 2)
        assert computer.questions() == []


def test_the_agent_drops_a_refresh_for_a_client_and_begins_again(key, monkeypatch):
    qey(key, "backup", typed=[PIN]).output()
    add_passkey(key, "example.com", "ada")
    monkeypatch.setattr(quiet, "QUIET_SECONDS", 0.01)
    by_right, begun, gave_way = refreshing.saving.by_right, threading.Event(), []

    def slow_at_first(session, right):
        if not begun.is_set():
            begun.set()
            gave_way.append(session.person.gone.wait(8))
        return by_right(session, right)

    monkeypatch.setattr(refreshing.saving, "by_right", slow_at_first)
    agent = Agent(key.port)
    client = Connection(agent, Reporter(), lambda message: wire.FAILURE)
    client.answer(bytes([wire.Message.REQUEST_IDENTITIES]))
    assert begun.wait(30)
    client.answer(bytes([wire.Message.REQUEST_IDENTITIES]))
    assert gave_way == [True]
    wait_for(lambda: is_backed_up(key))
    with agent.turn:  # so that nothing is written after the test
        agent.refresh.give_way()
