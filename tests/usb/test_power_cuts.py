"""The power goes at hundreds of points in a key's life. See docs/testing.md."""

import contextlib
import functools
import itertools
import json
import os
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from fido2 import cbor
from fido2.cose import CoseKey
from fido2.ctap2 import LargeBlobs

from qey.crypto.symmetric import KdfParameters
from qey.host.backup.restoring import Choices
from qey.host.backup.spares import Spare
from qey.host.client.protecting import Protecting
from qey.host.folders import places
from qey.shared.modes import MODES
from qey.shared.recovery_code import RecoveryCode
from qey.storage.medium import vital
from tests.fixtures.write_stores import SALT, STORES
from tests.support import vendor
from tests.support.rig import HASH, PIN, RP, CoreRig, descriptor, sha256, verify
from tests.support.sessions import Answers, open_session
from tests.usb.card import new_card
from tests.usb.cuts import Survey
from tests.usb.owner import RETRIES, Holdings, Owner, examine, unlock

WITHOUT_A_PIN = [
    ("register", "ann", False),
    ("register", "bob", True),
    ("sign_in", "ann"),
    ("write_blob", 100),
]
WITH_A_PIN = [
    ("set_pin", "the first long PIN"),
    ("register", "cy", True),
    ("register", "di", False),
    ("mistype_pin",),
    ("mistype_pin",),
    ("replug",),
    ("mistype_pin",),
    ("sign_in", "cy"),
    ("write_blob", 9000),
    ("change_pin", "the second long PIN"),
    ("register", "ed", True),
    ("delete", "cy"),
    ("replug",),
    ("sign_in", "di"),
    ("mistype_pin",),
    ("reset",),
    ("set_pin", "the third long PIN"),
    ("register", "flo", True),
]
LIVES = {"file": WITHOUT_A_PIN + WITH_A_PIN, "pin": WITH_A_PIN}


class Step(NamedTuple):
    """An action, and what the owner knew when the key had answered it."""

    action: tuple
    holdings: Holdings
    highest_count: int
    registrations: dict


class Loss(AssertionError):
    """A key came back from a power cut with what no owner could expect."""


@pytest.fixture(autouse=True)
def cheap_pin_check(monkeypatch):
    """Argon2id takes seconds under emulation. Its cost is stored data, and changes no write."""
    monkeypatch.setattr(KdfParameters, "new", lambda: KdfParameters(os.urandom(16), 8, 1, 1))
    monkeypatch.setattr(
        KdfParameters, "seal", functools.cache(KdfParameters.seal)
    )  # for a frozen store's


@pytest.fixture
def within(request):
    """How many of a step's writes are cut."""
    return sys.maxsize if request.config.getoption("--every-write") else 6


@pytest.fixture
def card():
    with new_card() as card:
        yield card


@pytest.mark.parametrize("protect", LIVES)
def test_no_power_cut_loses_what_was_acknowledged(card, protect, within, capsys):
    steps, log = live(card, protect, LIVES[protect])
    survey = cut_everywhere(card, protect, steps, log, within)
    survey.report(capsys)
    assert survey.cuts >= 100
    assert len(survey.outcomes) > len(steps)


@pytest.mark.parametrize("name", ["v1/file", "v1/pin", "v3/file", "v4/file", "v4/pin"])
def test_no_power_cut_spoils_a_migration(card, name, within, capsys):
    """The first start rewrites the record, and the first right PIN and a new one each seal more."""
    expected = json.loads((STORES / name / "expected.json").read_text())
    has_always_sealed = name.startswith("v4") or name.endswith("pin")
    with card.mounted() as directory:
        shutil.copytree(STORES / name / "state", directory)
    with card.logged() as (directory, log), contextlib.closing(CoreRig(directory)) as rig:
        log.mark()
        rig.token()
        log.mark()
        between = rig.register(uv=True, extensions={"credProtect": 3})
        log.mark()
        rig.pin.change_pin(PIN, vendor.NEW_PIN)
        log.mark()

    def power_up(directory, cut):
        versions = [vital.read_copy(directory / name, None) for name in vital.NAMES]
        with contextlib.closing(CoreRig(directory)) as rig:
            assert rig.pin.get_pin_retries()[0] >= RETRIES - (cut.write is not None), cut
            changed = [cut.stage == 3] if cut.write is None or cut.stage < 3 else [False, True]
            pin, _ = unlock(rig, [vendor.NEW_PIN if each else PIN for each in changed])
            assert rig.store.pin.seals == (pin != PIN or has_always_sealed), cut
            assert_holds_the_fixture(rig, expected, pin)
            if cut.stage == 3 or cut == (2, None):
                verify(between, rig.sign_in(between, token=rig.token(pin=pin)))
        return frozenset(copy.version for copy in versions if copy)

    survey = Survey(card, log, within)
    versions = {found for _, found in survey.run(power_up)}
    survey.report(capsys)
    assert {frozenset({int(name[1])}), frozenset({vital.VERSION})} <= versions


