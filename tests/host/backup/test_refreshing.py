"""A computer that has had a backup keeps it up to date, and no other computer gets anything."""

import os
import shutil
import stat
import sys

import platformdirs.windows
import pytest

from qey.host.backup import refreshing, saving
from qey.host.client.otp import Otp
from qey.host.client.protecting import Protecting
from qey.host.client.session import Session
from qey.host.client.smart_card import SmartCard
from qey.host.folders import places, rights
from qey.host.folders.rights import Right
from qey.host.folders.shelf import Shelf
from qey.shared import modes
from qey.shared.otp import Account
from qey.shared.recovery_code import RecoveryCode
from tests.host.backup.test_one_history import damage_a_row
from tests.support.household import delete, make, passkeys
from tests.support.rig import ERR, PIN, fails
from tests.support.sessions import Answers, open_session


@pytest.fixture
def key(home):
    return home.set_up()


def refreshes(home, key, **manner):
    """Say whether a file was written. Nothing may be asked."""
    before = len(Shelf().files)
    home.do(key, lambda session: refreshing.fresh_status(session, **manner))
    assert home.owner.asked == [] and "Touch" not in home.told
    return len(Shelf().files) > before


def is_refused(key, right):
    with fails(ERR.OPERATION_DENIED):
        saving.by_right(open_session(key, Answers()), right)
    return True


def right_of(key):
    return Right.read(key.store.identity)


@pytest.mark.parametrize("mode", [modes.FILE, modes.PIN], ids=lambda each: each.name)
def test_a_new_passkey_is_saved_once_the_key_is_unlocked(home, mode):
    key = home.set_up(mode)
    assert not refreshes(home, key)
    make(key, "ada")
    key.replug()
    assert not refreshes(home, key) and home.told == ""
    key.token()
    assert refreshes(home, key, patient=True) and home.told == ""
    assert home.standing(key).backed_up and not refreshes(home, key)
    assert passkeys(home.restore()) == ["ada"]


def test_a_locked_key_is_sent_no_secret(home, key, monkeypatch):
    make(key, "ada")
    key.replug()
    monkeypatch.setattr(saving, "by_right", None)
    assert not refreshes(home, key)


def test_a_key_that_is_locked_at_the_last_moment_costs_no_pin(home, key, monkeypatch):
    make(key, "ada")
    by_right = saving.by_right
    with monkeypatch.context() as patched:
        patched.setattr(saving, "by_right", lambda *it: (key.core.lock(), by_right(*it))[1])
        assert not refreshes(home, key) and home.told == ""
    key.token()
    assert refreshes(home, key)


def test_a_computer_with_only_a_copy_of_the_folder_gets_nothing(home, key):
    make(key, "ada")
    right, folder = right_of(key), home.folder
    assert not any(right.secret.hex().encode() in each.read_bytes() for each in folder.iterdir())
    shutil.copytree(folder, home.at("stranger").folder)
    assert not refreshes(home, key)
    assert is_refused(key, Right.new(key.store.identity))
    assert is_refused(key, right._replace(secret=right.hash))


def test_a_named_file_earns_no_right_and_takes_none_away(home, key, tmp_path):
    home.at("borrowed").back_up(key, tmp_path / "stick.backup")
    make(key, "ada")
    assert not refreshes(home, key) and not rights.location().exists()
    assert len(key.store.backups.refreshers) == 1
    home.at("desktop").back_up(key, tmp_path / "other.backup")
    make(key, "bob")
    assert refreshes(home, key)


def test_a_right_serves_only_the_folder_that_earned_it(home, key, tmp_path, monkeypatch):
    monkeypatch.setenv(places.VARIABLE, str(tmp_path / "elsewhere"))
    assert not refreshes(home, key)


