"""``--screen terminal``, and the owner's commands with such a key."""

import os
import time

import pytest

from qey.shared.recovery_code import RecoveryCode
from tests.host.support import Terminal, needs_terminal
from tests.support import vendor
from tests.support.commands import qey
from tests.support.rig import ERR, PIN, RP, fails, verify
from tests.support.screen import willing
from tests.support.wire import CANCEL, CBOR, KEEPALIVE, Wire


def on(key, *words, input=""):
    return qey(*words, "--udp", key.emulator.port, input=input)


def test_on_pipes_an_early_press_is_lost_and_no_pin_or_site_is_logged(emulate_screen):
    key = emulate_screen()
    emulator, wire = key.emulator, Wire(key.device._connection)
    emulator.owner = lambda text: None
    emulator.wait_for("Set up?")
    emulator.send("b")
    emulator.wait_for("Qey: ready")
    emulator.send("A\r")
    emulator.wait_for("Menu")

    emulator.owner = lambda text: emulator.send("a") if text.startswith("Choose") else None
    wire.send(CBOR, b"\x0b")
    emulator.wait_for("Choose this key")
    assert [wire.read() for _ in range(5)][-1] == (KEEPALIVE, b"\2")
    wire.send(CANCEL)
    assert wire.reply() == (CBOR, bytes([ERR.KEEPALIVE_CANCEL]))

    emulator.owner = willing
    key.pin.set_pin("99999999")
    emulator.owner = lambda text: "down" if "[_]" in text else "b" if "[?]" in text else None
    with fails(ERR.OPERATION_DENIED):
        key.pin.get_uv_token(2, RP)
    emulator.send("typo 99999999")
    while "An input is" not in emulator.log():
        time.sleep(0.01)
    assert "9" not in "".join(emulator.screens) + emulator.log() and RP not in emulator.log()


@needs_terminal
def test_on_a_terminal_it_draws_and_reads_the_arrows(tmp_path):
    words = ["run", "--transport", "udp", "--port", "0", "--screen", "terminal"]
    with Terminal(None, *words, "--state", str(tmp_path / "key")) as terminal:
        terminal.expect("|* As a new key       |")
        os.write(terminal._fd, b"\x1b[B")
        terminal.expect("|* From a backup      |")
        os.write(terminal._fd, b"b")
        terminal.expect("Qey: ready")


def test_the_commands_use_the_keys_own_entry(emulate_screen, paper, tmp_path):
    old = emulate_screen("--protect", "pin", "--recovery", paper.file, state=tmp_path / "old")
    assert "Enter the PIN on the key" in on(old, "pin", "set").stderr
    old.replug()
    assert "is unlocked" in on(old, "unlock").stdout
    made = old.register()
    assert on(old, "ssh", "new", "work").stdout.startswith("ssh-")
    assert "work" in on(old, "passkeys", "list").stdout
    assert "1 SSH key" in on(old, "backup", tmp_path / "backup").stdout
    assert not any("PIN from computer" in each for each in old.emulator.screens)

    new = emulate_screen("--protect", "pin", state=tmp_path / "new")
    new.emulator.owner = lambda text: f"type {paper.code}" if "Code," in text else willing(text)
    assert "1 SSH key" in on(new, "restore", tmp_path / "backup").stdout
    verify(made, new.sign_in(made))
    assert "up to date" in on(new, "info").stdout
    new.emulator.screens.clear()
    assert "Deleted" in on(new, "passkeys", "delete", "work", "--yes").stdout
    assert sum("PIN to" in each for each in new.emulator.screens) == 1


def test_the_commands_ask_here_if_the_owner_says_so(emulate_screen, paper, tmp_path):
    key = emulate_screen("--recovery", paper.file)
    key.emulator.owner = lambda text: "left" if "<computer" in text else willing(text)
    assert "approve on its screen" in on(key, "pin", "set", input=PIN).stderr
    assert on(key, "backup", tmp_path / "backup", input=PIN).returncode == 0
    key.replug()
    assert on(key, "reset", "--yes").returncode == 0
    assert on(key, "restore", tmp_path / "backup", input=f"{paper.code}\n{PIN}\n").returncode == 0
    key.emulator.owner = lambda text: "b" if "<computer" in text else None
    assert "declined on the key" in on(key, "passkeys", "list").stderr


@pytest.mark.parametrize("harmed", [["passkeys.db"], ["vital.0", "vital.1"]])
def test_a_fault_is_given_in_words(emulate_screen, paper, harmed):
    key = emulate_screen("--recovery", paper.file)
    key.register()
    key.emulator.unplug()
    for name in harmed:
        (key.emulator.state / name).write_bytes(bytes(4096))
    key.replug()
    key.emulator.wait_for("of order")
    key.ctap.get_info()


def test_a_code_from_the_screen_does_not_come_back_after_a_file_has_replaced_it(
    emulate_screen, paper
):
    key = emulate_screen()
    key.emulator.owner = lambda text: None
    steps = {"Set up?": "a", "* pin:": "down", "* file:": "a", "Protection: file": "a"}
    steps |= {"* Make a": "down", "* Enter one": "a", "Your recovery": f"type {RecoveryCode.new()}"}
    for page, line in steps.items():
        key.emulator.wait_for(page)
        key.emulator.send(line)
    key.emulator.wait_for("New PIN")
    key.emulator.send("b")
    key.emulator.wait_for("Qey: ready")
    key.replug()
    assert vendor.status(key).has_recovery
    for flags in (["--recovery", str(paper.file)], []):
        key.emulator.flags = [*flags, "--screen", "terminal"]
        key.replug()
    assert not vendor.status(key).has_recovery
