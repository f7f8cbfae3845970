"""Twins and a folder that release 2.0.0 has written, by ``tests/fixtures/write_twins.py``."""

import datetime
import hmac
import json
import os
import re
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from fido2 import cbor
from fido2.cose import CoseKey
from fido2.ctap2.blob import LargeBlobs

from qey.errors import QeyError
from qey.host.backup.restoring import Choices
from qey.host.client.emulator import Emulator
from qey.host.client.otp import Otp
from qey.shared import modes
from qey.shared.kinds import Purpose
from qey.shared.openpgp import Touch
from qey.shared.otp import PASSWORD
from qey.shared.recovery_code import RecoveryCode
from qey.storage.backups import reading
from qey.storage.history.layout import touch_of
from tests.host.support import qey
from tests.support.card import InReader
from tests.support.household import Household, make, passkeys
from tests.support.rig import ERR, HASH, PIN, fails

TWINS = Path(__file__).parents[2] / "fixtures/twins-2.0"
EXPECTED = json.loads((TWINS / "expected.json").read_text())
LATER = sorted((TWINS / "later").iterdir())
WEAKER = Choices(allow_weaker=True)  # the main key has moved to "pin", and the spare has not
SITES = ("rewritten on main", "rewritten on spare", "removed")


class Held(NamedTuple):
    """What twins agree on."""

    passkeys: set
    accounts: set
    password: str
    always_uv: bool
    in_slots: dict  # the touch of each OpenPGP key, and None for each challenge secret

    def plus(self, *names, without=()):
        return self._replace(passkeys=self.passkeys.union(names).difference(without))


BOTH = Held(
    {"plain", "equal, by main", "unequal, twice", "gone later", "only on main", "only on spare"}
    | {"work", "files"},
    {"shared", "imported", "imported too"},
    password="second",
    always_uv=False,
    in_slots={
        "erased": Touch(False),  # on the main key alone, so the spare has kept it
        "new": Touch(),
        "shared"[::-1]: Touch(for_good=True),  # the card reverses a Curve25519 secret
        "untouched": Touch(False),
        "main's": None,
        "spare's": None,
    },
)
ON_THE_KEYS = BOTH.plus("in no backup")


def text(secret):
    return secret.decode().strip("\0 ")


def held(home, key):
    names = passkeys(key)
    assert len(set(names)) == len(names)
    accounts = [each.account.id for each in home.do(key, lambda session: Otp(session).accounts())]
    assert len(set(accounts)) == len(accounts)
    in_slots = {}
    for placed in reading.read(key.store.backups.export().contents).layout.values():
        if placed.thing.purpose is Purpose.OPENPGP:
            in_slots[text(placed.thing.data)] = touch_of(placed.thing)
        elif placed.thing.purpose is Purpose.CHALLENGE:
            in_slots[text(placed.thing.data)] = None
    password = text(key.store.records(Purpose.SETTING).get(PASSWORD).data[1:])
    return Held({*names}, {*accounts}, password, key.store.policy.always_uv_once_unlocked, in_slots)


def in_use(key):
    """The signing key, and the challenge secret."""
    key.token()
    answer = InReader(key).respond(b"which")
    secrets = (each.ljust(20) for each in (b"main's", b"spare's"))
    [secret] = (each for each in secrets if hmac.digest(each, b"which", "sha1") == answer)
    return text(key.store.records(Purpose.OPENPGP).get(b"\1").data), text(secret)


def blobs(key):
    found = (LargeBlobs(key.ctap).get_blob(site.encode().ljust(32)) for site in SITES)
    return [each and each.decode() for each in found]


def sign_in(key, name):
    credential, public_key = map(bytes.fromhex, EXPECTED["credentials"][name])
    key.sign_in(credential, uv=True).verify(HASH, CoseKey.parse(cbor.decode(public_key)))


def put(home, *files):
    """Copy backups to the folder, each with the time of the clock that has named it."""
    for file in files:
        copy = shutil.copy(file, home.folder)
        if file.suffix == ".backup":
            made = datetime.datetime.strptime(f"{file.name[4:21]}Z", "%Y-%m-%d-%H%M%S%z")
            os.utime(copy, (made.timestamp(), made.timestamp()))


def upgraded(home, name):
    key = home.empty_key()
    key.close()
    shutil.rmtree(key.directory)
    shutil.copytree(TWINS / name, key.directory)
    key.replug()
    return key


