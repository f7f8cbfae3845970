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
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from tests.fixtures.write_stores import STORES
from tests.support import vendor
from tests.support.rig import ERR, PERMISSION, PIN, CoreRig, descriptor, verify

CODE = RecoveryCode(b"c" * 20)
NEW_PIN = vendor.NEW_PIN


class Owner:
    """Remembers what the key has acknowledged. An operation that fails changes none of it."""

    def __init__(self, directory, pin=None, made=()):
        self.key = CoreRig(directory, recovery=CODE.recipient())
        self.pin, self.made, self.blob = pin, list(made), None
        self.card_is_dead = False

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


def in_use(owner):
    owner.register()
    owner.go_on()


def damaged(owner):
    in_use(owner)
    with (owner.key.directory / "passkeys.db").open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))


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
