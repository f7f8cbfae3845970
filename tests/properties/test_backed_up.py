"""When a key says that it is backed up, a restore of the newest backup would undo nothing."""

import contextlib
import random

import pytest

from qey.shared.kinds import KEYS
from qey.shared.recovery_code import RecoveryCode
from qey.storage.backups import archive
from qey.storage.history import policy
from tests.ctap.test_ssh_and_age import make
from tests.support import vendor
from tests.support.rig import BS, PIN, CoreRig, descriptor


class Life:
    """A key, and what its owner has done with it. Each step is a method."""

    def __init__(self, key, chance):
        self.key, self.chance = key, chance
        self.code = RecoveryCode.new()
        self.held = {}  # by id: the user
        self.second_factors = []
        self.backups = []  # each with its code and what the key then held
        self.newest = None  # the last that was made or restored
        self.replace_code()

    def set_pin(self):
        if not self.key.store.pin.is_set:
            self.key.pin.set_pin(PIN)

    def make_second_factor(self):
        if self.key.store.protection.mode.seals_all:
            self.set_pin()
        self.second_factors.append(self.key.register(uv=self.key.store.pin.is_set))

    def make_credential(self):
        self.set_pin()
        kind, handle = self.chance.choice([None, *KEYS]), self.chance.randbytes(8)
        user = {"id": handle, "name": handle.hex()}
        made = make(self.key, kind, user["name"], handle) if kind else self.key.passkey(user=user)
        self.held[descriptor(made)["id"]] = user

    def delete_credential(self):
        if self.held:
            del self.held[chosen := self.chance.choice(list(self.held))]
            self.key.credman().delete_cred(descriptor(chosen))

    def rename_credential(self):
        if self.held:
            chosen = self.chance.choice(list(self.held))
            self.held[chosen] = self.held[chosen] | {"name": str(self.chance.random())}
            self.key.credman().update_user_info(descriptor(chosen), self.held[chosen])

    def change_a_setting(self):
        self.set_pin()
        self.key.config().toggle_always_uv()

    def back_up(self):
        if self.key.store.empty:
            self.make_second_factor()
        self.newest = vendor.backup(self.key)
        self.backups.append((self.newest, self.code, dict(self.held), list(self.second_factors)))

    def abandon_a_backup(self):
        self.set_pin()
        vendor.begin_backup(self.key)

    def replace_code(self):
        self.use(RecoveryCode.new())

    def use(self, code):
        self.code, self.key.recovery = code, code.recipient()
        self.replug()

    def reset(self):
        self.key.ctap.reset()
        self.held, self.second_factors, self.newest = {}, [], None
        self.replace_code()

    def restore(self):
        if self.backups:
            self.reset()
            self.newest, code, held, second_factors = self.chance.choice(self.backups)
            self.use(code)
            vendor.restore(self.key, self.newest, code, pin=PIN)
            self.held, self.second_factors = dict(held), list(second_factors)

    def replug(self):
        self.key.replug()

    def saved(self):
        """What the newest backup holds, if the present code opens it."""
        if not any(each[:2] == (self.newest, self.code) for each in self.backups):
            return None
        return archive.open_backup(self.newest, self.code, "")

    def is_whole(self, saved):
        record = self.key.store._files.vital.record
        return (
            {each.thing.id: each.thing.name for each in saved.layout().values()}
            == {id: user["name"] for id, user in self.held.items()}
            and [each.name for each in saved.history.ring] == [each.name for each in record.ring]
            and policy.value_of(saved.history.items, policy.ALWAYS_UV) == record.always_uv
        )


STEPS = [Life.make_credential, Life.back_up, Life.back_up] * 2 + [
    *(Life.delete_credential, Life.rename_credential, Life.change_a_setting, Life.set_pin),
    *(Life.make_second_factor, Life.abandon_a_backup, Life.replace_code),
    *(Life.reset, Life.restore, Life.replug),
]


@pytest.mark.parametrize(
    ("seed", "protect"), [(0, "pin"), *((seed, "file") for seed in range(1, 7))]
)
def test_a_claim_is_true(tmp_path, cheap_pins, seed, protect):
    chance, claims = random.Random(seed), []
    with contextlib.closing(CoreRig(tmp_path, protect)) as key:
        life = Life(key, chance)
        for step in chance.choices(STEPS, k=60):
            step(life)
            claims.append(vendor.is_backed_up(key) and not key.store.empty)
            saved = life.saved()
            assert claims[-1] or step is not Life.back_up
            assert not claims[-1] or life.is_whole(saved)
            if life.second_factors and claims[-1]:
                assert (
                    key.sign_in(life.second_factors[-1], uv=key.store.pin.is_set).auth_data.flags
                    & BS
                )
    assert True in claims and False in claims
