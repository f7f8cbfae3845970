"""A job keeps to its key, and its failures are put in each front end's own words."""

import argparse
import ast
import base64
import re
from pathlib import Path

import pytest
from fido2.ctap import CtapError

import qey.host
from qey.host.backup import saving
from qey.host.client import vendor as wire
from qey.host.client.erasing import Erasing
from qey.host.client.failures import AnotherKey, Failure, Remark, Remedy
from qey.host.client.keys import Keys
from qey.host.client.pin import PERMISSION
from qey.host.client.session import Session
from qey.host.commands import restore
from qey.host.folders.shelf import File, Shelf
from qey.host.manager.actions.backups import check_backup
from qey.host.manager.request import Request
from qey.host.manager.wording import for_the_page
from qey.host.terminal.wording import in_words
from qey.shared.kinds import SSH
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from qey.storage.errors import StoreError
from tests.support import owner, vendor
from tests.support.rig import PIN
from tests.support.sessions import Answers


def identity(key):
    return vendor.call(key, table.GET_IDENTITY).value


def test_only_a_reset_or_a_restore_renews_the_identity(emulate, tmp_path):
    key, twin, code = emulate(), emulate(state=tmp_path / "twin"), RecoveryCode.new()
    first, blank = identity(key), identity(twin)
    vendor.call(key, table.SET_UP, vendor.status(key).mode, code, PIN)
    key.passkey()
    key.replug()
    assert identity(key) == first
    vendor.restore(twin, vendor.backup(key), code)
    key.ctap.reset()
    assert len({first, blank, identity(twin), identity(key)}) == 4


def test_a_session_sends_its_pin_to_no_other_key(emulate, tmp_path):
    key = emulate()
    home = key.emulator.state
    key.pin.set_pin(PIN)
    with Session(key.emulator.port, Answers(PIN)) as session:
        session.unlock()
    owner.swap(key.emulator, tmp_path / "other")
    owner.set_pin(key.emulator, "another PIN")
    with pytest.raises(AnotherKey), session:
        session.token(PERMISSION.CREDENTIAL_MGMT)
    assert owner.retries(key.emulator) == 8
    owner.swap(key.emulator, home)
    with session:
        assert session.token(PERMISSION.CREDENTIAL_MGMT)


def test_a_swap_at_the_question_for_the_pin_is_named(emulate, tmp_path):
    def swap_and_answer(question):
        owner.swap(key.emulator, tmp_path / "other")
        owner.set_pin(key.emulator, "another PIN")
        return PIN

    key, person = emulate(), Answers()
    key.pin.set_pin(PIN)
    person.ask_pin = swap_and_answer
    with pytest.raises(Failure, match="swapped"), Session(key.emulator.port, person) as session:
        session.unlock()
    assert owner.retries(key.emulator) == 8


def test_a_reset_that_fails_after_erasing_says_that_the_key_is_erased(blank_core, monkeypatch):
    def fail():
        raise StoreError("The card has failed.")

    blank_core.register()
    monkeypatch.setattr(blank_core.store._files, "clear_database_if_empty", fail)
    with pytest.raises(Failure, match="is erased, but"):
        Erasing(Session(None, Answers(), device=blank_core), saving.after_new_secret).reset()
    blank_core.faults.clear()


def test_a_signature_is_not_asked_of_a_key_that_was_swapped_in(emulate, tmp_path):
    key, person = emulate(), Answers(PIN)
    key.pin.set_pin(PIN)
    keys = Keys(SSH, key.emulator.port, person)
    with Session(key.emulator.port, person) as session:
        keys.new(session, "work", verify_required=True)
    [held] = keys.held()
    owner.swap(key.emulator, tmp_path / "other")
    owner.set_pin(key.emulator, "another PIN")
    with pytest.raises(AnotherKey):
        keys.sign(held, "sign", b"data")
    assert owner.retries(key.emulator) == 8


@pytest.mark.parametrize("status", [0x01, 0x3E])
def test_a_qey_of_another_release_is_named_as_the_cause(emulate, monkeypatch, status):
    def refuse(*request):
        raise CtapError(status)

    monkeypatch.setattr(wire, "exchange", refuse)
    with pytest.raises(Failure) as refused, Session(emulate().emulator.port, Answers()):
        pass
    assert "not of the same release" in str(refused.value)
    assert "qey card upgrade" in in_words(refused.value)


def test_a_qey_of_another_release_does_not_stop_the_check_of_a_backup(
    emulate, monkeypatch, tmp_path, capsys
):
    def refuse(*request):
        raise CtapError(CtapError.ERR.INVALID_SUBCOMMAND)

    code, file = RecoveryCode.new(), tmp_path / "old.backup"
    (tmp_path / "recovery").write_bytes(code.recipient().encode())
    key = emulate("--recovery", tmp_path / "recovery")
    key.register()
    file.write_bytes(vendor.backup(key))
    monkeypatch.setattr(wire, "exchange", refuse)

    given = {"file": base64.b64encode(file.read_bytes()).decode()}
    person = Answers(code=code)
    person.new_stamp = None
    done = check_backup(Request(key.emulator.port, person, given, b"the key before", ""))
    assert "is whole" in done["message"]
    monkeypatch.setattr(restore, "AtTerminal", lambda: Answers(code=code))
    restore._check([File.read(file)], Shelf(), argparse.Namespace(usb=False, udp=key.emulator.port))
    assert "is whole" in capsys.readouterr().out


@pytest.mark.parametrize("remedy", Remedy)
def test_each_remedy_has_its_words_on_the_terminal_and_on_the_page(remedy):
    remark = Remark("It is in the folder qey backups.", remedy, ("a", "b"))
    assert re.search("qey [a-z]| --", in_words(remark).partition("backups")[2])
    page = for_the_page(remark)
    assert page.startswith("It is in the folder qey backups")
    assert "terminal" in page or not re.search("qey [a-z]| --", page.partition("backups")[2])


def test_the_library_names_no_command_and_no_flag():
    host = Path(qey.host.__file__).parent
    for path in (
        each for part in ("client", "backup", "otp") for each in host.glob(f"{part}/*.py")
    ):
        tree = ast.parse(path.read_text("utf-8"))
        docstrings = {each.value for each in ast.walk(tree) if isinstance(each, ast.Expr)}
        for each in set(ast.walk(tree)) - docstrings:
            if isinstance(each, ast.Constant) and isinstance(each.value, str):
                is_prose = path.name != "emulator.py" and " " in each.value
                assert not (is_prose and re.search(r"\bqey [a-z]|--[a-z]", each.value)), path
