"""Sealed records, as an application would use them."""

import contextlib
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from qey.shared.kinds import Purpose
from qey.shared.recovery_code import RecoveryCode
from qey.storage.contents.records import MAX_DATA_SIZE, MAX_HANDLE_SIZE, SealedRecord
from qey.storage.errors import Locked
from tests.fixtures.write_records import KINDS, RECORDS
from tests.fixtures.write_stores import CODE as WRITTEN_FOR
from tests.host.support import qey
from tests.support import vendor
from tests.support.rig import PIN, CoreRig
from tests.support.sessions import SessionRig

CODE = RecoveryCode(b"c" * 20)
LARGEST = SealedRecord(b"h" * MAX_HANDLE_SIZE, "n" * 64, b"d" * MAX_DATA_SIZE, 5, b"a label")
HELD = [(LARGEST._replace(label=None), True)]


def records(key, purpose=Purpose.CHALLENGE):
    return key.store.records(purpose)


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as opened:
        yield lambda name, protect: opened.enter_context(
            contextlib.closing(CoreRig(tmp_path / name, protect, recovery=CODE.recipient()))
        )


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_they_are_sealed_replaced_backed_up_and_deleted_like_passkeys(start, protect):
    old, new = start("old", protect), start("new", protect)
    old.pin.set_pin(PIN)
    for record in (LARGEST._replace(data=b"earlier"), LARGEST):
        records(old).put(record)
    assert list(records(old)) == HELD and not list(records(old, Purpose.SETTING))
    old.replug()
    assert not list(records(old)) and records(old).labels() == {LARGEST.handle: b"a label"}
    with pytest.raises(Locked):
        records(old).put(LARGEST)
    vendor.restore(new, vendor.backup(old), CODE, pin=PIN)
    new.token()
    assert list(records(new)) == HELD and records(new).labels() == records(old).labels()
    records(new).delete(LARGEST.handle)
    assert not list(records(new)) and not records(new).labels()


def test_an_update_keeps_the_label_unless_it_brings_another(start):
    held = records(start("key", "file"))
    held.put(LARGEST)
    held.update(LARGEST.handle, held.get(LARGEST.handle)._replace(data=b"later"))
    held.count_on(held.get(LARGEST.handle))
    assert held.labels() == {LARGEST.handle: b"a label"}
    held.update(LARGEST.handle, held.get(LARGEST.handle)._replace(handle=b"renamed"))
    assert held.labels() == {b"renamed": b"a label"}
    held.update(b"renamed", held.get(b"renamed")._replace(label=b""))
    held.count_on(held.get(b"renamed"))
    assert held.labels() == {b"renamed": b""}
    held.put(SealedRecord(b"renamed", "another record", b""))
    assert not held.labels()


def test_a_record_is_never_read_as_a_passkey(start):
    key = start("key", "file")
    records(key).put(LARGEST)
    vault, site = key.store.credentials.vault(), Purpose.CHALLENGE.rp_id_hash
    [(found, _)] = vault.rows_of(Purpose.CHALLENGE)
    assert vault.find(found.id, site) is None and vault.passkey_by_id(found.id) is None
    assert not list(vault.passkeys_of(site)) and not list(vault.passkeys_at([found.position]))
    assert [record.data for record, _ in records(key)] == [LARGEST.data]
    [placed] = key.store.backups.take(vendor.NOW)[0].layout().values()
    assert (placed.thing.purpose, placed.thing.data) == (Purpose.CHALLENGE, LARGEST.data)


@pytest.mark.parametrize("field", ["handle", "name", "data"])
def test_one_that_is_too_large_is_refused_before_anything_is_written(start, field):
    key, value = start("key", "file"), getattr(LARGEST, field)
    with pytest.raises(ValueError, match="does not fit"):
        records(key).put(LARGEST._replace(**{field: value + value[:1]}))
    assert key.store.empty


@pytest.mark.parametrize("source", ["state", "usb-backup", "a rescue"])
def test_the_released_records_work_from_their_store_their_backup_and_a_rescue(tmp_path, source):
    state = tmp_path / "key"
    if source != "usb-backup":
        shutil.copytree(RECORDS / "state", state)
    if source == "a rescue":
        database, file = state / "passkeys.db", tmp_path / "rescued"
        database.write_bytes(bytes(100) + database.read_bytes()[100:])
        phrase, state = "a long passphrase", tmp_path / "new"
        qey(None, "backup", str(file), "--state", str(database.parent), typed=[phrase]).output()
        qey(None, "restore", str(file), "--state", str(state), typed=[phrase]).output()
    with contextlib.closing(SessionRig(state)) as key:
        if source == "usb-backup":
            vendor.restore(
                key, (RECORDS / source).read_bytes(), RecoveryCode.parse(WRITTEN_FOR), pin=PIN
            )
        key.token()
        KINDS["an account"].prove(key, PIN, "an account", None)
        KINDS["a secret"].prove(key, PIN, "a secret", b"a secret".ljust(20))
        public_key = Ed25519PrivateKey.from_private_bytes(b"a key".ljust(32)).public_key()
        KINDS["a key"].prove(key, PIN, "a key", public_key)
        assert key.store.policy.smart_card