@pytest.fixture
def home(tmp_path, monkeypatch, cheap_pins):
    """A month after the fixture's last backup, and so before the date of the one that is ahead."""
    with Household(tmp_path, monkeypatch) as household:
        today = datetime.datetime(2026, 4, 12, tzinfo=datetime.UTC).timestamp()
        household.at("desktop", days_ahead=(today - time.time()) / 86400).folder.mkdir()
        household.code = RecoveryCode.parse(EXPECTED["code"])
        put(household, *(TWINS / "backups").iterdir())
        yield household


@pytest.fixture
def main(home):
    return upgraded(home, "main")


@pytest.fixture
def spare(home):
    return upgraded(home, "spare")


# Restores


def test_a_restore_from_the_folder_loses_nothing_and_brings_nothing_back(home):
    key = home.restore()
    assert held(home, key) == BOTH
    assert in_use(key) == ("new", "main's")
    assert blobs(key) == ["new", "old", None]  # as on the main key
    assert (key.store.name, key.store.protection.mode) == ("main", modes.PIN)
    assert home.standing(key).backed_up
    for name in ("plain", "equal", "only on main", "only on spare", "second factor"):
        sign_in(key, name)
    for name in ("gone on main", "gone on spare", "the stranger's"):
        with fails(ERR.NO_CREDENTIALS):
            sign_in(key, name)


def test_a_restore_is_of_the_main_key_though_the_spares_backup_is_the_last(home):
    for file in [*home.folder.glob("qey-2036-*"), *home.folder.glob("qey-2026-03-0[56]-*")]:
        file.unlink()
    key = home.restore()
    assert key.store.name == "main" and in_use(key)[0] == "new"


def test_named_files_are_joined_in_any_order(home):
    [tag] = {each.stem[-6:] for each in LATER}
    files = [*sorted(home.folder.glob(f"*-{tag}.backup")), *LATER]
    for order in (files, files[::-1]):
        key = home.restore(*order)
        assert blobs(key) == ["last", "old", None] and in_use(key)[0] == "new"
        assert "Plain" in passkeys(key) and not held(home, key).always_uv


def test_a_key_with_a_screen_restores_the_same(home):
    for file in home.folder.glob("qey-2026-03-08-*"):  # the stranger's, which has another code
        file.unlink()
    key = home.restore(key=home.empty_key(screen=True), on_screen={"* Keep": "down"})
    key.fit_screen(False)
    assert held(home, key) == BOTH and blobs(key) == ["new", "old", None]
    assert key.store.name == "main" and in_use(key) == ("new", "main's")


def test_an_unrelated_key_with_the_same_code_is_never_joined(home, spare):
    put(home, *(TWINS / "office").iterdir())
    with pytest.raises(QeyError, match="several keys"):
        home.restore()
    assert passkeys(home.restore(chooses="2026-03-09")) == ["the office's"]
    home.update(spare, choices=WEAKER)
    assert held(home, spare) == ON_THE_KEYS


# Updates


@pytest.mark.parametrize("first", ["main", "spare"])
def test_twins_that_are_upgraded_on_different_days_settle(home, first):
    order = [first, *{"main", "spare"} - {first}]
    keys = {}
    for name in order:
        keys[name] = upgraded(home, name)
        home.update(keys[name], choices=WEAKER)
        assert held(home, keys[name]).plus("in no backup") == ON_THE_KEYS
    home.update(keys[first], choices=WEAKER)

    main, spare = keys["main"], keys["spare"]
    assert held(home, main) == held(home, spare) == held(home, home.restore()) == ON_THE_KEYS
    assert (in_use(main), in_use(spare)) == (("new", "main's"), ("erased", "spare's"))
    assert blobs(main)[0] == blobs(spare)[1] == "new"  # 2.0 did not note which entry is the later
    for key in (main, spare, main):
        done = home.update(key)
        assert done.source is None or not (done.changes.named or done.changes.added.total)
    for key in (main, spare):
        standing = home.standing(key)
        assert standing.backed_up and standing.behind() == standing.ahead() == []


def test_twins_that_are_upgraded_together_settle(home, main, spare):
    home.back_up(spare)
    home.carry(main, spare, choices=WEAKER)
    home.update(main)
    assert held(home, main) == held(home, spare) == ON_THE_KEYS
    assert blobs(main)[0] == blobs(spare)[1] == "new"  # 2.0 did not note which entry is the later


