"""What an owner with two keys and two computers must never lose, and never be told."""

import os
import shutil

import pytest
from fido2.ctap2.blob import LargeBlobs

from qey.errors import QeyError
from qey.host.backup import refreshing, saving
from qey.host.backup.restoring import Choices, Restore
from qey.host.backup.spares import forget
from qey.host.client.otp import Otp
from qey.host.client.protecting import Protecting
from qey.host.folders import places
from qey.host.folders.shelf import File, Shelf
from qey.shared import modes
from qey.shared.changes import Effect
from qey.shared.kinds import AGE, Purpose
from qey.shared.openpgp import Slot, Touch
from qey.shared.otp import Account, Outcome
from qey.shared.vendor import table
from qey.shared.vendor.messages import Bytes, Nothing
from qey.shared.vendor.status import Status
from qey.storage.medium import database
from tests.properties.kinds import ChallengeSecret, OpenPgpKey, Passkeys
from tests.support import vendor
from tests.support.card import OATH, PW3, InReader
from tests.support.household import Owner, delete, make, passkeys, rename
from tests.support.rig import ERR, PERMISSION, PIN, descriptor, fails, verify

AGE_KEYS = Passkeys(AGE.rp_id, AGE.algorithm, AGE.extension)


def damage_a_row(key, position):
    sql = key.store._files.database.sql
    with sql.transaction():
        sql.query(
            "UPDATE passkey SET packed = zeroblob(length(packed)) WHERE position = ?", position
        )
    key.replug()


def accounts(home, key):
    return {it.account.id for it in home.do(key, lambda session: Otp(session).accounts())}


def add(home, key, *added):
    return home.do(key, lambda session: Otp(session).add(added))


def touch_of(key):
    return vendor.call(key, table.LIST_OPENPGP).slots[Slot.SIGN - 1].touch


def set_touch(key, flag):
    InReader(key).verify(PW3).send(0xDA, 0xD6, bytes([flag, 0x20]))


# The computer


def test_a_backup_counts_only_on_a_computer_that_has_it_whole(home, main):
    home.at("laptop").back_up(main)
    make(main, "ada")
    file = home.at("desktop").back_up(main)
    assert home.standing(main).backed_up and home.standing(main).last_backup == "up to date"
    standing = home.at("laptop").standing(main)
    assert standing.backed_up is False
    assert f"as {file.name}, and not on this computer" in standing.last_backup

    home.back_up(main)  # which holds the same, so the desktop's is as good
    assert home.standing(main).backed_up and home.at("desktop").standing(main).backed_up
    data = file.read_bytes()
    file.write_bytes(data[:2000] + bytes([data[2000] ^ 1]) + data[2001:])
    assert home.standing(main).backed_up is False


def test_a_clock_that_was_ahead_hides_nothing(home, main, spare):
    home.at("desktop", days_ahead=900).carry(main, spare)
    make(main, "ada")
    home.at("desktop").carry(main, spare)
    assert passkeys(spare) == passkeys(home.restore()) == ["ada"]


def test_a_restore_joins_a_partial_backup_a_stale_spares_and_no_strangers(home, main, spare):
    for name in ("ada", "bob"):
        make(main, name)
    home.back_up(main)
    make(main, "cy")
    damage_a_row(main, 1)
    partial = home.back_up(main)
    make(spare, "dee")
    home.back_up(spare)
    code, home.code = home.code, None
    make(stranger := home.set_up(), "eve")
    home.back_up(stranger)

    home.code = code
    restored = home.restore()
    assert passkeys(restored) == ["ada", "bob", "cy", "dee"]
    assert restored.store.name == "main" and not home.restored.partial
    assert home.standing(restored).backed_up
    assert passkeys(home.restore(partial)) == ["bob", "cy"] and home.restored.partial


def test_a_damaged_row_of_a_renamed_passkey_deletes_nothing(home, main, spare):
    made = make(main, "ada")
    home.carry(main, spare)
    rename(main, made, "ada", "Ada")
    damage_a_row(main, 1)
    home.carry(main, spare)
    assert passkeys(spare) == ["ada"]
    home.update(main)
    assert passkeys(main) == ["ada"]


