"""``qey spare``, and the backups that take no thought."""

import contextlib
import itertools
import json
import shutil
from pathlib import Path

import pytest
from fido2.ctap2 import LargeBlobs

from qey.errors import QeyError
from qey.host.client.protecting import Protecting
from qey.shared import envelope
from qey.shared.modes import PIN as PIN_MODE
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import messages, table
from qey.storage.backups import archive
from qey.storage.medium import database
from tests.fixtures import write_stores
from tests.host.support import Terminal, needs_terminal, qey
from tests.support import vendor
from tests.support.rig import ERR, PERMISSION, PIN, descriptor, fails, verify
from tests.support.sessions import Answers, SessionRig
from tests.support.twins import SPARE_PIN, Twins, effects
from tests.support.vendor import NEW_PIN


def test_the_first_time_takes_the_code_and_later_only_the_pin(emulate, tmp_path):
    main, spare = emulate(), emulate(state=tmp_path / "spare")
    assert "no backup in" in qey(spare.emulator, "spare").refusal()
    code = qey(main.emulator, "setup", typed=[PIN]).output().strip()
    assert "plug in its spare" in qey(main.emulator, "spare", typed=[PIN]).refusal()
    assert "a spare now" in qey(spare.emulator, "spare", typed=[code, SPARE_PIN]).output()
    made = [main.passkey(alg=-48), main.register(uv=True)]
    qey(main.emulator, "backup", typed=[PIN]).output()
    assert "0 added" in qey(main.emulator, "spare", typed=[PIN]).output()
    spare.replug()
    assert "1 added" in qey(spare.emulator, "spare", typed=[SPARE_PIN]).output()
    spare.replug()
    for each, (key, pin) in itertools.product(made, [(spare, SPARE_PIN), (main, PIN)] * 2):
        signed = key.sign_in(each, token=key.token(pin=pin))
        verify(each, signed)
        assert signed.auth_data.counter == 0
    assert qey(spare.emulator, "info", "--json").json()["backed_up"]


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_it_names_the_passkeys_that_count(emulate, version):
    key, file = emulate(), write_stores.STORES / version / "file/usb-backup"
    done = qey(key.emulator, "spare", str(file), typed=[write_stores.CODE, SPARE_PIN])
    assert "example.com  name" in done.err and "may be others" in done.err, done.err


def test_a_new_age_key_ends_with_a_backup_for_one_pin_and_one_touch(emulate, data_folder):
    key = emulate("--trace")
    code = RecoveryCode.parse(qey(key.emulator, "setup", typed=[PIN]).output())
    key.replug()
    done = qey(key.emulator, "age", "new", "files", typed=[PIN])
    newest = max(data_folder.iterdir())
    assert "AGE-PLUGIN" in done.output() and str(newest) in done.err
    assert archive.open_backup(newest.read_bytes(), code, "").summary.held.total == 1
    with fails(ERR.PUAT_REQUIRED):  # that served once
        vendor.call(key, table.BACK_UP, 0)


@needs_terminal
def test_on_a_terminal_it_asks_before_making_an_age_key_with_no_backup(emulate):
    key = emulate()
    key.pin.set_pin(PIN)
    with Terminal(key.emulator, "age", "new", "files") as terminal:
        terminal.answer("Go on without a backup?", "")
        assert terminal.status() == 1
    assert json.loads(qey(key.emulator, "age", "list", "--json", typed=[PIN]).output()) == []


def test_deletions_and_names_follow_and_never_go_back(twins):
    ann, bob = twins.make(twins.main, "ann"), twins.make(twins.main, "bob")
    older = twins.back_up()
    twins.update(older)
    twins.main.credman().delete_cred(descriptor(ann))
    twins.main.credman().update_user_info(descriptor(bob), {"id": b"bob", "name": "rob"})
    twins.main.config().toggle_always_uv()
    assert effects(twins.update()) == (0, 2, 1)
    assert effects(twins.update(older)) == (0, 0, 0)
    assert twins.on_the_spare() == ["rob"] and twins.spare.info.options["alwaysUv"]


def test_one_pin_and_one_touch_serve_for_the_spares_own_backup_too(twins):
    assert twins.owner.asked == ["recovery code", "new PIN"] and twins.spare.button.asked == [5]
    made = [twins.make(twins.main, f"{number} of a long reply" * 2) for number in range(30)]
    twins.update()
    for each in made:
        twins.main.credman().delete_cred(descriptor(each))
    twins.spare.button.asked.clear()
    assert effects(twins.update()) == (0, 0, 30)
    assert twins.spare.button.asked == [0] and vendor.is_backed_up(twins.spare)


def test_what_is_made_on_the_spare_stays_and_can_go_to_the_main_key(twins):
    own = twins.make(twins.spare, "cy")
    twins.make(twins.main, "ann")
    done = twins.update()
    assert twins.on_the_spare() == ["ann", "cy"]
    assert "Its twin 'main' lacks some" in str(done.remarks())
    twins.update(twins.back_up(twins.spare, SPARE_PIN), twins.main, PIN)
    verify(own, twins.main.sign_in(own, uv=True))


def test_the_spare_keeps_its_own_passkey_for_an_account_beside_the_main_keys(twins):
    replaced = twins.make(twins.main, "ann")
    twins.update()
    again, own = twins.make(twins.spare, "ann"), twins.make(twins.spare, "bob")
    theirs = twins.make(twins.main, "bob")
    assert effects(twins.update()) == (1, 0, 0)
    for each in again, own, theirs:
        verify(each, twins.spare.sign_in(each, token=twins.spare.token(pin=SPARE_PIN)))
    with fails(ERR.NO_CREDENTIALS):
        twins.spare.sign_in(replaced, token=twins.spare.token(pin=SPARE_PIN))


