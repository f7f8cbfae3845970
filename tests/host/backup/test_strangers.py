"""What one who has copied a card, and lacks its PIN, can get a key in use to take in."""

import shutil
from hashlib import sha256

import pytest

from qey.errors import QeyError
from qey.host.backup.restoring import Choices, Restore
from qey.host.client.protecting import Protecting
from qey.host.folders.shelf import File
from qey.shared import envelope
from qey.shared.modes import PIN as PIN_MODE
from qey.shared.recovery_code import RecoveryCode
from qey.storage.backups import archive, reprotect, snapshot
from qey.storage.backups.backup import Backup
from qey.storage.secrets.ring import Secret
from tests.support.rig import PIN, verify
from tests.support.sessions import Answers
from tests.support.vendor import NOW

STRONGER = "a stronger and longer PIN"


def rescued(key):
    """All that its card gives away, with a secret of the stranger's as the newest."""
    contents = reprotect.open_part(snapshot.take(key.directory, None).contents)
    ring = contents.record.ring.plus(Secret.new(needs_pin=True))
    record = contents.record._replace(ring=ring)
    return Backup.of(contents._replace(record=record), NOW, b"stranger")


def protect(key, mode, pin, new_pin=None):
    job = lambda session: Protecting(session).protect(mode, allow_weaker=True)  # noqa: E731
    key.do(job, Answers(pin, new_pin))


def test_a_key_in_use_takes_no_code_from_a_computer(twins, tmp_path):
    theirs, forged = RecoveryCode.new(), tmp_path / "forged"
    forged.write_bytes(archive.seal_backup(rescued(twins.main), theirs.recipient()))
    protect(twins.main, PIN_MODE, PIN, STRONGER)
    with pytest.raises(QeyError, match="takes none from a computer"):
        twins.update(forged, twins.main, STRONGER, code=theirs)
    assert "recovery code" not in twins.owner.asked
    archive.open_backup(twins.back_up(pin=STRONGER).read_bytes(), twins.code, "")


def test_the_first_secret_proves_no_twin(twins, tmp_path):
    forged, ring = tmp_path / "forged", twins.main.store.pin.ring
    forged.write_bytes(archive.seal_backup(rescued(twins.main), twins.code.recipient()))
    with pytest.raises(QeyError, match="could have forged"):
        twins.update(forged, twins.main, PIN, code=twins.code)
    assert twins.main.store.pin.ring == ring


def test_nor_does_a_secret_that_only_the_weaker_twin_shows(twins, tmp_path):
    protect(twins.main, PIN_MODE, PIN, STRONGER)
    twins.pin = STRONGER
    twins.update(code=twins.code, allow_weaker=True)
    backup, recipient, forged = rescued(twins.spare), twins.code.recipient(), tmp_path / "forged"
    shown = backup.history.ring[-2].value
    assert shown in [each.value for each in twins.main.store.pin.ring if not each.exposed]
    pairing = envelope.pairing_key(shown, recipient)
    forged.write_bytes(envelope.seal(backup.encode(), backup.summary, recipient, pairing))
    with pytest.raises(QeyError, match="could have forged"):
        twins.update(forged, twins.main, STRONGER, code=twins.code)


@pytest.mark.parametrize("first", ["main", "spare"])
def test_a_new_code_on_both_cards_loses_nothing_that_was_made_on_the_spare(twins, first):
    own, new = twins.make(twins.spare, "cy"), RecoveryCode.new()
    twins.make(twins.main, "ann")
    twins.give_code(getattr(twins, first), new)
    for update in twins.update, twins.update_main:
        with pytest.raises(QeyError, match="qey card setup"):
            update(code=new)
    twins.give_code(twins.spare if first == "main" else twins.main, new)
    twins.update(), twins.update_main()
    assert twins.on_the_spare() == ["ann", "cy"]
    verify(own, twins.main.sign_in(own, uv=True))


@pytest.mark.parametrize("at", [1000, -1])
def test_a_spare_refuses_a_backup_that_the_code_would_not_open(twins, tmp_path, at):
    """The checksum is made good again, which takes no secret."""
    twins.make(twins.main, "ann")
    data, altered = bytearray(twins.back_up().read_bytes()), tmp_path / "altered"
    del data[-envelope.CHECKSUM_SIZE :]
    data[at] ^= 1
    altered.write_bytes(data + sha256(data).digest())
    with pytest.raises(QeyError, match="altered"):
        twins.update(altered)
    assert twins.on_the_spare() == []


def give_device_key(twins):
    """By a restore, as the manual says."""
    named, main = [File.read(twins.back_up())], twins.main
    main.close()
    shutil.rmtree(main.directory)
    main.device_key = b"k" * 32
    main.replug(PIN_MODE.name)
    job = lambda session: Restore(named, Choices(), session.person).to_key(session)  # noqa: E731
    main.do(job, Answers(None, twins.pin, twins.code))


def test_each_weakening_takes_its_own_consent(twins):
    protect(twins.main, PIN_MODE, PIN, STRONGER)
    twins.pin = STRONGER
    with pytest.raises(QeyError, match="--allow-weaker"):
        twins.update(code=twins.code, without_device_key=True)
    twins.update(code=twins.code, allow_weaker=True)
    give_device_key(twins)
    for allow_weaker in False, True:
        with pytest.raises(QeyError, match="--without-device-key"):
            twins.update(code=twins.code, allow_weaker=allow_weaker)
    twins.update(code=twins.code, without_device_key=True)
    twins.update()
