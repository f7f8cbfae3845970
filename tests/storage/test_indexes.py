"""SQLite's indexes have no checksum. A damaged one may hide a row, but never gives a wrong one."""

import contextlib
import functools
import hashlib
import os
import sqlite3
from collections import Counter

import cbor2
import pytest

from qey.shared.kinds import Purpose
from qey.shared.recovery_code import RecoveryCode
from qey.storage.contents.credential import CredProtect
from qey.storage.contents.records import SealedRecord
from qey.storage.errors import StoreDamaged
from qey.storage.store import Store
from tests.storage.wear import PAGE, seeded_secrets
from tests.support import vendor
from tests.support.rig import ERR, PIN, CoreRig, descriptor, fails, sha256, verify

CODE = RecoveryCode(b"c" * 20)
BLOB = cbor2.dumps([{1: bytes(32), 2: bytes(12), 3: 16}])
BLOB += hashlib.sha256(BLOB).digest()[:16]
SITES = ["bank.example", "shop.example", "news.example"]
RECORDS = [(Purpose.CHALLENGE, b"\1"), (Purpose.CHALLENGE, b"\2"), (Purpose.SETTING, b"\1")]


def backing_up(directory):
    return contextlib.closing(CoreRig(directory, recovery=CODE.recipient()))


def flip_in_index(directory, entry, mask):
    """Flip bits of the one index entry that ends with these bytes. ``mask`` is for their end."""
    path = directory / "passkeys.db"
    data = bytearray(path.read_bytes())
    [page] = (each for each in index_pages(path) if entry in data[each.start : each.stop])
    end = data.index(entry, page.start) + len(entry)
    for at, bits in enumerate(mask, end - len(mask)):
        data[at] ^= bits
    path.write_bytes(data)


def index_pages(path):
    """Where the indexes lie in a database so small that each has one page."""
    roots = query(path, "SELECT rootpage FROM sqlite_master WHERE type = 'index'")
    return [range((root - 1) * PAGE, root * PAGE) for (root,) in roots]