def test_two_computers_each_come_to_rest(home, key):
    home.at("laptop").back_up(key)
    home.back_up(key)
    assert len(key.store.backups.refreshers) == 2
    make(key, "ada")
    for due in (True, False):
        for computer in ("laptop", "desktop"):
            assert refreshes(home.at(computer), key, patient=True) is due


def test_a_stronger_protection_ends_the_right(home, key):
    owner = Answers(PIN, "another long PIN, unlike it")
    key.do(lambda session: Protecting(session).protect(modes.PIN), owner)
    key.token(pin=owner.new_pin)
    assert home.standing(key).backed_up is False
    assert not refreshes(home, key) and is_refused(key, right_of(key))


def test_a_key_with_no_pin_is_refreshed_until_its_first(home, paper):
    key = home.empty_key(recovery=paper.code.recipient())
    key.register(rk=True, user={"id": b"ada"})
    home.back_up(key)
    key.register(rk=True, user={"id": b"bob"})
    assert refreshes(home, key)
    key.pin.set_pin(PIN)
    make(key, "eve")
    assert not refreshes(home, key) and is_refused(key, right_of(key))


ENDINGS = {
    "code": lambda home, key: key.core.keep_recovery(RecoveryCode.new().recipient()),
    "menu": lambda home, key: key.store.backups.refreshers.end_all(),
}


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_a_right_that_has_ended_never_comes_back_to_its_secret(home, key, end):
    old = right_of(key)
    end(home, key)
    home.at("laptop").back_up(key)
    home.at("desktop")
    make(key, "ada")
    assert not refreshes(home, key) and home.told == "" and is_refused(key, old)
    home.back_up(key)
    make(key, "bob")
    assert refreshes(home, key) and is_refused(key, old)


def test_counters_wait_for_a_day_and_secrets_do_not(home, key):
    code = lambda: home.do(key, lambda session: Otp(session).code("bank"))  # noqa: E731
    home.do(key, lambda session: Otp(session).add([Account("bank", b"secret", is_hotp=True)]))
    assert refreshes(home, key, patient=True)
    code()
    assert not refreshes(home, key, patient=True)
    assert refreshes(home.at("desktop", days_ahead=2), key, patient=True)
    code()
    assert refreshes(home.at("desktop"), key, patient=True)  # the clock has been put right
    made = make(key, "ada")
    assert refreshes(home, key, patient=True)
    delete(key, made)
    assert refreshes(home, key)


def test_what_is_made_during_a_refresh_is_saved_by_the_next(home, key, monkeypatch):
    make(key, "ada")
    by_right = saving.by_right
    with monkeypatch.context() as patched:
        patched.setattr(saving, "by_right", lambda *it: (by_right(*it), make(key, "bob"))[0])
        assert refreshes(home, key)
    assert refreshes(home, key)


def test_a_damaged_card_gives_one_partial_file_for_each_change(home, key, monkeypatch):
    for name in ("ada", "bob"):
        make(key, name)
    # The card has lost a row that the running key still has, so no backup catches up.
    backups = key.store.backups
    export = backups.export

    def without_a_row():
        taken = export()
        contents = taken.contents._replace(rows=taken.contents.rows[1:])
        return taken._replace(contents=contents, damage=taken.damage._replace(passkeys=1))

    monkeypatch.setattr(backups, "export", without_a_row)
    assert refreshes(home, key) and "partial" in home.told
    assert home.standing(key).backed_up is False
    assert not refreshes(home.at("desktop", days_ahead=9), key)
    make(key, "eve")
    assert refreshes(home, key, patient=True) and not refreshes(home, key)


def test_a_damaged_row_gives_one_partial_file(home, key):
    for name in ("ada", "bob"):
        make(key, name)
    damage_a_row(key, 1)
    key.token()
    assert refreshes(home, key) and "partial" in home.told
    assert not refreshes(home, key)


def test_a_key_that_cannot_note_its_backup_gives_one_file(home, key, monkeypatch):
    make(key, "ada")
    monkeypatch.setattr(key.store.backups, "note", lambda *it: None)
    assert refreshes(home, key) and not refreshes(home, key)