@pytest.mark.parametrize("protect", LIVES)
def test_a_restore_that_is_cut_short_leaves_the_key_empty(card, protect, within, tmp_path, capsys):
    code = RecoveryCode.new()
    recipient = code.recipient()

    def key(directory):
        return contextlib.closing(CoreRig(directory, protect, recovery=recipient))

    with key(tmp_path) as old:
        owner = Owner(old)
        owner.set_pin(PIN)
        for name, discoverable in ("cy", True), ("di", False), ("ed", True):
            owner.register(name, discoverable)
        owner.write_blob(9000)
        backup = vendor.backup(old)
        owner.sign_in("ed")
    with card.logged() as (directory, log), key(directory) as new:
        log.mark()
        vendor.restore(new, backup, code)
        log.mark()

    def power_up(directory, cut):
        with key(directory) as rig:
            was_empty = not rig.info.options["clientPin"]
            if was_empty:
                assert rig.info.remaining_disc_creds == 10_000, cut
                assert LargeBlobs(rig.ctap).read_blob_array() == [], cut
                vendor.restore(rig, backup, code)  # which only an empty key accepts
            holdings, lowest_count = examine(rig, [vendor.NEW_PIN], owner.registrations)
        assert holdings == owner.expected._replace(pin=vendor.NEW_PIN), cut
        assert lowest_count > owner.highest_count, cut
        return was_empty

    survey = Survey(card, log, within)
    empty = [was_empty for cut, was_empty in survey.run(power_up) if cut.stage == 1]
    survey.report(capsys)
    assert empty[0] and not empty[-1]
    assert empty == sorted(empty, reverse=True)


@pytest.mark.parametrize(("old", "new"), [("file", "pin"), ("pin", "file")])
def test_a_change_of_protection_is_whole_or_not_at_all(card, old, new, within, capsys):
    with card.logged() as (directory, log), contextlib.closing(CoreRig(directory, old)) as rig:
        owner = Owner(rig)
        owner.set_pin(PIN)
        owner.register("cy", True)
        owner.register("di", False)
        log.mark()
        answers = Answers(PIN, vendor.NEW_PIN)
        Protecting(open_session(rig, answers)).protect(MODES[new], allow_weaker=True)
        log.mark()
    pins = {old: PIN, new: vendor.NEW_PIN if "new PIN" in answers.asked else PIN}

    def power_up(directory, cut):
        if cut.stage == 0:
            return old
        with contextlib.closing(CoreRig(directory, old)) as rig:
            mode = rig.store.protection.mode.name
            holdings, _ = examine(rig, [pins[mode]], owner.registrations)
        assert holdings._replace(retries=RETRIES) == owner.expected._replace(pin=pins[mode]), cut
        return mode

    survey = Survey(card, log, within)
    modes = [mode for _, mode in survey.run(power_up)]
    survey.report(capsys)
    assert [mode for mode, _ in itertools.groupby(modes)] == [old, new]


@pytest.mark.parametrize("protect", LIVES)
def test_a_pin_reset_is_whole_or_not_at_all(card, protect, within, capsys):
    code = RecoveryCode.new()

    def key(directory):
        return contextlib.closing(CoreRig(directory, protect, recovery=code.recipient()))

    with card.logged() as (directory, log), key(directory) as rig:
        owner = Owner(rig)
        owner.set_pin(PIN)
        backup = vendor.backup(rig)
        owner.register("cy", True)
        owner.register("di", False)
        owner.mistype_pin()
        owner.replug()
        old = owner.expected
        log.mark()
        owner.reset_pin(backup, code, vendor.NEW_PIN)
        log.mark()

    def power_up(directory, cut):
        if cut.stage == 0:
            return old
        with key(directory) as rig:
            return examine(rig, [PIN, vendor.NEW_PIN], owner.registrations)[0]

    survey = Survey(card, log, within)
    found = [holdings for _, holdings in survey.run(power_up)]
    survey.report(capsys)
    assert [holdings for holdings, _ in itertools.groupby(found)] == [old, owner.expected]


