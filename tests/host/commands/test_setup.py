"""``qey setup``, and what a reset does to the recovery code."""

import re

import pytest

from qey.host.card.drive import MARK
from qey.shared.modes import FILE
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from qey.storage.backups import archive
from tests.host.support import Terminal, needs_terminal, qey
from tests.support import vendor
from tests.support.rig import ERR, PIN, fails, verify
from tests.support.screen import willing

CODE_LINE = r"(?:\w{5} ){7}\w{5}"


def set_up(key, *flags, typed=(PIN,)):
    return qey(key.emulator, "setup", *flags, typed=typed)


def info(key):
    return qey(key.emulator, "info", "--json").json()


def opens(file, code):
    return qey(None, "restore", str(file), "--dry-run", typed=[code]).status == 0


def reset(key):
    key.replug()
    qey(key.emulator, "reset", "--yes").output()


@pytest.mark.parametrize("mode", ["file", "pin", "tpm"])
def test_a_new_key_gets_a_pin_a_code_and_a_first_backup(emulate, data_folder, request, mode):
    key = emulate(*["--tpm", request.getfixturevalue("chip").tcti] if mode == "tpm" else [])
    done = set_up(key, *["--protect", mode] * (mode == "pin"))
    assert re.fullmatch(f"{CODE_LINE}\n", done.output())
    (backup,) = data_folder.iterdir()
    assert str(backup) in done.err and opens(backup, done.out)
    key.replug()
    assert [info(key)[each] for each in ("protect", "sealed", "backed_up")] == [mode, True, True]
    verify(key.passkey(), key.sign_in(uv=True))


def test_a_key_in_use_takes_no_code_from_a_program(emulate):
    key = emulate()
    made = key.register()
    assert "qey card setup" in set_up(key).refusal()
    with fails(ERR.NOT_ALLOWED):
        vendor.call(key, table.SET_UP, FILE, RecoveryCode.new(), PIN)
    verify(made, key.sign_in(made))
    assert "no recovery code" in qey(key.emulator, "backup").refusal()


def test_with_no_touch_or_a_bad_pin_nothing_changes(emulate, tmp_path):
    (tmp_path / "qey.toml").write_text("touch_timeout = 1")
    key = emulate("--config", tmp_path / "qey.toml", presence="terminal")
    assert "at least 8" in set_up(key, typed=["short"]).refusal()
    assert "No TPM" in set_up(key, "--protect", "tpm").refusal()
    done = set_up(key)
    assert done.status == 1 and "void" in done.err and "RECOVERY CODE" in key.emulator.log()
    assert info(key)["pin_state"] == "not_set"


@pytest.mark.parametrize("kept", ["on the card", "in the store"])
def test_the_sellers_code_never_opens_the_buyers_backup(emulate, paper, data_folder, kept):
    key = emulate(*["--recovery", paper.file] * (kept == "on the card"))
    if kept == "in the store":
        assert set_up(key, "--existing-code", typed=[paper.code, PIN]).output() == ""
    key.register(uv=kept == "in the store")
    reset(key)
    key.replug()
    key.pin.set_pin(PIN)  # as Windows would
    assert "no recovery code" in qey(key.emulator, "backup", typed=[PIN]).refusal()
    reset(key)
    assert "replug" in set_up(key).refusal()
    key.replug()
    code = set_up(key).output()
    key.replug()
    backup = qey(key.emulator, "backup", typed=[PIN]).output().strip()
    assert opens(backup, code) and not opens(backup, paper.code)


def test_after_a_reset_only_the_code_that_the_key_had_needs_no_replug(emulate, tmp_path):
    key, other = emulate(), emulate(state=tmp_path / "other")
    code = set_up(key).output().strip()
    own = qey(key.emulator, "backup", typed=[PIN]).output().strip()
    others_code = set_up(other).output().strip()
    others = qey(other.emulator, "backup", typed=[PIN]).output().strip()
    reset(key)
    assert "replug" in qey(key.emulator, "restore", others, typed=[others_code, PIN]).refusal()
    with open(others, "rb") as file, fails(0xF0):  # nor for a program that does not ask first
        vendor.restore(key, file.read(), RecoveryCode.parse(others_code))
    with fails(0xF0):
        vendor.call(key, table.SET_UP, FILE, RecoveryCode.new(), PIN)
    qey(key.emulator, "restore", own, typed=[code, PIN]).output()
    assert opens(qey(key.emulator, "backup", typed=[PIN]).output().strip(), code)


def test_a_code_that_is_entered_again_by_the_card_reader_holds_again(emulate, tmp_path):
    drive = tmp_path / "drive"
    drive.mkdir()
    (drive / MARK).touch()
    code = qey(None, "card", "setup", str(drive), typed=["", "new"]).output().strip()
    key = emulate("--recovery", drive / "qey-recovery.bin")
    for _ in range(2):
        reset(key)
        key.register()
        qey(None, "card", "setup", str(drive), typed=["", ""]).output()
        key.replug()
        assert "a reset has revoked" in qey(key.emulator, "backup").refusal()
        qey(None, "card", "setup", str(drive), typed=["", "existing", code]).output()
        key.replug()
        assert opens(qey(key.emulator, "backup").output().strip(), code)