def test_a_failure_is_told_once_and_tried_again_later(home, key):
    make(key, "ada")
    shutil.rmtree(home.folder)
    home.folder.write_text("in the way")
    assert not refreshes(home, key) and home.told.endswith("run: qey backup")
    assert not refreshes(home, key) and home.told == ""
    home.folder.unlink()
    assert refreshes(home.at("desktop", days_ahead=0.01), key)


@pytest.mark.parametrize("text", ["", "[]", '{"secret": 1}', '{"secret": "x", "failed_at": 0}'])
def test_an_unreadable_right_is_none_until_the_next_backup(home, key, text):
    right_of(key).path.write_text(text)
    make(key, "ada")
    assert not refreshes(home, key)
    home.back_up(key)
    make(key, "bob")
    assert refreshes(home, key)


@pytest.mark.parametrize(
    "job",
    [
        lambda session: Otp(session).add([Account("bank", b"secret")]),
        lambda session: SmartCard(session).put_challenge(2),
    ],
    ids=["account", "challenge"],
)
@pytest.mark.parametrize(("computer", "asked"), [("desktop", []), ("laptop", ["PIN"])])
def test_a_new_secret_takes_the_pin_only_without_the_right(home, key, job, computer, asked):
    home.at(computer).do(key, lambda session: (job(session), saving.after_new_secret(session)))
    assert home.owner.asked == asked and home.standing(key).backed_up


@pytest.fixture
def reached(key, monkeypatch):
    """Lets ``after_job`` find the key, and lists each time that it has."""
    times = []

    def session(port, person, identity):
        times.append(identity)
        return Session(port, person, identity=identity, device=key)

    monkeypatch.setattr(refreshing, "Session", session)
    return times


def seen_by_a_job(home, key):
    home.do(key, Session.qey_status)
    return home.owner.seen


def test_the_key_is_asked_nothing_more_unless_a_backup_is_due(home, key, reached):
    refreshing.after_job(seen_by_a_job(home, key), None, patient=True)
    make(key, "ada")
    refreshing.after_job(seen_by_a_job(home.at("laptop"), key), None)
    assert reached == []
    refreshing.after_job(seen_by_a_job(home.at("desktop"), key), None, patient=True)
    assert home.standing(key).backed_up


def test_a_script_does_not_wait_for_a_large_backup(home, key, reached, monkeypatch):
    monkeypatch.setattr(refreshing, "MOST_FOR_A_SCRIPT", 100)
    make(key, "ada")
    seen = seen_by_a_job(home, key)
    said = refreshing.after_job(seen, None, patient=True, keeps_script_waiting=True)
    assert "due" in said.text and reached == []
    assert refreshing.after_job(seen, None, patient=True) is None and home.standing(key).backed_up


def test_the_secret_is_private_and_outside_the_folder_on_each_platform(home, key, monkeypatch):
    if sys.platform != "win32":
        path = right_of(key).path
        assert [stat.S_IMODE(it.stat().st_mode) for it in (path, path.parent)] == [0o600, 0o700]
    assert right_of(key).secret.hex() not in repr(right_of(key))
    monkeypatch.delenv(places.VARIABLE)
    monkeypatch.setattr(
        platformdirs.windows, "get_win_folder", lambda _: os.environ["XDG_DATA_HOME"]
    )
    systems = [platformdirs.windows.Windows]
    if sys.platform != "win32":  # which cannot import the other two
        from platformdirs.macos import MacOS
        from platformdirs.unix import Unix

        systems += [MacOS, Unix]
    for system in systems:
        monkeypatch.setattr(platformdirs, "PlatformDirs", system)
        assert not rights.location().is_relative_to(places.location())
        assert rights.location().is_relative_to(os.environ["XDG_DATA_HOME"])