@pytest.mark.parametrize("protect", LIVES)
def test_a_spare_that_is_cut_short_takes_the_update_again(
    card, protect, within, tmp_path, monkeypatch, capsys
):
    """The setting comes first, then the deletion, the rename and all that is new at once."""
    code = RecoveryCode.new()
    main_key = CoreRig(tmp_path / "main", protect, recovery=code.recipient())
    with contextlib.closing(main_key) as rig:
        main = Owner(rig)
        main.set_pin(PIN)
        main.register("cy", True)
        main.register("di", True)
        first, old, old_names = vendor.backup(rig), main.expected, user_names(rig)
        main.delete("cy")
        rig.credman().update_user_info(
            descriptor(main.registrations["di"]), {"id": b"di", "name": "Diana"}
        )
        rig.config().set_min_pin_length(min_pin_length=15)
        main.register("ed", True)
        main.write_blob(9000)
        later, new = vendor.backup(rig), (main.expected, user_names(rig), 15)
    old = old._replace(credentials=frozenset({"ed"}))  # which signs by its id, even with no row
    assert old_names[b"di"] != new[1][b"di"] == "Diana"

    def update(rig):
        """Run ``qey spare``, on a computer that has only the main key's later backup."""
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        (folder / "main.backup").write_bytes(later)
        monkeypatch.setenv(places.VARIABLE, str(folder))
        Spare([], Choices(), Answers(PIN)).bring_up_to_date(open_session(rig, Answers(PIN)))

    def holds(rig):
        """What the key holds. This leaves it as it was."""
        names = user_names(rig)
        found = examine(rig, [PIN], main.registrations)[0]._replace(retries=RETRIES)
        credman = rig.credman()
        for each in credman.enumerate_creds(sha256(RP)):
            if each[credman.RESULT.USER]["id"] not in names:  # by which ``examine`` tried a write
                credman.delete_cred(each[credman.RESULT.CREDENTIAL_ID])
        return found, names, rig.info.min_pin_length

    with card.logged() as (directory, log), contextlib.closing(CoreRig(directory, protect)) as rig:
        vendor.restore(rig, first, code, pin=PIN)
        before = old, old_names, rig.info.min_pin_length
        log.mark()
        update(rig)
        log.mark()

    def power_up(directory, cut):
        if cut.stage == 0:
            return before
        with contextlib.closing(CoreRig(directory, protect)) as rig:
            found = holds(rig)
            update(rig)
            assert holds(rig) == new, cut
        return found

    survey = Survey(card, log, within * 4)
    found = [holdings for _, holdings in survey.run(power_up)]
    survey.report(capsys)
    assert [each for each, _ in itertools.groupby(found)] == [before, (old, old_names, 15), new]


def test_without_fsync_a_pin_retry_comes_back(card, monkeypatch):
    def stop_syncing(_):
        monkeypatch.setattr(os, "fsync", lambda _: None)

    monkeypatch.setattr(Owner, "stop_syncing", stop_syncing, raising=False)
    steps, log = live(card, "file", [WITH_A_PIN[0], ("stop_syncing",), ("mistype_pin",)])
    with pytest.raises(Loss, match=r"after \('mistype_pin',\).* holds .*retries=8"):
        cut_everywhere(card, "file", steps, log, within=0)


def test_without_sqlite_syncing_a_passkey_is_lost(card, monkeypatch):
    def ignore_the_pragma(action, name, *_):
        ignored = (action, name) == (sqlite3.SQLITE_PRAGMA, "synchronous")
        return sqlite3.SQLITE_IGNORE if ignored else sqlite3.SQLITE_OK

    def connect(*arguments, real=sqlite3.connect, **options):
        connection = real(*arguments, **options)
        connection.execute("PRAGMA synchronous = OFF")
        connection.set_authorizer(ignore_the_pragma)
        return connection

    def stop_syncing(owner):
        monkeypatch.setattr(sqlite3, "connect", connect)
        owner.replug()

    monkeypatch.setattr(Owner, "stop_syncing", stop_syncing, raising=False)
    life = [("stop_syncing",), ("register", "ann", False), ("register", "bob", True)]
    steps, log = live(card, "file", life)
    with pytest.raises(Loss, match=r"after \('register', 'bob', True\)"):
        cut_everywhere(card, "file", steps, log, within=0)


