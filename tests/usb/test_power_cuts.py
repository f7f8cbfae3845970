"""The power goes at hundreds of points in a key's life. See docs/power-cuts.md."""

import contextlib
import os
import sqlite3
from typing import NamedTuple

import pytest

from qey.crypto.symmetric import Stretch
from tests.support.rig import CoreRig
from tests.usb.card import SECTOR, new_card
from tests.usb.owner import RETRIES, Holdings, Owner, examine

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
CUTS_WITHIN_A_STEP = 6  # A number above any step's count of writes cuts in every one.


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
    monkeypatch.setattr(Stretch, "new", lambda: Stretch(os.urandom(16), 8, 1, 1))


@pytest.fixture
def card():
    with new_card() as card:
        yield card


@pytest.mark.parametrize("protect", LIVES)
def test_no_power_cut_loses_what_was_acknowledged(card, protect, capsys):
    steps, log = live(card, protect, LIVES[protect])
    cuts, outcomes = cut_everywhere(card, protect, steps, log)
    with capsys.disabled():
        writes = sum(map(len, log.stages))
        print(f" [{cuts} cuts in {writes} writes left {outcomes} different sets of files] ", end="")
    assert cuts >= 100
    assert outcomes > len(steps)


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


def cut_everywhere(card, protect, steps, log, within=CUTS_WITHIN_A_STEP):
    """Return the number of cuts, and of the different sets of files that they left."""
    cuts, outcomes = 0, set()
    image = log.start
    for before, step, writes in zip([steps[0], *steps], steps, log.stages, strict=False):
        examined = {}

        def cut(when, earlier, step=step, examined=examined):
            card.load(image)
            with card.mounted() as directory:
                files = frozenset((path.name, path.read_bytes()) for path in directory.glob("*"))
                if files not in examined:  # Many cuts leave the same files, byte for byte.
                    examined[files] = power_up(directory, protect, earlier, step, when)
            judge(*examined[files], earlier, step, when)
            outcomes.add(hash(files))

        chosen = {len(writes) * part // within for part in range(within)}
        for number, (offset, data) in enumerate(writes):
            if number in chosen:
                torn = data[: len(data) // SECTOR // 2 * SECTOR]
                image[offset : offset + len(torn)] = torn
                cut(f"in write {number} of {step.action}", before)
                cuts += 1
            image[offset : offset + len(data)] = data
        cut(f"after {step.action}", step)
        cuts += 1
    assert len(log.stages) == len(steps)
    return cuts, len(outcomes)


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
    if holdings not in allowed:
        raise Loss(f"Cut {when}, the key holds {holdings}, which is not in {allowed}.")
    if lowest_count <= before.highest_count:
        raise Loss(f"Cut {when}, the key counts {lowest_count} after {before.highest_count}.")
