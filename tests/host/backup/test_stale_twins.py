"""Twins that have drifted apart, updated in either direction and around a restore."""

import pytest
from fido2.ctap2 import LargeBlobs

from qey.host.client.otp import Otp
from qey.host.client.smart_card import SmartCard
from qey.host.folders.standing import Standing
from qey.shared.kinds import Purpose
from qey.shared.otp import Account
from qey.shared.vendor import table
from tests.host.support import qey
from tests.support import vendor
from tests.support.card import DECRYPT, OATH, OPENPGP, PW3, SIGN, InReader
from tests.support.rig import PERMISSION, PIN
from tests.support.twins import SPARE_PIN, effects


def blob(twins, key, value=None):
    if value:
        token = key.token(PERMISSION.LARGE_BLOB_WRITE, pin=twins.pin_of(key))
        LargeBlobs(key.ctap, key.protocol, token).write_blob_array([{1: value}])
    return {each[1] for each in LargeBlobs(key.ctap).read_blob_array()}


def add(twins, key, *names, is_hotp=False):
    twins.at(key, Otp.add, [Account(name, name.encode(), is_hotp) for name in names])


def rename(twins, old, new):
    twins.at(twins.main, Otp.rename, twins.at(twins.main, Otp.find, old), new)


def touch_lasts(twins, key):
    key.token(pin=twins.pin_of(key))
    return vendor.call(key, table.LIST_OPENPGP).slots[0].touch.lasts


def counters(key):
    return {record.name: record.counter for record, _ in key.store.records(Purpose.OTP)}


@pytest.mark.parametrize("spare_is_backed_up", [False, True])
def test_always_uv_is_on_where_it_is_unknown_which_came_last(twins, spare_is_backed_up):
    twins.main.config().toggle_always_uv()
    twins.update()
    twins.main.config().toggle_always_uv()
    twins.spare.config(pin=SPARE_PIN).toggle_always_uv()
    twins.back_up()
    twins.main.config().toggle_always_uv()
    on = twins.back_up()
    for _ in range(3 * spare_is_backed_up):
        twins.back_up(twins.spare, SPARE_PIN)
    twins.update(on), twins.update_main()
    assert twins.main.info.options["alwaysUv"] and twins.spare.info.options["alwaysUv"]


@pytest.mark.parametrize("restored", [False, True])
def test_always_uv_is_as_it_was_set_last(twins, restored):
    for on in True, False:
        twins.main.config().toggle_always_uv()
        twins.update()
        assert twins.spare.info.options["alwaysUv"] == on
        if on:
            twins.update_main()
    twins.main.config().toggle_always_uv()
    if restored:
        twins.restore_main(twins.back_up())
    twins.update_main()
    assert twins.main.info.options["alwaysUv"]


def test_a_restored_key_keeps_its_large_blobs_from_a_spare_that_never_had_them(twins):
    blob(twins, twins.main, b"the main key's")
    twins.restore_main(twins.back_up())
    blob(twins, twins.spare, b"the spare's")
    twins.update_main()
    assert blob(twins, twins.main) == {b"the main key's", b"the spare's"}


def test_a_spare_keeps_its_large_blobs_from_a_key_that_has_gone_back(twins):
    blob(twins, twins.main, b"old")
    older = twins.back_up()
    blob(twins, twins.main, b"new")
    twins.update()
    twins.restore_main(older)
    twins.update()
    assert blob(twins, twins.spare) == {b"new"}


def test_of_a_setting_that_both_have_made_the_safer_holds(twins):
    InReader(twins.main).verify(PW3).generate(SIGN)
    twins.update()
    twins.at(twins.spare, SmartCard.let_touch_last, 300, None)
    twins.at(twins.main, SmartCard.let_touch_last, 5, None)
    twins.update_main(), twins.update()
    assert touch_lasts(twins, twins.main) == touch_lasts(twins, twins.spare) == 5


def test_a_setting_outlasts_updates_that_cross(twins):
    InReader(twins.main).verify(PW3).generate(SIGN)
    twins.update()
    for key in twins.main, twins.spare:
        twins.at(key, SmartCard.let_touch_last, 5, None)
    of_spare = twins.back_up(twins.spare, SPARE_PIN)
    twins.update(), twins.update(of_spare, twins.main, PIN), twins.update()
    assert touch_lasts(twins, twins.main) == touch_lasts(twins, twins.spare) == 5