def test_large_blobs_follow_and_the_spare_keeps_what_it_has_written(twins):
    def write(key, pin, value):
        token = key.token(PERMISSION.LARGE_BLOB_WRITE, pin=pin)
        LargeBlobs(key.ctap, key.protocol, token).write_blob_array([{1: value}])

    for value in b"one", b"two":
        write(twins.main, PIN, value)
        twins.update()
        assert LargeBlobs(twins.spare.ctap).read_blob_array() == [{1: value}]
    write(twins.spare, SPARE_PIN, b"own")
    write(twins.main, PIN, b"three")
    twins.update()
    held = LargeBlobs(twins.spare.ctap).read_blob_array()
    assert sorted(each[1] for each in held) == [b"own", b"three"]


def test_a_row_that_the_main_card_has_lost_stays_on_the_spare(twins):
    twins.make(twins.main, "ann")
    twins.update()
    file = twins.main.directory / database.NAME
    file.write_bytes(file.read_bytes().replace(b"QEYROW", b"worn!!"))
    twins.main.replug()
    assert effects(twins.update()) == (0, 0, 0) and twins.on_the_spare() == ["ann"]


@pytest.mark.parametrize("end", ["a new code", "a stronger mode"])
def test_a_stolen_spare_reads_nothing_after(twins, end):
    if end == "a new code":
        twins.code = RecoveryCode.new()
        twins.give_code(twins.main, twins.code)
    else:
        twins.main.do(lambda session: Protecting(session).protect(PIN_MODE), Answers(PIN, NEW_PIN))
        twins.pin = NEW_PIN
    made, file = twins.make(twins.main, "ann"), twins.back_up()
    twins.spare.token(pin=SPARE_PIN)
    assert twins.spare.store.twins.file_key(file.read_bytes()) is None

    with pytest.raises(QeyError, match="--allow-weaker" if "mode" in end else "card setup"):
        twins.update(file, code=twins.code)
    if end == "a new code":
        twins.give_code(twins.spare, twins.code)
    twins.spare.button.asked.clear()
    twins.update(file, code=twins.code, allow_weaker=end == "a stronger mode")
    twins.update()  # which needs neither again
    assert twins.spare.button.asked == [0, 0] and twins.owner.asked == ["PIN"]
    verify(made, twins.spare.sign_in(token=twins.spare.token(pin=SPARE_PIN)))


def test_the_computer_can_plant_nothing(twins, tmp_path):
    twins.make(twins.main, "ann")
    data, altered = twins.back_up().read_bytes(), tmp_path / "altered"
    altered.write_bytes(data[:-100] + bytes([data[-100] ^ 1]) + data[-99:])
    with pytest.raises(QeyError, match="altered"):
        twins.update(altered)
    with contextlib.closing(SessionRig(tmp_path / "stranger")) as stranger:
        theirs = Twins(stranger, None)
        twins.give_code(stranger, twins.code)
        with pytest.raises(QeyError, match="no twin"):
            twins.update(theirs.back_up(), code=twins.code)
    with fails(ERR.PUAT_REQUIRED):
        vendor.call(twins.spare, table.PLAN_UPDATE, [data], messages.Consent())
    twins.spare.button.touches = False
    with pytest.raises(QeyError, match="not touched"):
        twins.update()
    assert twins.on_the_spare() == [] and twins.spare.core.code_name == twins.code.recipient().name


def test_a_card_with_no_pin_opens_no_backup(tmp_path, paper):
    with contextlib.closing(SessionRig(tmp_path / "key", recovery=paper.code.recipient())) as key:
        key.register()
        keys = [envelope.pairing_key(key.store.pin.ring[0].value, paper.code.recipient())]
        assert envelope.paired_file_key(vendor.backup(key), keys) is None


def test_a_spare_whose_card_is_full_takes_nothing(twins):
    twins.make(twins.spare, "cy")
    for number in range(30):
        twins.make(twins.main, f"user {number}")
    twins.spare.store._files.database.sql.query("PRAGMA max_page_count = 1")  # no more than now
    twins.spare.core.report_fault = lambda sentence: None  # its log has the same sentence
    with pytest.raises(QeyError, match="no room"):
        twins.update()
    assert twins.on_the_spare() == ["cy"]


def test_a_spare_is_told_of_u2f(twins):
    assert not twins.update().cautions.others_may_count
    twins.main.register_u2f()
    assert twins.update().cautions.others_may_count


def test_a_main_key_from_an_older_backup_takes_nothing_from_the_spare(twins, tmp_path):
    older = twins.back_up()
    twins.make(twins.main, "ann")
    twins.update()
    twins.main.close()
    shutil.rmtree(twins.main.directory)
    twins.main.replug()
    vendor.restore(twins.main, Path(older).read_bytes(), twins.code, pin=PIN)
    twins.make(twins.main, "bob")
    twins.update(vendor_backup(twins.main, tmp_path))
    assert twins.on_the_spare() == ["ann", "bob"]


def vendor_backup(key, directory):
    """Dated later than any that the test has made by the clock."""
    (directory / "later").write_bytes(vendor.backup(key))
    return directory / "later"
