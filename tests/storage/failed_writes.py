"""Fail each write of one operation in turn, go on using the key, and replug it.

It runs under ``failing_write.c``, as ``python -m tests.storage.failed_writes SCRATCH OPERATION``.
"""

import contextlib
import ctypes
import itertools
import os
import shutil
import sys
from pathlib import Path

from fido2.ctap import CtapError
from fido2.ctap2 import LargeBlobs

from qey.crypto.symmetric import KdfParameters
from qey.shared.kinds import Purpose
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from qey.shared.vendor.messages import Consent, PlanUpdate
from tests.fixtures.write_stores import STORES
from tests.support import vendor
from tests.support.rig import ERR, PERMISSION, PIN, CoreRig, descriptor, verify

CODE = RecoveryCode(b"c" * 20)
NEW_PIN = vendor.NEW_PIN
WEAKER = Consent(allow_weaker=True)
SECRETS = [b"o" * 20, b"t" * 20]  # for one slot: the key's own, and its twin's


class Owner:
    """Remembers what the key has acknowledged. An operation that fails changes none of it."""

    def __init__(self, directory, pin=None, made=(), protect=None):
        self.key = CoreRig(directory, protect, recovery=CODE.recipient())
        self.pin, self.made, self.blob = pin, list(made), None
        self.card_is_dead = False
        self.check_more = lambda: None

    def token(self, permission=None):
        return self.pin and self.key.token(permission, pin=self.pin)

    def register(self):
        self.made.append(self.key.register(token=self.token()))
        self.made.append(self.key.register(rk=True, token=self.token()))

    def set_pin(self):
        self.key.pin.set_pin(PIN)
        self.pin = PIN

    def change_pin(self):
        self.key.pin.change_pin(self.pin, NEW_PIN)
        self.pin = NEW_PIN

    def reset_pin(self, backup):
        vendor.call(self.key, table.RESET_PIN, backup, CODE, NEW_PIN)
        self.pin = NEW_PIN

    def unlock(self):
        self.token()

    def write_blob(self):
        token, blob = self.token(PERMISSION.LARGE_BLOB_WRITE), [{1: os.urandom(5000)}]
        LargeBlobs(self.key.ctap, token and self.key.protocol, token).write_blob_array(blob)
        self.blob = blob

    def delete(self):
        manager = self.key.credman(self.token(PERMISSION.CREDENTIAL_MGMT))
        made = self.made.pop()
        try:
            manager.delete_cred(descriptor(made))
        except CtapError:
            if not self.card_is_dead:  # which cannot say whether its last write will last
                self.made.append(made)
            raise

    def reset(self):
        try:
            self.key.ctap.reset()
        finally:  # the owner meant to lose it all, and sees whether the key is empty
            if self.key.store.empty:
                self.pin, self.made = None, []

    def restore(self, backup, made):
        vendor.restore(self.key, backup, CODE)
        self.pin, self.made = NEW_PIN, list(made)

    def update(self, backup, added, deleted):
        """An update is whole or absent, and after a failure the key takes the same backup again."""
        done = False

        def carry_out():
            nonlocal done
            token, plan = self.token(PERMISSION.CREDENTIAL_MGMT), PlanUpdate([backup], WEAKER)
            vendor.call(self.key, table.PLAN_WITH_CODE, plan, CODE, token=token)
            vendor.call(self.key, table.CARRY_OUT_UPDATE, [], vendor.NOW, token=token)
            done = True

        def check():
            if not done:
                assert self.holds(added) != self.holds(deleted)
                carry_out()
            assert self.holds(added) and not self.holds(deleted)
            verify(added, self.key.sign_in(added, token=self.token()))

        self.check_more = check
        carry_out()

    def holds(self, made):
        return bool(self.key.store.credentials.vault().passkey_by_id(descriptor(made)["id"]))

    def swap(self, chosen):
        """One secret is in the slot and the other aside, whatever has failed."""
        possible = [SECRETS, SECRETS[::-1]]

        def check():
            slots = self.key.store.records(Purpose.CHALLENGE)
            [(in_use, _)], [(_, aside)] = slots, slots.aside()
            assert any(one in in_use.data and other in aside.data for one, other in possible)

        self.check_more = check
        token = self.token(PERMISSION.CREDENTIAL_MGMT)
        vendor.call(self.key, table.CHOOSE_KEY, chosen, token=token)
        possible.remove(SECRETS)

    def go_on(self):
        if not self.pin:
            self.set_pin()
        self.register()
        self.write_blob()

    def check(self):
        self.key.replug()
        assert self.key.info.options["clientPin"] == bool(self.pin)
        for each in self.made:
            verify(each, self.key.sign_in(each, token=self.token()))
        assert self.token() or not self.pin
        assert self.blob is None or LargeBlobs(self.key.ctap).read_blob_array() == self.blob
        self.check_more()


