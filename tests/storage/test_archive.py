"""What a backup leaves out, and what is refused before any of it is believed."""

import contextlib

import cbor2
import pytest

from qey.crypto.symmetric import KdfParameters
from qey.errors import QeyError
from qey.shared import envelope
from qey.shared.recovery_code import RecoveryCode
from qey.storage.backups import archive
from qey.storage.medium import vital
from tests.support import vendor
from tests.support.rig import PIN, CoreRig

CODE = RecoveryCode(b"c" * 20)


@pytest.fixture
def backup(core):
    return archive.Backup(core.store.backups.export().contents, vendor.NOW)


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_a_recovery_backup_holds_nothing_that_tests_the_pin(tmp_path, protect):
    with contextlib.closing(CoreRig(tmp_path, protect, recovery=CODE.recipient())) as core:
        core.pin.set_pin(PIN)
        record = archive.open_backup(vendor.backup(core), CODE, "").contents.record
    assert not (record.pin_verifier or record.sealed_secret or record.stretch)
    assert not (record.sealed_ring or record.key_sites or record.ring.locked)


def test_what_belongs_to_one_card_stays_on_it(backup):
    record = backup.contents.record._replace(guard_state=b"chip", own_recovery=(b"its", b"code"))
    encoded = backup._replace(contents=backup.contents._replace(record=record)).encode()
    assert archive.Backup.decode(encoded, "") == backup


def test_a_newer_envelope_or_record_asks_for_an_upgrade(backup, monkeypatch):
    fields = cbor2.loads(backup.encode()) | {"record_version": vital.VERSION + 1}
    newer_record = envelope.seal(cbor2.dumps(fields), CODE.recipient())
    with monkeypatch.context() as later:
        later.setattr(envelope, "VERSION", envelope.VERSION + 1)
        newer_envelope = archive.seal_backup(backup, CODE.recipient())
    for file in (newer_record, newer_envelope):
        with pytest.raises(QeyError, match="upgrade Qey"):
            archive.open_backup(file, CODE, "It")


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