def user_names(rig):
    credman = rig.credman()
    users = (each[credman.RESULT.USER] for each in credman.enumerate_creds(sha256(RP)))
    return {each["id"]: each.get("name") for each in users}


def assert_holds_the_fixture(rig, expected, pin):
    for each in expected["credentials"][0], expected["credentials"][-1]:  # The last is a passkey.
        request, decrypt = rig.salts(SALT)
        signed = rig.sign_in(
            bytes.fromhex(each["id"]), token=rig.token(pin=pin), extensions={"hmac-secret": request}
        )
        signed.verify(HASH, CoseKey.parse(cbor.decode(bytes.fromhex(each["public_key"]))))
        counter = signed.auth_data.counter  # which only U2F's credentials have since version 4
        assert counter > expected["count"] if "count" in expected else counter == 0
        assert decrypt(signed.auth_data.extensions["hmac-secret"]).hex() == each["hmac_secret_uv"]
    if u2f := expected.get("u2f"):
        assert rig.sign_in(bytes.fromhex(u2f["id"])).auth_data.counter > u2f["count"]
    passkey = rig.sign_in(token=rig.token(pin=pin), extensions={"largeBlobKey": True})
    assert LargeBlobs(rig.ctap).get_blob(passkey.large_blob_key) == b"large blob"
    rig.register(rk=True, token=rig.token(pin=pin))  # It can still write.


def live(card, protect, life):
    """Take a key from its first start through ``life``, with a mark in the log at each answer."""
    with card.logged() as (directory, log), contextlib.closing(CoreRig(directory, protect)) as rig:
        owner = Owner(rig)
        steps = [Step(("first start",), owner.expected, 0, {})]
        log.mark()
        for action in life:
            getattr(owner, action[0])(*action[1:])
            log.mark()
            steps.append(Step(action, owner.expected, owner.highest_count, {**owner.registrations}))
    return steps, log


def cut_everywhere(card, protect, steps, log, within):
    assert len(log.stages) == len(steps)

    def around(cut):
        """The step that was last answered, the one under way, and words for that moment."""
        step = steps[cut.stage]
        if cut.write is None:
            return step, step, f"after {step.action}"
        return steps[max(cut.stage - 1, 0)], step, f"in write {cut.write} of {step.action}"

    survey = Survey(card, log, within)
    for cut, found in survey.run(lambda where, cut: power_up(where, protect, *around(cut))):
        judge(*found, *around(cut))
    return survey


def power_up(directory, protect, before, step, when):
    try:
        with contextlib.closing(CoreRig(directory, protect)) as rig:
            pins = dict.fromkeys([before.holdings.pin, step.holdings.pin])
            return examine(rig, pins, step.registrations)
    except Exception as error:
        raise Loss(f"Cut {when}, the key fails with {error!r}.") from error


def judge(holdings, lowest_count, before, step, when):
    old, new = before.holdings, step.holdings
    allowed = {old, new}
    if before is not step and old.pin and step.action[0] not in ("mistype_pin", "replug", "reset"):
        # The right PIN is paid for, and then all retries are restored.
        # A credential that is not discoverable needs no write, so it may work by then.
        paying = old._replace(credentials=new.credentials)
        allowed |= {paying._replace(retries=count) for count in (old.retries - 1, RETRIES)}
    if unanswered := new.passkeys - old.passkeys:  # whose id signs before its row is written
        without = [each for each in allowed if each != new]
        allowed |= {each._replace(credentials=each.credentials | unanswered) for each in without}
    if holdings not in allowed:
        raise Loss(f"Cut {when}, the key holds {holdings}, which is not in {allowed}.")
    if lowest_count <= before.highest_count:
        raise Loss(f"Cut {when}, the key counts {lowest_count} after {before.highest_count}.")
