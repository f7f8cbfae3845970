"""A key whose database is damaged goes on with what is intact, and says truly what is saved."""

import re

import pytest

from qey.errors import QeyError
from qey.host.backup import checking, wording
from qey.host.client.erasing import Erasing
from qey.host.client.failures import Remedy
from qey.host.client.otp import Otp
from qey.host.client.session import Session
from qey.host.folders.shelf import File
from qey.shared.otp import Account
from qey.shared.vendor import table
from qey.storage.backups import snapshot
from qey.storage.errors import StoreDamaged
from qey.storage.medium import row
from tests.host.backup.test_one_history import accounts, add, damage_a_row, set_touch
from tests.host.backup.test_over_usb import on
from tests.host.backup.test_refreshing import refreshes
from tests.properties.kinds import ChallengeSecret, OpenPgpKey
from tests.storage.test_indexes import BLOB, query
from tests.storage.wear import PAGE
from tests.support import vendor
from tests.support.household import Owner, make, passkeys, rename
from tests.support.rig import ERR, PIN, fails, verify

NAMES = [f"user{number}" for number in range(8)]  # which take two pages of the table
INDEXES = [
    "passkey_by_site",
    "sqlite_autoindex_passkey_1",
    "sqlite_autoindex_passkey_2",
    "sqlite_autoindex_item_1",
]
ACCOUNT_INDEX = INDEXES[2]
HAS_ALL = "has all that can be read"