@pytest.mark.parametrize("main_is_upgraded", [False, True])
def test_a_spare_from_the_drawer_becomes_as_the_main_key_is(home, main, main_is_upgraded):
    for file in home.folder.glob("qey-2026-03-07-*"):  # the spare's, which it has yet to make
        file.unlink()
    if main_is_upgraded:
        home.back_up(main)
    home.update(spare := upgraded(home, "unused-spare"), choices=WEAKER)
    expected = held(home, main)
    expected.in_slots["erased"] = Touch(False)
    assert held(home, spare) == expected and blobs(spare)[:2] == blobs(main)[:2] == ["new", "old"]
    assert main_is_upgraded or blobs(spare)[2] is None  # only the older files show its removal


def test_an_update_asks_before_it_takes_what_the_old_twin_has_deleted(home, spare):
    home.update(spare, choices=WEAKER, keeps=["gone on main"])
    losses = " ".join(home.owner.losses)
    for each in ("gone on main", "closed", "always asking for the PIN", "password"):
        assert each in losses
    assert held(home, spare) == ON_THE_KEYS.plus("gone on main")


def test_an_upgraded_spare_follows_the_old_main_key_again_and_again(home, spare):
    home.update(spare, choices=WEAKER)
    assert blobs(spare) == ["new", "new", None]
    make(spare, "its own")
    first = ON_THE_KEYS.plus("its own", "later")._replace(always_uv=True)
    second = first.plus(without=["gone later"])
    third = second.plus("Plain", without=["plain"])._replace(always_uv=False)
    steps = zip(LATER, (first, second, third), ("newer", "last", "last"), strict=True)
    for file, expected, blob in steps:
        put(home, file)
        assert home.update(spare).source is not None
        assert not any("code" in each for each in home.owner.asked)
        assert held(home, spare) == expected and blobs(spare) == [blob, "new", None]
        assert home.update(spare).source is None
    assert held(home, home.restore()) == third


def test_always_uv_that_the_old_key_turns_on_again_outweighs_the_spares_edit(home, spare):
    home.update(spare, choices=WEAKER)
    for _ in range(2):
        spare.config().toggle_always_uv()
    put(home, LATER[0])
    home.update(spare)
    assert held(home, spare).always_uv


def test_the_key_that_made_all_the_older_backups_is_told_so(home, main):
    for file in home.folder.glob("qey-2026-03-07-*"):  # the spare's
        file.unlink()
    with pytest.raises(QeyError, match="This is the key that made the backups here"):
        home.update(main)


# An older file beside a newer one


def test_a_restore_asks_about_an_older_file_once_there_is_a_newer(home, main):
    home.back_up(main)
    laptop = home.folder.with_name("laptop")
    shutil.copytree(home.folder, laptop)
    assert "only on spare" not in passkeys(home.restore())
    assert "of an earlier release, also holds" in home.told and "left out" in home.told
    assert "only on spare" in passkeys(home.at("laptop").restore(takes_offers=True))


def test_a_restore_asks_about_an_older_file_that_only_deletes(home, spare):
    put(home, LATER[0])
    home.update(spare, choices=WEAKER)
    put(home, LATER[1])
    assert "gone later" not in passkeys(home.restore(takes_offers=True))
    assert any("also holds 1 deletion" in each for each in home.owner.asked)


def test_an_update_takes_an_older_file_only_by_name_once_the_twin_has_a_newer(home, main, spare):
    home.carry(main, spare, choices=WEAKER)
    put(home, LATER[0])
    assert home.update(spare).source is None and "later" not in passkeys(spare)
    home.update(spare, LATER[0])
    assert "later" in passkeys(spare)


# What the owner is told


@pytest.mark.parametrize("name", ["main", "spare"])
def test_info_is_true_right_after_the_upgrade(home, tmp_path, name):
    def info():
        return dict(re.findall(r"(?m)^(.+?)  +(.+)$", qey(key, "info").output()))

    shutil.copytree(TWINS / name, tmp_path / name)
    [spares] = home.folder.glob("qey-2026-03-07-*")
    unknown = "made by an earlier release, and not known to be on this computer"
    true = {
        "Name": ("main", spares.stem[-6:-2]),
        "Protection": ("pin", "file"),
        "Sealed": ("yes", "yes"),
        "One-time codes": ("3 accounts", "4 accounts"),
        "OpenPGP keys": ("3", "2"),
        "Last backup": (unknown, f"{unknown}; lacks 1 passkey"),
    }
    with Emulator(tmp_path / name) as key:
        assert info().items() >= {(row, it[name == "spare"]) for row, it in true.items()}
        assert qey(key, "info", "--json").json()["backed_up"] is False
        qey(key, "backup", typed=[PIN]).output()
        assert info()["Last backup"] == "up to date"