def query(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def site_index(directory, position):
    select = f"SELECT rp FROM passkey WHERE position = {position}"
    return query(directory / "passkeys.db", select)[0][0]


# Through CTAP. An entry of the index by site ends with the site, credProtect and the position, and
# SQLite stores no byte for a number that is 1.


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_a_site_never_gets_the_passkey_of_another(tmp_path, cheap_pins, protect):
    with contextlib.closing(CoreRig(tmp_path, protect)) as key:
        key.pin.set_pin(PIN)
        _, shop, news = (key.passkey(rp=site) for site in SITES)
        flip_in_index(tmp_path, site_index(tmp_path, 2) + b"\2", b"\1")
        key.replug()
        with fails(ERR.NO_CREDENTIALS):
            key.sign_in(rp="shop.example", uv=True)
        assert key.credman().enumerate_creds(sha256("shop.example")) == []
        verify(shop, key.sign_in(shop, rp="shop.example", uv=True))
        verify(news, key.sign_in(rp="news.example", uv=True))


@pytest.mark.parametrize("level", [CredProtect.OPTIONAL_WITH_LIST, CredProtect.REQUIRED])
def test_a_passkey_that_needs_the_pin_never_signs_without_it(core, level):
    core.passkey(rp="bank.example")
    made = core.passkey(extensions={"credProtect": level})
    flip_in_index(core.directory, site_index(core.directory, 2) + bytes([level, 2]), b"\2\0")
    core.replug()
    core.token()
    with fails(ERR.NO_CREDENTIALS):
        core.sign_in()
    verify(made, core.sign_in(uv=True))


@pytest.mark.parametrize("newest", ["passkey", "large blob"])
def test_what_an_index_hides_is_not_called_backed_up_until_it_is(tmp_path, cheap_pins, newest):
    card = tmp_path / "card"
    with seeded_secrets(), backing_up(card) as key, backing_up(tmp_path / "new") as new:
        key.passkey(rp="bank.example")
        vendor.backup(key)
        if newest == "passkey":
            made = key.passkey()
            entry = key.store.epoch.to_bytes(8) + site_index(card, 2)
            flip_in_index(card, entry, b"\x80" + bytes(23))
        else:
            key.store.large_blob.write(BLOB)
            flip_in_index(card, b"large blob", b"\1")
        key.replug()
        assert vendor.is_backed_up(key) is False
        file = vendor.backup(key)
        assert vendor.is_backed_up(key)
        vendor.restore(new, file, CODE, pin=PIN)
        if newest == "passkey":
            verify(made, new.sign_in(uv=True))
        else:
            assert new.store.large_blob.read() == BLOB


# Every bit


class Card:
    """A store with a few of everything, and one passkey that is newer than its backup."""

    def __init__(self, directory, more_passkeys=0):
        self.directory = directory
        with seeded_secrets(), backing_up(directory) as key:
            self._fill(key, more_passkeys)
        self.path = directory / "passkeys.db"
        self.data = self.path.read_bytes()
        self.truth = self.answers()

    def _fill(self, key, more_passkeys):
        sites = [*SITES, SITES[0], *(f"site{n}.example" for n in range(more_passkeys))]
        made = [
            (site, key.passkey(rp=site, extensions={"credProtect": number % 2 + 1}))
            for number, site in enumerate(sites)
        ]
        for purpose, handle in RECORDS:
            key.store.records(purpose).put(SealedRecord(handle, "", os.urandom(8), label=b"label"))
        vault = key.store.credentials.vault()
        vault.delete(vault.passkey_by_id(descriptor(made[2][1])["id"]))
        vendor.backup(key)
        made.append((SITES[2], key.passkey(rp=SITES[2])))
        self.ids = [(descriptor(each)["id"], sha256(site)) for site, each in made]

    def answers(self):
        """What each question finds, as a multiset. Damage may make any of them find less."""
        answers = {}
        with contextlib.suppress(StoreDamaged), Store.open(self.directory) as store:
            store.recovery_codes.name_file(CODE.recipient())
            for question, ask in self._questions(store):
                with contextlib.suppress(StoreDamaged):
                    answers[question] = Counter(filter(None, ask()))
        return answers

    def _questions(self, store):
        vault = store.credentials.vault()
        yield "all passkeys", vault.passkeys
        for site in SITES:
            yield site, lambda site=site: vault.passkeys_of(sha256(site))
        for number, (id, site) in enumerate(self.ids):
            yield f"id {number}", lambda id=id, site=site: _ids([vault.find(id, site)])
            yield f"row of id {number}", lambda id=id: [vault.passkey_by_id(id)]
        for purpose, handle in RECORDS:
            records = store.records(purpose)
            yield (purpose, "all"), records.__iter__
            yield (purpose, "labels"), lambda it=records: it.labels().items()
            yield (purpose, handle), lambda it=records, handle=handle: [it.get(handle)]
            rows = functools.partial(vault.rows_for, purpose.rp_id_hash, handle, with_aside=True)
            yield (purpose, handle, "rows"), rows
        yield "is backed up", lambda: [not store.backups.unsaved().parts()]

    def wrong_answers(self, at, bit):
        """List the questions that find what they should not, once this bit has flipped."""
        data = bytearray(self.data)
        data[at] ^= 1 << bit
        self.path.write_bytes(data)
        return [each for each, found in self.answers().items() if found - self.truth[each]]


def _ids(found):
    return [each.id for each in found if each]


def test_no_bit_of_an_index_makes_the_store_give_a_wrong_answer(tmp_path):
    card = Card(tmp_path)
    empty = [question for question, found in card.truth.items() if not found]
    assert empty == ["id 2", "row of id 2", "is backed up"]
    used = [at for page in index_pages(card.path) for at in page if card.data[at]]
    wrong = {(at, bit): card.wrong_answers(at, bit) for at in used for bit in range(8)}
    assert {place: each for place, each in wrong.items() if each} == {}