@needs_terminal
def test_a_flashed_key_is_restored_as_strong_as_the_old_one(emulate, tmp_path):
    old, new = emulate(), emulate(state=tmp_path / "new")
    code = set_up(old, "--protect", "pin").output().strip()
    made = old.passkey()
    qey(old.emulator, "backup", typed=[PIN]).output()
    assert "--protect pin" in qey(new.emulator, "restore", typed=[code, PIN]).refusal()
    with Terminal(new.emulator, "restore") as terminal:
        for prompt, typed in ("code: ", code), ("new PIN: ", PIN), ("again: ", PIN):
            terminal.answer(prompt, typed)
        assert terminal.status() == 0
    new.replug()
    verify(made, new.sign_in(uv=True))
    assert (info(new)["protect"], info(new)["backed_up"]) == ("pin", True)


def test_with_a_screen_the_code_and_the_pin_stay_on_the_key(emulate_screen, data_folder):
    key, paper = emulate_screen(), []

    def owner(text):
        if text.startswith("Write this on paper"):
            paper.append(RecoveryCode.parse(" ".join(text.splitlines()[1:4])))
            return "a"
        if text.startswith("Code, "):
            return f"type {paper[0]}"
        return "a" if text.startswith("The backup is whole") else willing(text)

    key.emulator.owner = owner
    assert set_up(key, typed=[]).output() == ""
    (backup,) = data_folder.iterdir()
    assert archive.open_backup(backup.read_bytes(), paper[0], "").pin_length
    assert "is whole" in qey(key.emulator, "restore", "--dry-run").output()
    assert any(each.startswith("The backup is whole") for each in key.emulator.screens)
    backup.write_bytes(backup.read_bytes()[:-1])
    assert "is whole" not in (cut := qey(key.emulator, "restore", "--dry-run")).out
    assert f"{backup} is damaged" in cut.err and cut.refusal()
    assert "altered" in qey(key.emulator, "restore", "--dry-run", str(backup)).refusal()


@needs_terminal
def test_on_a_terminal_a_slip_costs_only_what_was_wrong(emulate):
    key = emulate()
    with Terminal(key.emulator, "setup") as terminal:
        terminal.expect("new PIN: ")
        offered = re.search(r"    ((?:[a-z]{4} ){4}[a-z]{4})", terminal.screen)[1]
        for prompt, typed in [
            *(("new PIN: ", offered), ("again: ", "a slip")),
            *(("differ", None), ("new PIN: ", offered), ("again: ", offered)),
        ]:
            terminal.expect(prompt) if typed is None else terminal.answer(prompt, typed)
            terminal.screen = terminal.screen.partition(prompt)[2]
        terminal.expect("recovery code: ")
        groups = re.search(CODE_LINE, terminal.screen)[0].split()
        slipped = groups[2][:4] + ("0" if groups[2][4] != "0" else "1")
        terminal.answer("recovery code: ", " ".join([*groups[:2], slipped, *groups[3:]]))
        terminal.answer("of group 3: ", groups[2].lower())
        terminal.answer("a stick, or nothing: ", "")
        assert terminal.status() == 0, terminal.screen
    assert key.token(pin=offered)


@needs_terminal
def test_on_a_terminal_it_waits_for_the_replug_after_a_reset(emulate):
    key = emulate()
    reset(key)
    with Terminal(key.emulator, "setup") as terminal:
        terminal.expect("start it again")
        key.replug()
        terminal.expect("new PIN: ")


@needs_terminal
def test_a_bare_key_in_use_is_led_through_the_card_reader(emulate, tmp_path, data_folder):
    key, drive = emulate(), tmp_path / "drive"
    key.pin.set_pin(PIN)
    made = key.passkey()
    drive.mkdir()
    (drive / MARK).touch()
    with Terminal(key.emulator, "setup") as terminal:
        terminal.answer("Where is the drive", drive)
        terminal.answer("Your choice", "")
        terminal.expect("recovery code: ")
        terminal.answer("recovery code: ", code := re.search(CODE_LINE, terminal.screen)[0])
        terminal.expect("ready?")
        key.emulator.flags += ["--recovery", str(drive / "qey-recovery.bin")]
        key.replug()
        terminal.answer("ready?", "y")
        terminal.answer("the PIN: ", PIN)
        assert terminal.status() == 0, terminal.screen
    assert opens(*data_folder.iterdir(), code)
    verify(made, key.sign_in(uv=True))


@needs_terminal
def test_an_empty_answer_leaves_a_code_that_is_in_the_store(tmp_path):
    (tmp_path / MARK).touch()
    with Terminal(None, "card", "setup", str(tmp_path)) as terminal:
        terminal.answer("[no change]", "")
        terminal.answer("[none]", "")
        assert terminal.status() == 0
    assert (tmp_path / "qey.toml").read_text() == "" and not list(tmp_path.glob("*.bin"))


def test_the_code_says_which_of_two_keys_is_meant(emulate, tmp_path, data_folder):
    codes = [set_up(emulate(state=tmp_path / name)).output() for name in ("one", "other")]
    for code, file in zip(codes, sorted(data_folder.iterdir()), strict=True):
        assert f"{file} is whole" in qey(None, "restore", "--dry-run", typed=[code.strip()]).out