def zero_page(directory, where):
    """Wipe the root of a table or an index that is named, or the page with a position's row."""
    path = directory / "passkeys.db"
    data = bytearray(path.read_bytes())
    if isinstance(where, int):
        start = data.index(b"QEYROW" + where.to_bytes(8)) // PAGE * PAGE
    else:
        [(root,)] = query(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{where}'")
        start = (root - 1) * PAGE
    data[start : start + PAGE] = bytes(PAGE)
    path.write_bytes(data)
    return len([*row.scan(bytes(data))])


def wear(key, where):
    """Damage a page, and return how many rows the card still has."""
    left = zero_page(key.directory, where)
    key.replug()
    key.token()
    return left


def before_a_reset(key):
    def decline(question):
        raise QeyError("no")

    owner = Owner()
    owner.confirm = decline
    with pytest.raises(QeyError, match="no"):
        Erasing(Session(None, owner, device=key), None).reset()
    return " ".join(owner.told)


def test_a_bad_page_hides_only_its_own_passkeys(main):
    made = [make(main, name) for name in NAMES]
    left = wear(main, 1)
    assert 0 < left < len(NAMES) and passkeys(main) == NAMES[-left:]
    verify(made[-1], answer := main.sign_in(uv=True))
    assert answer.number_of_credentials == left


@pytest.mark.parametrize("where", [1, "passkey", "item", *INDEXES])
def test_a_new_passkey_is_lacking_until_one_refresh_has_saved_it(home, main, where):
    for name in NAMES:
        make(main, name)
    home.back_up(main)
    make(main, "late")
    wear(main, where)
    assert re.fullmatch("lacks 1 passkey.*; the card is damaged", home.standing(main).last_backup)
    assert refreshes(home, main)
    main.replug()
    main.token()
    assert not refreshes(home, main)
    assert home.standing(main).last_backup == f"{HAS_ALL}; partial, since the card is damaged"
    assert passkeys(home.restore()) == ["late", *NAMES]


def test_a_lost_page_is_not_said_to_be_a_deletion(home, main):
    for name in NAMES:
        make(main, name)
    home.back_up(main)
    wear(main, 1)
    assert home.standing(main).last_backup.startswith("lacks perhaps the latest deletions")


def test_a_damaged_key_with_no_backup_counts_what_one_would_rescue(core):
    core.passkey(), core.passkey(rp="shop.example")
    zero_page(core.directory, "passkey_by_site")
    core.replug()
    state = vendor.status(core)
    assert state.unsaved.parts() == ["the key's secrets", "2 passkeys"] and state.damage.database


@pytest.mark.parametrize("damaged", ["an unsaved row", "the large blobs"])
def test_a_backup_is_not_said_to_hold_all_of_a_damaged_key(home, main, damaged):
    make(main, "ada")
    main.store.large_blob.write(BLOB)
    file = File.read(home.back_up(main))
    assert "holds all of it" in before_a_reset(main)
    if damaged == "an unsaved row":
        make(main, "bob")
        damage_a_row(main, 2)
    else:
        main.store._files.database.set_large_blob(bytes(64), set(), set())
    assert home.standing(main).last_backup == f"{HAS_ALL}; the card is damaged"
    assert "holds all that its damaged card still has" in before_a_reset(main)
    assert "can still be read" in checking.compared(file.summary, [file], vendor.status(main))
    with pytest.raises(QeyError, match="holds all that its damaged card still has"):
        home.restore(key=main)


def test_damaged_large_blobs_do_not_stop_refreshes(home, main):
    main.store._files.database.set_large_blob(bytes(64), set(), set())
    assert not refreshes(home, main)
    make(main, "ada")
    assert refreshes(home, main) and not refreshes(home, main)
    assert passkeys(home.restore()) == ["ada"]


def test_a_reset_does_not_advise_restoring_from_a_partial_file_alone(home, main):
    make(main, "ada"), make(main, "bob")
    home.back_up(main)
    damage_a_row(main, 1)
    home.back_up(main)
    assert before_a_reset(main).endswith("Its recovery code restores that.")
    assert passkeys(home.restore()) == ["ada", "bob"]


def test_an_update_is_advised_only_while_the_key_can_write(home, main):
    def remedies():
        home.back_up(main)
        said = wording.of_standing(vendor.status(main), home.standing(main))
        return [each.remedy for each in said]

    make(main, "ada")
    damage_a_row(main, 1)
    assert remedies() == [Remedy.UPDATE]
    wear(main, ACCOUNT_INDEX)
    assert remedies() == [None]


def test_a_rescue_deletes_no_secret_whose_successor_is_lost(home, main, spare):
    kind = ChallengeSecret(1)
    made = kind.make(main, PIN, "vault")
    home.carry(main, spare)
    kind.make(main, PIN, "vault")
    [(newest,)] = query(main.directory / "passkeys.db", "SELECT max(position) FROM passkey")
    wear(main, newest)
    home.carry(main, spare)
    for key in spare, home.restore():
        kind.prove(key, PIN, "vault", made)


@pytest.mark.parametrize("edits_before", [0, 1])
def test_an_openpgp_key_without_its_label_spoils_no_whole_copy(home, main, spare, edits_before):
    kind = OpenPgpKey()
    made = kind.make(main, PIN, "mail")
    for _ in range(edits_before):
        set_touch(main, 0)
    home.carry(main, spare)
    set_touch(main, 1)
    path = main.directory / "passkeys.db"
    path.write_bytes(path.read_bytes().replace(b"QEYLABEL", b"worn out"))
    main.replug()
    home.carry(main, spare)
    restored = home.restore()
    home.update(main)
    for key in main, spare, restored:
        kind.prove(key, PIN, "mail", made)


def test_damage_does_not_hide_that_a_change_is_unsaved(home, main):
    made = make(main, "ada")
    home.back_up(main)
    rename(main, made, "ada", "Ada")
    wear(main, "item")
    assert home.standing(main).backed_up is False and refreshes(home, main)


def test_the_pin_opens_the_codes_if_a_password_could_be_hidden(home):
    key = home.empty_key()
    add(home, key, Account("Bank:ada", b"s" * 20))  # under an older secret than the PIN's
    key.pin.set_pin(PIN)
    make(key, "ada")
    wear(key, "sqlite_autoindex_passkey_1")
    with fails(ERR.PUAT_REQUIRED):
        vendor.call(key, table.GET_OTP, "Bank:ada", 0)
    assert accounts(home, key) == {"Bank:ada"}
    assert home.do(key, lambda session: Otp(session).code("Bank:ada")).digits.isdigit()


def test_a_damaged_file_is_searched_once_however_often_the_key_is_asked(main, monkeypatch):
    make(main, "ada")
    wear(main, ACCOUNT_INDEX)
    first = vendor.status(main)
    monkeypatch.delattr(snapshot, "take_running")
    assert vendor.status(main) == first


def test_a_database_that_is_not_open_says_nothing_of_its_backup(main):
    main.store._files.database.sql.close()
    with pytest.raises(StoreDamaged):
        main.store.backups.unsaved()


def test_info_tells_of_the_damage_and_of_no_count_that_it_lacks(emulate, paper):
    key = emulate("--recovery", paper.file)
    key.passkey()
    on(key, "backup")
    assert "One-time codes" in on(key, "info").stdout
    key.emulator.unplug()
    zero_page(key.emulator.state, "passkey_by_site")
    key.replug()
    shown = on(key, "info")
    assert "; the card is damaged" in shown.stdout and "qey doctor" in shown.stderr
    assert "One-time codes" not in shown.stdout