@pytest.mark.parametrize("updated", [False, True])
def test_a_setting_from_before_a_reset_does_not_displace_a_later_one(twins, updated):
    InReader(twins.main).verify(PW3).generate(SIGN)
    twins.at(twins.main, SmartCard.let_touch_last, 300, None)
    twins.update()
    InReader(twins.main).select(OPENPGP).send(0xE6)
    if updated:
        twins.update()
    InReader(twins.main).verify(PW3).generate(SIGN)
    twins.at(twins.main, SmartCard.let_touch_last, 5, None)
    twins.update_main(), twins.update()
    assert touch_lasts(twins, twins.main) == 5


def test_a_reset_of_openpgp_on_the_spare_leaves_both_with_the_main_keys(twins):
    main, spare = InReader(twins.main), InReader(twins.spare)
    main.verify(PW3).generate(SIGN)
    twins.update()
    main.verify(PW3).generate(DECRYPT)
    spare.verify(PW3, pin=SPARE_PIN).generate(DECRYPT)
    assert twins.update().cautions.keys_aside == 1
    spare.select(OPENPGP).send(0xE6)
    assert effects(twins.update_main()) == (0, 0, 0)
    assert effects(twins.update()) == (2, 0, 0)
    held = [key.store.records(Purpose.OPENPGP).labels() for key in (twins.main, twins.spare)]
    assert held[0] == held[1] and len(held[0]) == 2


def test_a_reset_of_the_codes_which_takes_no_pin_erases_nothing_on_a_twin(twins):
    add(twins, twins.main, "bank")
    twins.update()
    InReader(twins.main).select(OATH).send(0x04, 0xDEAD)
    assert effects(twins.update()) == (0, 0, 0) and counters(twins.spare) == {"bank": 0}


def test_counting_on_one_key_and_a_rename_on_the_other_both_hold(twins):
    add(twins, twins.main, "old", "other", is_hotp=True)
    twins.update()
    for name in "old", "old", "other":
        twins.at(twins.spare, Otp.code, name)
    rename(twins, "old", "new")
    twins.update(), twins.update_main()
    assert counters(twins.main) == counters(twins.spare) == {"new": 2, "other": 1}


def test_a_rename_to_a_name_that_the_spare_has_used_loses_no_account(twins):
    add(twins, twins.main, "bb", "aa")
    twins.update()
    add(twins, twins.spare, "xx")
    rename(twins, "aa", "xx"), rename(twins, "bb", "aa")
    twins.update()
    assert counters(twins.spare).keys() == {"aa", "xx", "xx (2)"}


def test_a_restore_does_not_take_a_stale_spares_backup_for_the_main_keys(twins, tmp_path):
    twins.make(twins.main, "ann")
    twins.restore_main(twins.back_up())
    twins.make(twins.spare, "cy")
    for _ in range(2):
        of_spare = twins.back_up(twins.spare, SPARE_PIN)
    piped = qey(None, "restore", "--state", tmp_path / "new", typed=[str(twins.code), PIN])
    assert "2 passkeys" in piped.output() and f"Using {of_spare}" in piped.err
    assert twins.restore_main().held.total == 2


def test_a_restore_follows_a_deletion_that_only_the_spares_backup_has(twins):
    twins.make(twins.main, "ann")
    add(twins, twins.main, "bank")
    twins.update()
    twins.back_up()
    twins.at(twins.spare, Otp.delete, twins.at(twins.spare, Otp.find, "bank"))
    twins.back_up(twins.spare, SPARE_PIN)
    assert twins.restore_main().held.total == 1


def test_only_what_the_spare_lacks_puts_it_behind(twins):
    def spare_is_behind():
        return bool(Standing(vendor.status(twins.main)).behind())

    twins.back_up(twins.spare, SPARE_PIN)
    assert not spare_is_behind()
    twins.update_main()
    assert not spare_is_behind()
    twins.make(twins.main, "ann")
    twins.restore_main(twins.back_up())
    twins.update_main()
    assert spare_is_behind()
    twins.update()
    assert not spare_is_behind()