def test_two_keys_with_one_code_are_listed_by_name(home, main):
    make(other := home.set_up(), "ada")
    vendor.call(other, table.RENAME_KEY, "office")
    home.back_up(other)
    with pytest.raises(QeyError, match=r"(?s)several keys.*'main'.*'office'"):
        home.restore()
    assert passkeys(home.restore(chooses="office")) == ["ada"]


def test_a_damaged_head_lets_the_files_before_it_serve(home, main):
    make(main, "ada")
    home.back_up(main)
    make(main, "bob")
    last = home.back_up(main)
    last.write_bytes(last.read_bytes()[:-40] + last.read_bytes()[-32:])
    assert passkeys(home.restore()) == ["ada"]
    assert f"{last} is damaged" in home.told


def test_the_second_place_is_written_and_read_and_may_be_absent(home, main, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    places.set_second(stick)
    make(main, "ada")
    file = home.back_up(main)
    assert (stick / file.name).read_bytes() == file.read_bytes()

    stick.rename(away := tmp_path / "away")
    home.back_up(main)
    assert "is not there" in home.told and home.standing(main).backed_up and not stick.exists()
    away.rename(stick)
    home.at("laptop")
    places.set_second(stick)
    assert home.standing(main).backed_up and passkeys(home.restore()) == ["ada"]


def test_a_spare_is_behind_only_until_it_has_what_the_main_key_does(home, main, spare):
    def behind(key):
        return [each.summary.key_name for each in home.standing(key).behind()]

    home.back_up(main)
    assert behind(main) == behind(spare) == behind(home.set_up()) == []
    make(main, "ada")
    file = home.back_up(main)
    assert behind(main) == ["spare"]
    home.update(spare)
    assert behind(main) == behind(spare) == []
    assert spare.store.brought_up_to[0] == "main"
    assert home.update(spare).source is None and file.exists()


# Twins


def test_an_update_names_what_it_deletes_and_the_owner_can_keep_it(home, main, spare):
    made = {name: make(main, name) for name in ("ada", "bob")}
    home.carry(main, spare)
    for each in made.values():
        delete(main, each)
    done = home.carry(main, spare, keeps=["bob"])
    assert [line.split()[-1] for line in home.owner.losses] == ["ada", "bob"]
    assert [(it.effect, it.name) for it in done.changes.named] == [(Effect.DELETED, "ada")]
    home.update(main)
    assert passkeys(main) == passkeys(spare) == ["bob"]


def test_what_a_named_restore_brings_back_stays(home, main, spare):
    made = AGE_KEYS.make(main, PIN, "files")
    old = home.back_up(main)
    AGE_KEYS.delete(main, PIN, "files", made)
    home.carry(main, spare)
    restored = home.restore(old)
    home.update(restored)
    for key in (restored, home.restore()):
        AGE_KEYS.prove(key, PIN, "files", made)


def test_renames_settle(home, main, spare):
    made = make(main, "ada")
    home.carry(main, spare)
    rename(main, made, "ada", "on main")
    rename(spare, made, "ada", "on spare")
    home.carry(main, spare)
    home.update(main)
    assert passkeys(main) == passkeys(spare) and len(passkeys(main)) == 1
    rename(spare, made, "ada", "the last")
    home.carry(spare, main)
    assert passkeys(main) == passkeys(home.restore()) == ["the last"]


def test_two_passkeys_of_one_account_both_work_until_it_registers_again(home, main, spare):
    made = [make(key, "ada") for key in (main, spare)]
    home.carry(spare, main)
    for each in made:
        verify(each, main.sign_in(each, uv=True))
    make(main, "ada")
    home.carry(main, spare)
    assert passkeys(main) == passkeys(spare) == ["ada"]
    with fails(ERR.NO_CREDENTIALS):
        spare.sign_in(*made, uv=True)


def test_one_export_on_both_is_one_account_and_two_secrets_are_two(home, main, spare):
    for key in (main, spare):
        add(home, key, Account("bank", b"the same"), Account("shop", os.urandom(10)))
    home.carry(main, spare)
    home.update(main)
    assert accounts(home, main) == accounts(home, spare) == {"bank", "shop", "shop (2)"}
    assert vendor.status(main).otp_accounts == 3
    assert len({InReader(key).select(OATH).code("shop") for key in (main, spare)}) == 1
    home.do(main, lambda session: Otp(session).delete(Account("bank", b"")))
    home.carry(main, spare)
    assert accounts(home, spare) == {"shop", "shop (2)"}


def test_limits_cost_a_merge_nothing(home, main, spare, monkeypatch):
    monkeypatch.setattr("qey.device.otp.MAX_ACCOUNTS", 2)
    monkeypatch.setattr(database, "CAPACITY", 3)
    own = {key: [Account(f"{id(key)}:{n}", b"secret") for n in range(2)] for key in (main, spare)}
    for key, added in own.items():
        add(home, key, *added)
    home.carry(main, spare)
    assert len(accounts(home, spare)) == 4
    assert add(home, spare, *own[main], *own[spare]) == [Outcome.KNOWN] * 4
    home.do(spare, lambda session: Otp(session).rename(own[main][0], "renamed"))
    with pytest.raises(QeyError):
        add(home, spare, Account("more", b"secret"))


def test_large_blobs_travel_both_ways(home, main, spare):
    def blobs(key):
        return LargeBlobs(key.ctap, key.protocol, key.token(PERMISSION.LARGE_BLOB_WRITE))

    one, other = b"1" * 32, b"2" * 32
    blobs(main).put_blob(one, b"first")
    home.carry(main, spare)
    blobs(main).put_blob(other, b"main's")
    blobs(spare).put_blob(one, b"second")
    home.carry(spare, main)
    home.update(spare)
    for key in (main, spare, home.restore()):
        assert [blobs(key).get_blob(each) for each in (one, other)] == [b"second", b"main's"]
        assert len(blobs(key).read_blob_array()) == 2


@pytest.mark.parametrize("kind", [ChallengeSecret(2), OpenPgpKey()], ids=["challenge", "OpenPGP"])
def test_two_keys_in_one_slot_are_both_kept_and_the_owner_chooses(home, main, spare, kind):
    own, theirs = kind.make(main, PIN, "main's"), kind.make(spare, PIN, "spare's")
    assert home.carry(spare, main).cautions.keys_aside == 1
    home.update(spare)
    for key, made in ((main, own), (spare, theirs), (home.restore(), own)):
        key.token()
        kind.prove(key, PIN, "", made)

    for made in (theirs, own):
        [aside] = home.do(main, lambda it: it.call(table.LIST_ASIDE, Nothing())).keys
        home.do(main, lambda it, id=aside.id: it.call(table.CHOOSE_KEY, Bytes(id)))
        kind.prove(main, PIN, "", made)
    kind.make(main, PIN, "a third")
    assert (
        main.store.credentials.count_of(Purpose.OPENPGP if kind.needs_pin else Purpose.CHALLENGE)
        == 2
    )


def test_an_update_turns_no_touch_off_for_a_new_key_or_one_that_has_it_for_good(home, main, spare):
    set_touch(main, 0)
    OpenPgpKey().make(main, PIN, "old")
    home.carry(main, spare)
    assert touch_of(spare) == Touch(False)
    OpenPgpKey().delete(main, PIN, "old", None)
    OpenPgpKey().make(main, PIN, "new")
    home.carry(spare, main)
    assert touch_of(main) == Touch()

    spare = home.spare_of(main)
    set_touch(main, 2)
    set_touch(spare, 0)
    home.carry(spare, main)
    home.update(spare)
    assert touch_of(main) == touch_of(spare) == Touch(for_good=True)


def test_a_protection_is_weakened_only_by_a_later_edit_and_after_a_question(home, main, spare):
    def always_uv(key):
        return key.store.policy.always_uv_once_unlocked

    for key in (main, spare, spare):
        key.config().toggle_always_uv()
    home.carry(spare, main)
    home.update(spare)
    assert always_uv(main) and always_uv(spare) and home.owner.losses == []
    main.config().toggle_always_uv()
    home.carry(main, spare)
    assert not always_uv(spare) and home.owner.losses[0].startswith("weaken")


def test_a_weaker_twin_uses_up_no_ring_and_ends_the_claim_to_be_sealed(home):
    main = home.set_up(modes.PIN)
    assert home.standing(main).seals
    spare = home.spare_of(main, Choices("file", allow_weaker=True))
    assert not home.standing(main).seals and "'spare'" in home.standing(main).weaker_twin
    for _ in range(3):
        home.carry(spare, main)
        home.carry(main, spare)
    assert len(main.store.pin.ring) == len(spare.store.pin.ring) == 2
    assert not home.at("laptop").standing(main).seals


def test_a_change_of_pin_adds_no_secret_that_a_pin_reset_would_lack(home, chip):
    main = home.set_up(modes.TPM, tpm=chip.tcti)
    home.carry(home.spare_of(main, Choices("file", allow_weaker=True)), main)
    main.pin.change_pin(PIN, PIN + " again")
    main.replug()
    main.token(pin=PIN + " again")
    assert home.standing(main).backed_up and not home.standing(main).seals


def test_a_stronger_key_never_takes_to_a_weaker_twins_secret(home, main, spare):
    def protect(key, mode, pin, new_pin):
        def job(session):
            session.person.pin, session.person.new_pin = pin, new_pin
            Protecting(session).protect(mode, allow_weaker=True)

        home.do(key, job)

    protect(main, modes.PIN, PIN, PIN + " again")
    main.pin.change_pin(PIN + " again", PIN + " and more")
    fresh = main.store.pin.ring[-1].value
    protect(spare, modes.PIN, PIN, PIN + " twice")
    protect(spare, modes.FILE, PIN + " twice", None)

    spare.token(pin=PIN + " twice")
    backup, _ = spare.store.backups.take(0)
    main.token(pin=PIN + " and more")
    main.store.twins.plan(backup).carry_out(0)
    ring = main.store.pin.ring
    assert len(ring) == 6 and ring[ring.newest(needs_pin=True)].value == fresh
    assert ring.weaker_than(modes.PIN) is None


def test_a_cloned_card_is_a_twin(home, main, tmp_path):
    clone = home.empty_key()
    clone.store.close()
    shutil.copytree(main.store._files.directory, clone.store._files.directory, dirs_exist_ok=True)
    clone.replug()
    make(main, "ada")
    make(clone, "bob")
    home.carry(clone, main)
    home.update(clone)
    assert passkeys(main) == passkeys(clone) == ["ada", "bob"]


def test_a_reset_of_one_application_leaves_a_twin_and_the_backups_their_own(home, main, spare):
    made = OpenPgpKey().make(main, PIN, "mail")
    home.carry(main, spare)
    OpenPgpKey().delete(main, PIN, "mail", made)
    home.carry(main, spare)
    OpenPgpKey().prove(spare, PIN, "", made)
    made = OpenPgpKey().make(main, PIN, "only here")
    home.at("laptop").back_up(main)
    OpenPgpKey().delete(main, PIN, "only here", made)
    home.back_up(main)
    OpenPgpKey().prove(home.restore(), PIN, "", made)


# A passkey outlives its backup


def test_a_passkey_that_no_backup_has_signs_unless_it_is_known_to_be_deleted(home, main, spare):
    made, deleted = make(main, "ada"), make(main, "bob")
    for locked in (False, True):
        spare.replug() if locked else None
        spare.sign_in(made, up=False)
        verify(made, spare.sign_in(made, uv=True))
        with fails(ERR.NO_CREDENTIALS):
            spare.sign_in(uv=True)
    make(spare, "ada", exclude_list=[descriptor(made)])

    delete(main, deleted)
    home.carry(main, spare)
    spare.replug()
    for uv in (False, True):
        with fails(ERR.NO_CREDENTIALS):
            spare.sign_in(deleted, up=uv, uv=uv)


def test_to_rename_an_account_deletes_no_twins_copy_of_it(home, main, spare):
    for key in (main, spare):
        add(home, key, Account("bank", b"the same"))
    home.carry(spare, main)
    home.do(main, lambda session: Otp(session).rename(Account("bank", b""), "savings"))
    assert accounts(home, main) == accounts(home, home.restore(home.back_up(main))) == {"savings"}
    InReader(main).select(OATH).send(0x04, 0xDEAD)
    home.at("laptop").carry(main, spare)
    assert accounts(home, spare) == {"bank"}


def test_more_backups_than_one_update_takes_are_taken_in_turn(home, main, spare):
    make(main, "damaged")
    damage_a_row(main, 1)
    names = [f"{number:02}" for number in range(30)]
    for name in names:
        make(main, name)
        home.back_up(main)  # which is partial, and so covers no other
    assert "more backups than one update takes" in str(home.update(spare).remarks())
    home.update(spare)
    assert passkeys(spare) == names and home.update(spare).source is None


def test_a_restore_takes_no_name_from_a_key_that_was_given_up(home, main, spare):
    forget("main", Status)
    assert home.standing(spare).twins == [] and home.restore().store.name == "spare"


def test_a_passkey_that_is_made_and_deleted_between_two_backups_makes_one_due(home, main, spare):
    delete(main, made := make(main, "ada"))
    assert home.standing(main).backed_up is False
    home.carry(main, spare)
    with fails(ERR.NO_CREDENTIALS):
        spare.sign_in(made, uv=True)


def test_a_weaker_protection_or_a_new_name_makes_a_backup_due(home):
    key = home.set_up(modes.PIN)
    vendor.call(key, table.RENAME_KEY, "drawer")
    assert home.standing(key).backed_up is False
    home.back_up(key)
    key.store.protection.move(modes.FILE, PIN)
    assert home.standing(key).backed_up is False


def test_what_only_the_former_main_key_had_is_pointed_out(home, main):
    old = home.at("laptop").back_up(main)
    make(main, "ada")
    home.at("desktop").back_up(main)
    restored = home.restore(old)
    assert "'main' may have something that this key lacks" in str(home.restored.remarks())
    assert len(home.standing(restored).ahead()) == 1 and home.standing(restored).behind() == []
    home.update(restored)
    assert passkeys(restored) == ["ada"] and home.standing(restored).twins == []


@pytest.mark.parametrize("names", [("main", "drawer"), ("blue", "drawer")])
def test_a_restore_takes_the_main_keys_name_and_protection_whatever_the_spares(home, names):
    main = home.set_up(modes.PIN)
    spare = home.spare_of(main, Choices("file", allow_weaker=True))
    for key, name in zip((main, spare), names, strict=True):
        vendor.call(key, table.RENAME_KEY, name)
    home.carry(main, spare)
    store = home.restore().store
    assert (store.name, store.protection.mode) == (names[0], modes.PIN)


def test_the_second_place_catches_up_and_is_reported_until_it_has(home, main, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    saving.copy_to(stick)
    stick.rename(away := tmp_path / "away")
    make(main, "ada")
    file = home.back_up(main)
    away.rename(stick)
    for _ in ("missing", "damaged"):
        assert [each.path for each in home.standing(main).uncopied(stick)] == [file]
        home.do(main, refreshing.fresh_status)
        assert home.standing(main).uncopied(stick) == []
        data = file.read_bytes()
        (stick / file.name).write_bytes(data[:-40] + data[-32:])
    home.at("a new computer")
    key = home.empty_key()
    home.do(key, lambda it: Restore([], Choices(), it.person, Shelf([stick])).to_key(it))
    assert passkeys(key) == ["ada"]


def test_a_restore_of_the_latest_file_keeps_only_keys_from_a_twins_deletion(home, main, spare):
    passkey, key = make(main, "ada"), AGE_KEYS.make(main, PIN, "files")
    home.carry(main, spare)
    restored = home.restore(home.back_up(main))
    delete(spare, passkey)
    AGE_KEYS.delete(spare, PIN, "files", key)
    home.carry(spare, restored)
    assert passkeys(restored) == ["files"]


def test_a_restore_of_an_earlier_file_brings_a_deleted_passkey_back_for_good(home, main):
    made = make(main, "ada")
    old = home.back_up(main)
    delete(main, made)
    make(main, "bob")
    home.back_up(main)
    home.update(restored := home.restore(old))
    assert passkeys(restored) == passkeys(home.restore()) == ["ada", "bob"]


def test_an_update_brings_back_a_damaged_row_from_the_keys_own_backup(home, main):
    make(main, "ada")
    home.back_up(main)
    damage_a_row(main, 1)
    home.update(main)
    assert passkeys(main) == ["ada"] and not home.standing(main).is_partial


def test_to_allow_a_weak_pin_weakens_no_protection_without_a_word(home, monkeypatch):
    home.set_up(modes.PIN)
    assert home.restore(choices=Choices(allow_weaker=True)).store.protection.mode == modes.PIN
    monkeypatch.setattr(Owner, "can_answer_again", False)  # a script
    assert home.restore(choices=Choices(allow_weaker=True)).store.protection.mode == modes.FILE
    assert '"file" is weaker' in home.told


def test_a_new_weaker_spare_does_not_call_the_main_key_behind(home):
    spare = home.spare_of(home.set_up(modes.PIN), Choices("file", allow_weaker=True))
    assert home.standing(spare).behind() == []


def test_a_deletion_that_an_update_brings_makes_a_backup_due(home, main, spare):
    delete(main, make(main, "ada"))
    vendor.update(spare, home.back_up(main).read_bytes())
    assert home.standing(spare).backed_up is False


def test_a_backup_that_is_saved_after_a_reset_of_the_codes_is_not_covered(home, main):
    add(home, main, Account("bank", b"secret"))
    file = vendor.read_backup(main, vendor.begin_backup(main))
    (home.folder / "late.backup").write_bytes(file)
    main.store.erase(*main.store.records(Purpose.OTP).credentials())
    vendor.call(main, table.BACKUP_SAVED, b"late.backup")
    assert File.read(home.back_up(main)).summary.covers == []


def test_a_key_that_takes_in_a_backup_of_its_own_is_not_taken_for_the_spare(home, main, spare):
    home.update(main)
    make(main, "ada")
    unnoted = vendor.read_backup(main, vendor.begin_backup(main))  # as if unplugged just then
    (home.folder / "unnoted.backup").write_bytes(unnoted)
    assert "This key made that backup itself" in str(home.update(main).remarks())
    done = home.update(spare)
    assert "1 added" in str(done) and "itself" not in str(done.remarks())


def test_a_touch_that_is_off_for_an_empty_slot_reaches_no_twin(home, main, spare):
    set_touch(main, 0)
    home.carry(main, spare)
    OpenPgpKey().make(spare, PIN, "mail")
    assert touch_of(spare) == Touch()


def test_of_two_copies_of_an_account_the_one_with_a_touch_is_shown(home, main, spare):
    add(home, main, Account("bank", b"the same", touch=False))
    home.do(main, lambda session: Otp(session).rename(Account("bank", b""), "savings"))
    add(home, spare, Account("bank", b"the same"))
    home.carry(spare, main)
    [shown] = home.do(main, lambda session: Otp(session).accounts())
    assert shown.account.touch


def test_a_restore_of_an_earlier_file_undoes_no_rename_on_a_twin(home, main):
    made = make(main, "ada")
    old = home.back_up(main)
    rename(main, made, "ada", "zoe")
    home.back_up(main)
    home.update(restored := home.restore(old))
    assert passkeys(restored) == ["zoe"]


def test_a_restore_takes_the_protection_of_a_stronger_twin_whose_backup_is_covered(home, main):
    home.spare_of(main, Choices("pin"))
    home.update(main, choices=Choices(allow_weaker=True))
    assert home.restore().store.protection.mode == modes.PIN


def test_large_blobs_that_a_merge_has_taken_past_the_limit_can_be_rewritten(
    home, main, spare, monkeypatch
):
    def blobs(key):
        return LargeBlobs(key.ctap, key.protocol, key.token(PERMISSION.LARGE_BLOB_WRITE))

    monkeypatch.setattr("qey.ctap.large_blobs.MAX_ARRAY_SIZE", 300)
    for key, name in ((main, b"1"), (spare, b"2")):
        blobs(key).put_blob(name * 32, os.urandom(200))
    home.carry(spare, main)
    blobs(main).put_blob(b"1" * 32, shorter := os.urandom(190))
    assert blobs(main).get_blob(b"1" * 32) == shorter
    with fails(ERR.LARGE_BLOB_STORAGE_FULL):
        blobs(main).put_blob(b"3" * 32, b"more")


def test_an_update_that_no_key_could_hold_changes_nothing(home, main, spare, monkeypatch):
    monkeypatch.setattr("qey.storage.backups.writing.MOST_ROWS", 1)
    make(main, "ada")
    make(spare, "bob")
    file = home.back_up(main).read_bytes()
    with fails(ERR.KEY_STORE_FULL):
        vendor.update(spare, file)
    assert spare.faults.pop().startswith("No key can hold")
    assert passkeys(spare) == ["bob"]
