import pytest
from fido2.ctap import CtapError

from qey.shared.recovery_code import RecoveryCode
from tests.host.support import PIN, Terminal, accepts, client_pin, info, needs_terminal, qey


def guess_wrong(key, times):
    for _ in range(times):
        with pytest.raises(CtapError):
            accepts(key, "wrong")


def test_set_then_change(new_key):
    assert "qey pin set" in qey(new_key, "pin", "change", typed=[PIN, PIN]).refusal()
    assert qey(new_key, "pin", "set", typed=[PIN]) == (0, "The PIN is set.\n", "")
    assert "qey pin change" in qey(new_key, "pin", "set", typed=["other"]).refusal()

    decomposed, composed = "cafe\u0301 noir, no sugar", "caf\xe9 noir, no sugar"
    assert "one character" in qey(new_key, "pin", "change", typed=[PIN, decomposed]).refusal()
    changed = qey(new_key, "pin", "change", typed=[PIN, composed])
    assert changed == (0, "The PIN is changed.\n", "")
    assert accepts(new_key, composed)


def test_an_unfit_pin_is_refused(new_key):
    for typed, cause in [
        ([], "No new PIN was given"),
        (["\xe9\xe9\xe9"], "at least 8 characters"),
        (["\xe9" * 32], "at most 63 bytes"),
        (["12345678\0"], "control character"),
    ]:
        assert cause in qey(new_key, "pin", "set", typed=typed).refusal()
    assert not info(new_key).options["clientPin"]


def test_wrong_pins_lock_the_key_and_then_block_it(key):
    def change(current):
        result = qey(key, "pin", "change", typed=[current, "a new and long PIN"])
        assert result.status == 1
        return result.err.splitlines()[-1]

    assert change("wrong") == "qey: Wrong PIN; 7 tries left before it is blocked."
    guess_wrong(key, 1)
    locked = change("wrong")
    assert "unplug the key" in locked
    assert "5 tries left" in locked
    assert qey(key, "passkeys", "list").refusal() == locked  # without asking for the PIN
    assert qey(key, "info", "--json").json()["pin_state"] == "needs_replug"

    key.replug()
    guess_wrong(key, 3)
    key.replug()
    assert "1 try left" in change("wrong")
    blocked = change("wrong")
    assert "run: qey pin reset" in blocked and "qey reset" not in blocked
    assert change(PIN) == blocked
    assert qey(key, "info", "--json").json()["pin_state"] == "blocked"


def test_a_recovery_code_on_the_pins_line_costs_no_try_and_becomes_no_pin(key):
    """A script that repeats a finished `qey spare` sends its code where the PIN is now wanted."""
    code = str(RecoveryCode.new())
    for command, typed in [
        (["passkeys", "list"], [code, PIN]),
        (["pin", "change"], [code.lower(), PIN]),
        (["pin", "change"], [PIN, code]),
    ]:
        assert "is a recovery code" in qey(key, *command, typed=typed).refusal()
        assert client_pin(key).get_pin_retries()[0] == 8
    assert accepts(key, PIN)


def test_a_script_resets_a_blocked_pin_with_two_lines(new_key, data_folder, tmp_path):
    forgotten, chosen = "kibo fure sati lonu", "dove jilu pesu niko"
    code = qey(new_key, "setup", typed=[forgotten]).output().strip()
    for times in 3, 3, 2:
        new_key.replug()
        guess_wrong(new_key, times)
    for command in ["info"], ["doctor"], ["unlock"], ["backup"]:
        said = "".join(qey(new_key, *command)[1:])
        assert "qey pin reset" in said and "qey reset" not in said, command

    other = str(RecoveryCode.new())
    assert "another recovery code" in qey(new_key, "pin", "reset", typed=[other]).refusal()
    assert "No new PIN" in qey(new_key, "pin", "reset", typed=[code]).refusal()
    assert "not a Qey backup" in qey(new_key, "pin", "reset", __file__).refusal()
    done = qey(new_key, "pin", "reset", typed=[code, chosen])
    assert done.output() == "The key has its new PIN, and all that it held.\n"
    assert accepts(new_key, chosen)

    (file,) = data_folder.glob("*.backup")
    file = file.rename(tmp_path / "elsewhere")
    assert "name its file" in qey(new_key, "pin", "reset").refusal()
    qey(new_key, "pin", "reset", str(file), typed=[code, forgotten]).output()
    assert accepts(new_key, forgotten)


@needs_terminal
def test_a_terminal_asks_twice_and_shows_nothing(new_key):
    with Terminal(new_key, "pin", "set") as terminal:
        terminal.answer("new PIN: ", PIN)
        terminal.answer("new PIN again: ", "a slip")
        terminal.answer("differ.\r\nEnter the new PIN: ", PIN)
        terminal.answer("differ.\r\nEnter the new PIN: \r\nEnter the new PIN again: ", PIN)
        assert terminal.status() == 0 and PIN not in terminal.screen
    assert accepts(new_key, PIN)


@needs_terminal
@pytest.mark.parametrize("event", ["unplug", "replug"])
def test_a_key_that_vanishes_during_a_command(key, event):
    with Terminal(key, "passkeys", "list") as terminal:
        terminal.expect("PIN: ")
        getattr(key, event)()
        terminal.answer("PIN: ", PIN)
        assert terminal.status() == 1
    assert terminal.screen.splitlines()[-1].startswith("qey: The key stopped answering;")
    key.replug()
    assert client_pin(key).get_pin_retries()[0] == 8
