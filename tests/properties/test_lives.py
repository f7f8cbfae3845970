"""Random lives of three keys and two computers. The package ``lives`` describes them.

To hunt for faults in other lives, name their seeds: QEY_LIVES=100-200 pytest -k hunt ...
"""

import itertools
import os
import random
from collections import Counter

import pytest

from qey.shared.modes import MODES
from qey.shared.vendor import table
from qey.smartcard import oath
from qey.smartcard.openpgp import application as openpgp
from qey.storage.errors import WrongProtection
from qey.storage.secrets import protection
from qey.storage.secrets.recovery_codes import RecoveryCodes
from tests.properties.lives import claims, keeping, using
from tests.properties.lives.world import World

STEPS = using.STEPS | keeping.STEPS | {claims.dry_run: 4}
LENGTH, LEAST_LIVES, MOST_LIVES = 110, 6, 20

# Whatever is not named here must be sent, and carried out, in some life.
CHANGE_NOTHING = {
    *("getIdentity", "getStatus", "getModes", "getSealingKey", "needsReplug", "countUnsealed"),
    *("listAccounts", "findAccounts", "listOpenPgp", "listPasskeys", "listKeys"),
    *("LIST", "CALCULATE_ALL", "SELECT_DATA", "GET_VERSION", "INTERNAL_AUTHENTICATE"),
    *("CHANGE_REFERENCE_DATA", "RESET_RETRY_COUNTER", "ACTIVATE_FILE"),  # refused or ignored
}
REQUESTS = {
    **{row.name: row.name for row in table.SUBCOMMANDS.values()},
    **{each.name: ("Oath", each) for each in oath.Instruction},
    **{each.name: ("OpenPgpCard", each) for each in openpgp.Instruction},
}
# These show that the steps and the checks have not come to nothing.
EVENTS = {
    *(f"{old} to {new}" for old, new in itertools.permutations(MODES, 2)),
    *(f"a PIN reset with {mode}" for mode in MODES),
    *("a blocked PIN replaced", "an unplug", "a clone", "a device key", "a former card"),
    *("a restore", "a named restore", "a spare", "an update", "a loss", "a loss that is kept"),
    *("a damaged row", "a file that is lost", "a file that is altered", "an absent place"),
    *("a rival", "a copy", "an erased application", "twins that agree", "a refresh"),
    *("up to date", "a backup that is elsewhere", "a thing that no backup has"),
    *("a reset that loses nothing", "a dry run that holds all", "sealed", "sealed only in part"),
    *("a twin that is behind", "a twin that is ahead"),
    *("a deleted passkey", "a passkey that outlives its backup"),
}


def _dealt(steps, chance):
    """Deal the steps as from a pack of cards, so that a life has nearly all of them."""
    while True:
        yield from chance.sample([*steps], counts=steps.values(), k=sum(steps.values()))


def _take_step(world, key, step):
    print(step.__name__, key.rig.directory.name, "at the", world.folder.name)
    key.unlock()
    step(world, key)
    world.notice_backups(key)
    if key.model.family:
        if world.chance.random() < 0.3:
            key.replug()
        claims.of_the_key(world, key)
        world.require(key, key.model)
        claims.of_what_works(world, key)


@pytest.fixture
def live(tmp_path, cheap_pins, monkeypatch):
    def live(seed, steps=STEPS):
        print("The life with seed", seed)
        with monkeypatch.context() as patch, World(tmp_path / str(seed), seed, patch) as world:
            in_use = _dealt(steps, random.Random(seed))
            empty = _dealt(keeping.FOR_AN_EMPTY_KEY, random.Random(seed))
            for key in world.keys:
                key.has_screen = world.chance.random() < 0.4
            for number in range(LENGTH):
                world.chance = chance = random.Random(f"{seed} {number}")
                if chance.random() < 0.25:
                    world.go_to(chance.choice([*world.computers]))
                key = chance.choice(world.keys)
                if not any(each.model.family for each in world.keys) and not world.backups:
                    _take_step(world, key, keeping.set_up)
                else:
                    _take_step(world, key, next(in_use if key.model.family else empty))
        return +world.done

    return live


def test_keys_hold_what_their_owner_was_told(live):
    wanted = EVENTS | {sent for name, sent in REQUESTS.items() if name not in CHANGE_NOTHING}
    done = Counter()
    for seed in range(MOST_LIVES):
        done += live(seed)
        if seed + 1 >= LEAST_LIVES and wanted <= done.keys():
            break
    assert wanted - done.keys() == set(), "no step has led to these"


if _SEEDS := os.environ.get("QEY_LIVES"):

    @pytest.mark.parametrize("seed", range(*map(int, _SEEDS.split("-"))))
    def test_hunt(live, seed):
        live(seed)


def test_it_finds_a_code_that_outlasts_a_reset(live, monkeypatch):
    monkeypatch.setattr(RecoveryCodes, "without_any", RecoveryCodes.carried_into)
    with pytest.raises(AssertionError, match="another code holds"):
        live(0, {keeping.reset: 1})


def test_it_finds_a_setting_that_stops_a_key_in_use(live, monkeypatch):
    def must_change(vital, protect, device_key, real=protection.must_change):
        if protect not in (None, vital.record.protect) and not vital.record.empty:
            raise WrongProtection("Reset the key.")
        return real(vital, protect, device_key)

    monkeypatch.setattr(protection, "must_change", must_change)
    with pytest.raises(WrongProtection):
        live(0, {keeping.edit_the_setting: 1})
