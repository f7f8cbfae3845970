"""What a backup leaves out, and what is refused before any of it is believed."""

import contextlib

import cbor2
import pytest

from qey.crypto.symmetric import KdfParameters
from qey.errors import QeyError
from qey.shared import envelope
from qey.shared.limits import hash_pin
from qey.shared.recovery_code import RecoveryCode
from qey.storage.backups import archive, snapshot
from qey.storage.medium import members, vital
from tests.support import vendor
from tests.support.rig import PIN, CoreRig, master_key

CODE = RecoveryCode(b"c" * 20)


@pytest.fixture
def backup(core):
    return core.store.backups.take(vendor.NOW)[0]


@pytest.fixture
def rescued(core):
    return archive.Rescued(snapshot.take(core.directory, None).contents, vendor.NOW)


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_a_recovery_backup_holds_nothing_that_tests_the_pin(tmp_path, cheap_pins, protect):
    with contextlib.closing(CoreRig(tmp_path, protect, recovery=CODE.recipient())) as core:
        core.pin.set_pin(PIN)
        file, record = vendor.backup(core), core.store._files.vital.record
        of_the_pin = record.sealed_secret, record.stretch.salt, record.sealed_ring
        of_the_pin += master_key(core.store), hash_pin(PIN)
    body = envelope.unseal(file, CODE, "")
    assert not any(each in file + body for each in of_the_pin)
    assert not archive.open_backup(file, CODE, "").history.ring.locked


def test_what_belongs_to_one_card_stays_on_it(rescued):
    own = {"guard_state": b"chip", "ended_codes": (b"code",), "refreshers": (b"computer",)}
    contents = rescued.contents._replace(record=rescued.contents.record._replace(**own))
    encoded = rescued._replace(contents=contents).encode()
    assert archive.Rescued.decode(encoded, "") == rescued


def test_a_newer_envelope_or_record_asks_for_an_upgrade(backup, rescued, monkeypatch):
    fields = cbor2.loads(rescued.encode()) | {archive.Member.record_version: vital.VERSION + 1}
    with pytest.raises(QeyError, match="upgrade Qey"):
        archive.Rescued.decode(cbor2.dumps(fields), "It")
    with monkeypatch.context() as later:
        later.setattr(envelope, "VERSION", envelope.VERSION + 1)
        newer_envelope = archive.seal_backup(backup, CODE.recipient())
    with pytest.raises(QeyError, match="upgrade Qey"):
        archive.open_backup(newer_envelope, CODE, "It")


def test_every_field_of_the_vital_record_has_one_member_number():
    fields = [each.field for each in members.MEMBERS.values()]
    assert sorted(fields) == sorted(vital.VitalRecord._fields)


def test_a_file_with_a_good_mac_must_still_decrypt(backup):
    card = CODE.recipient()._replace(public_key=RecoveryCode.new().recipient().public_key)
    with pytest.raises(QeyError, match="altered"):
        archive.open_backup(archive.seal_backup(backup, card), CODE, "It")


@pytest.mark.parametrize(
    "cost",
    [
        {"lanes": 0},
        {"lanes": 17},
        {"passes": 0},
        {"passes": 17},
        {"kibibytes": 7},
        {"kibibytes": 256 * 1024 + 1},
    ],
    ids=str,
)
def test_a_header_with_an_impossible_cost_is_refused_before_argon2id(cost):
    header = archive._HEADER.pack(
        archive.MAGIC, archive.VERSION, *KdfParameters.new()._replace(**cost)
    )
    for data in (header, header[:-1]):
        with pytest.raises(QeyError, match=r"^It is damaged"):
            archive.unpack(data, "a passphrase", "It")
