"""A passkey that the key does not store signs as it did, unless it may have been deleted."""

import contextlib
import itertools
import sqlite3

import pytest
from fido2.ctap1 import ApduError, Ctap1

from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from qey.storage.backups import archive, snapshot
from tests.support import vendor
from tests.support.rig import ERR, HASH, PIN, RP, CoreRig, descriptor, fails, sha256, verify

CODE = RecoveryCode(b"c" * 20)
SALT = b"s" * 32


@pytest.fixture
def start(tmp_path, cheap_pins):
    names = itertools.count()
    with contextlib.ExitStack() as running:

        def start(protect=None):
            rig = CoreRig(tmp_path / str(next(names)), protect, recovery=CODE.recipient())
            return running.enter_context(contextlib.closing(rig))

        yield start


@pytest.fixture
def main(start):
    key = start()
    key.pin.set_pin(PIN)
    return key


def restored(key, file):
    vendor.restore(key, file, CODE, pin=PIN)
    key.token()
    return key


def signs(key, made):
    """Whether it does, which a locked key's answer to a probe must foretell."""
    request = {1: RP, 2: HASH, 3: [descriptor(made)], 5: {"up": False}}
    key.replug()
    if key.status(0x02, request) == ERR.NO_CREDENTIALS:
        with fails(ERR.NO_CREDENTIALS):
            key.sign_in(made, uv=True)
        return False
    verify(made, key.sign_in(made, uv=True))
    return True


@pytest.mark.parametrize("level", [1, 2, 3])
def test_it_keeps_its_cred_protect(start, main, level):
    spare = restored(start(), vendor.backup(main))
    made = main.passkey(extensions={"credProtect": level})
    verify(made, spare.sign_in(made, uv=True))
    if level < 3:
        verify(made, spare.sign_in(made))
        return
    for is_locked in (False, True):
        spare.replug() if is_locked else None
        for up in (False, True):
            assert outcome(spare, made, up) == outcome(main, made, up) != 0
        main.replug()
        with pytest.raises(ApduError):
            Ctap1(spare.device).authenticate(HASH, sha256(RP), descriptor(made)["id"])


def outcome(key, made, up):
    return key.status(0x02, {1: RP, 2: HASH, 3: [descriptor(made)], 5: {"up": up}})


@pytest.mark.parametrize("site", [RP, "ssh:"], ids=["sealed", "open"])
def test_it_keeps_its_hmac_secret_values_and_its_large_blob_key(start, main, site):
    spare = restored(start(), vendor.backup(main))
    made = main.passkey(rp=site, extensions={"hmac-secret": True, "largeBlobKey": True})
    own, theirs = (
        [key.hmac_secret(made, SALT, rp=site, uv=uv) for uv in (False, True)]
        for key in (main, spare)
    )
    assert own == theirs and own[0] != own[1] and spare.store.credentials.count() == 0
    signed = spare.sign_in(made, rp=site, extensions={"largeBlobKey": True})
    assert signed.large_blob_key == made.large_blob_key


def test_a_stored_one_goes_first_and_a_replaced_one_is_gone(start, main):
    spare = restored(start(), vendor.backup(main))
    replaced, stored = (spare.passkey(user={"id": b"ada"}) for _ in range(2))
    verify(stored, spare.sign_in(main.passkey(), stored, uv=True))
    assert not signs(spare, replaced)


# A card that may have forgotten a deletion


def damage_the_notes(key, how):
    key.close()
    with contextlib.closing(sqlite3.connect(key.directory / "passkeys.db")) as database, database:
        changed = database.execute(f"UPDATE item SET {how} WHERE name GLOB 'history/*'")
        assert changed.rowcount == 1
    key.replug()


DAMAGE = {
    "its value": "value = zeroblob(length(value))",
    "its name": "name = substr(name, 1, length(name) - 2)",
}


@pytest.mark.parametrize("where", DAMAGE)
def test_a_damaged_note_makes_a_backup_partial(main, where):
    deleted = main.passkey()
    main.credman().delete_cred(descriptor(deleted))
    whole = archive.open_backup(vendor.backup(main), CODE, "")
    assert whole.history.knows_deletions and not whole.summary.partial
    damage_the_notes(main, DAMAGE[where])
    reply = vendor.call(main, table.BACK_UP, vendor.NOW, token=vendor.managing(main))
    backup = archive.open_backup(reply.file, CODE, "")
    assert reply.damage.database and backup.summary.partial and not backup.summary.covers
    assert main.store.examine().problems
    assert where == "its name" or not signs(main, deleted)


@pytest.mark.parametrize("rescue", ["over USB", "from the card"])
def test_a_rescued_store_signs_only_what_it_holds_until_it_has_a_whole_backup(start, main, rescue):
    held, deleted = main.passkey(), main.passkey()
    main.credman().delete_cred(descriptor(deleted))
    spare, new = restored(start(), vendor.backup(main)), start()
    damage_the_notes(main, DAMAGE["its value"])
    partial = vendor.backup(main)
    if rescue == "over USB":
        restored(new, partial)
    else:
        contents = snapshot.take(main.directory, None).contents
        new.store.restorer.restore_card(archive.Rescued(contents, vendor.NOW), vendor.NOW)
    whole, later = vendor.backup(spare), spare.passkey()

    for file in (partial, vendor.backup(new)):
        vendor.update(new, file)
        assert [signs(new, each) for each in (held, deleted, later)] == [True, False, False]
    vendor.update(new, whole)
    verify(later, new.sign_in(later, uv=True))
    assert [signs(new, each) for each in (held, deleted, later)] == [True, False, True]