def in_use(owner):
    owner.register()
    owner.go_on()


def damaged(owner):
    in_use(owner)
    with (owner.key.directory / "passkeys.db").open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))


def twin_of(owner, scratch, protect=None):
    in_use(owner)
    twin = Owner(scratch / "twin", PIN, owner.made, protect)
    vendor.restore(twin.key, vendor.backup(owner.key), CODE, pin=PIN)
    twin.unlock()
    return twin


def prepare(scratch, operation):
    """Return the owner of a key that is ready for the operation, and the operation."""
    if operation == "migration":
        shutil.copytree(STORES / "v3/file/state", scratch / "ready")
        return Owner(scratch / "ready", PIN), Owner.unlock
    owner = Owner(scratch / "ready")
    if operation == "restore":
        in_use(old := Owner(scratch / "old"))
        backup = vendor.backup(old.key)
        return owner, lambda new: new.restore(backup, old.made)
    if operation == "PIN reset":
        in_use(owner)
        backup = vendor.backup(owner.key)
        return owner, lambda same: same.reset_pin(backup)
    if operation == "update":
        twin = twin_of(owner, scratch, "pin")  # so that it brings new secrets too
        twin.delete()
        twin.register()
        backup, deleted = vendor.backup(twin.key), owner.made.pop()
        return owner, lambda same: same.update(backup, twin.made[-1], deleted)
    if operation == "swap of slots":
        twin = twin_of(owner, scratch)
        for each, secret in zip((owner, twin), SECRETS, strict=True):
            vendor.call(each.key, table.ADD_CHALLENGE, 1, secret, False)
        vendor.update(owner.key, vendor.backup(twin.key))
        [aside] = vendor.call(owner.key, table.LIST_ASIDE).keys
        return owner, lambda same: same.swap(aside.id)
    before, action = {
        "first registration": (None, Owner.register),
        "first PIN": (Owner.register, Owner.set_pin),
        "change of PIN": (in_use, Owner.change_pin),
        "registration": (in_use, Owner.register),
        "deletion": (in_use, Owner.delete),
        "large blob": (in_use, Owner.write_blob),
        "reset": (in_use, Owner.reset),
        "reset of a damaged key": (damaged, Owner.reset),
    }[operation]
    if before:
        before(owner)
    return owner, action


def run(scratch, operation):
    library, card = ctypes.CDLL(None), scratch / "card"
    ready, action = prepare(scratch, operation)
    ready.key.close()
    for nth in itertools.count():
        for for_good, replug_first in itertools.product([False, True], repeat=2):
            shutil.rmtree(card, ignore_errors=True)
            shutil.copytree(ready.key.directory, card)
            print(f"Write {nth}, for good: {for_good}, replug: {replug_first}", file=sys.stderr)
            owner = Owner(card, ready.pin, ready.made)
            owner.card_is_dead = for_good
            with contextlib.closing(owner.key):
                library.fail_at(bytes(card), ctypes.c_long(nth), ctypes.c_long(for_good))
                try:
                    action(owner)
                except CtapError as error:
                    assert error.code == ERR.OTHER
                if not library.stop_failing():
                    return nth
                if "damaged" in operation and owner.pin:  # it is still in use, and takes no passkey
                    owner.reset()
                if replug_first:
                    owner.check()
                owner.go_on()
                owner.check()


if __name__ == "__main__":
    KdfParameters.new = lambda: KdfParameters(os.urandom(16), 8, 1, 1)
    print(run(Path(sys.argv[1]).resolve(), sys.argv[2]))
