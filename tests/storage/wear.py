"""A key whose card is damaged, used some more, rescued and restored.

``python -m tests.storage.wear KIND COUNT SEED`` tries that many places of one kind of damage.
"""

import contextlib
import hashlib
import os
import random
import re
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path
from unittest import mock

from fido2.ctap import CtapError

from qey.storage import health
from qey.storage.backups import snapshot
from qey.storage.backups.archive import Rescued
from qey.storage.errors import StoreError
from qey.storage.medium import row
from qey.storage.store import Store
from tests.support.commands import snapshot as files_of
from tests.support.rig import CoreRig, descriptor, verify

PAGE = 4096
BLOB = random.Random(0).randbytes(9000)
BLOB += hashlib.sha256(BLOB).digest()[:16]


@contextlib.contextmanager
def seeded_secrets():
    """Give a store the same bytes in every run, so that a seed always names the same damage."""
    with mock.patch("os.urandom", random.Random(0).randbytes):
        yield


class Worn:
    """A store of 40 passkeys and a large blob, and where in the database each of them lies."""

    def __init__(self, scratch):
        self.scratch = scratch
        with seeded_secrets(), contextlib.closing(CoreRig(scratch / "whole")) as core:
            self.second_factor = core.register()
            made = [core.passkey(rp=_site(n)) for n in range(46)]
            for each in made[40:]:
                vault = core.store.credentials.vault()
                vault.delete(vault.passkey_by_id(descriptor(each)["id"]))
            core.store.large_blob.write(BLOB)
        self.passkeys = {_site(n): each for n, each in enumerate(made[:40])}
        self.deleted = {_site(n): each for n, each in enumerate(made[40:], 40)}
        self.data = (scratch / "whole/passkeys.db").read_bytes()
        with contextlib.closing(sqlite3.connect(scratch / "whole/passkeys.db")) as database:
            rows = database.execute("SELECT packed FROM passkey ORDER BY position").fetchall()
            [(sealed,)] = database.execute("SELECT value FROM item WHERE name = 'large blob'")
            notes = database.execute("SELECT name, value FROM item WHERE name GLOB 'history/*'")
            notes = [name.encode() + value for name, value in notes]
        self.note_places = [range(at := self.data.index(it), at + len(it)) for it in notes]
        starts = [self.data.index(packed) for (packed,) in rows]
        self.places = {
            site: range(at, at + row.SIZE) for site, at in zip(self.passkeys, starts, strict=True)
        }
        start = self.data.index(sealed[:16])
        overflow = {self.data.find(sealed[at : at + 16]) // PAGE for at in range(2000, 9000, 500)}
        self.blob_places = [range(start - 30, start + 900)]
        self.blob_places += [range(page * PAGE, (page + 1) * PAGE) for page in overflow]

    def try_out(self, damage, hit, *, doctor_sees_more=False):
        """``damage`` takes the database's path, and ``hit`` is the range of bytes that it harms."""
        card, new = self.scratch / "card", self.scratch / "new"
        for directory in (card, new):
            shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(self.scratch / "whole", card)
        damage(card / "passkeys.db")

        before = files_of(card) if not doctor_sees_more else None
        healthy = not health.examine(card, None).problems
        assert before is None or files_of(card) == before, "the doctor changed the store"
        works, added = self._use(card)
        doctor_sees_more |= any(_meet(place, hit) for place in self.note_places)  # for twins
        assert healthy == works or (doctor_sees_more and works), f"doctor {healthy}, key {works}"

        with Store.open(new) as store:
            store.restorer.restore_card(Rescued(snapshot.take(card, None).contents, 0), 0)
        kept = {
            site: made for site, made in self.passkeys.items() if not _meet(self.places[site], hit)
        }
        with contextlib.closing(CoreRig(new)) as core:
            verify(self.second_factor, core.sign_in(self.second_factor))
            for site, made in (kept | added).items():
                verify(made, core.sign_in(rp=site))
            self._require_deleted(core)
            if not any(_meet(place, hit) for place in self.blob_places):
                assert core.store.large_blob.read() == BLOB
        assert health.examine(new, None).problems == []
        return works

    def _use(self, card):
        """Whether everything worked, and the passkeys that the key acknowledged."""
        added, works = {}, True
        try:
            core = CoreRig(card)
        except StoreError:
            return False, added
        with contextlib.closing(core):
            for site in [*self.passkeys, *(f"new{n}.example" for n in range(12))]:
                try:
                    if site in self.passkeys:
                        verify(self.passkeys[site], core.sign_in(self.passkeys[site], rp=site))
                        verify(self.passkeys[site], core.sign_in(rp=site))  # which needs its row
                    else:
                        added[site] = core.register(rp=site, rk=True)
                except CtapError:
                    works = False
            try:
                works &= core.ctap.large_blobs(0, get=10)[1] == BLOB[:10]
            except CtapError:
                works = False
            verify(self.second_factor, core.sign_in(self.second_factor))
            self._require_deleted(core)
        assert not any("A request failed" in fault for fault in core.faults), core.faults
        return works, added

    def _require_deleted(self, core):
        for site, made in self.deleted.items():
            with contextlib.suppress(CtapError):
                assert not core.sign_in(made, rp=site), "a deleted passkey has signed"

    # The kinds of damage. Each returns whether the key still worked in full.

    def flip(self, at, bit):
        def damage(path):
            data = bytearray(path.read_bytes())
            data[at] ^= 1 << bit
            path.write_bytes(data)

        return self.try_out(damage, range(at, at + 1))

    def header(self, chance):
        return self.flip(chance.randrange(108), chance.randrange(8))

    def schema(self, chance):
        start = self.data.index(b"indexsqlite_autoindex_item_1") - 10
        return self.flip(chance.randrange(start, PAGE), chance.randrange(8))

    def page_header(self, chance):
        page = chance.randrange(1, len(self.data) // PAGE)
        return self.flip(page * PAGE + chance.randrange(24), chance.randrange(8))

    def anywhere(self, chance):
        at = chance.choice([at for at, byte in enumerate(self.data) if byte])
        return self.flip(at, chance.randrange(8))

    def note(self, chance):
        """In the note of a deletion, or in the index by which it is found."""
        start = chance.choice([each.start() for each in re.finditer(b"history/", self.data)])
        return self.flip(start + chance.randrange(len(self.note_places[0])), chance.randrange(8))

    def garbage_sector(self, chance):
        at = chance.randrange(0, len(self.data), 512)
        data = self.data[:at] + chance.randbytes(512) + self.data[at + 512 :]
        return self.try_out(lambda path: path.write_bytes(data), range(at, at + 512))

    def cut_short(self, chance):
        at = chance.randrange(len(self.data))
        return self.try_out(lambda path: os.truncate(path, at), range(at, len(self.data)))

    def cut_in_commit(self, chance):
        """With a flipped bit in the journal, half of the time."""

        def damage(path):
            leave_hot_journal(path, rows=chance.randrange(8, 40))
            if chance.random() < 0.5:
                journal = path.with_name("passkeys.db-journal")
                data = bytearray(journal.read_bytes())
                data[chance.randrange(28)] ^= 1 << chance.randrange(8)
                journal.write_bytes(data)

        return self.try_out(damage, range(0))

    def unreadable_sector(self, chance):
        """It needs bad_sector.c. The key never reads a free page, and the doctor reads them all."""
        at = chance.randrange(0, len(self.data), 512)

        def damage(path):
            os.environ["BAD_SECTOR"] = f"{path}:{at}"
            assert health.examine(path.parent, None).problems

        return self.try_out(damage, range(at, at + 512), doctor_sees_more=True)


def leave_hot_journal(path, rows):
    """The files as an unplug leaves them when some pages of a commit have reached the database."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        before = path.read_bytes()
        database.executescript("PRAGMA secure_delete = ON; PRAGMA cache_size = 1; BEGIN")
        database.execute("DELETE FROM passkey WHERE position <= ?", (rows,))
        database.execute("INSERT INTO item VALUES (0, 'ballast', zeroblob(100000))")
        files = files_of(path.parent)
    assert files[path.name] != before
    for name, content in files.items():
        path.with_name(name).touch(0o600)
        path.with_name(name).write_bytes(content)


def _site(number):
    return f"site{number}.example"


def _meet(one, other):
    return max(one.start, other.start) < min(one.stop, other.stop)


def run(worn, kind, count, seed):
    """Return how many of the places harmed the key."""
    harmed = 0
    for number in range(count):
        try:
            harmed += not getattr(worn, kind)(random.Random(f"{seed}/{number}"))
        except Exception as error:
            raise AssertionError(f"{kind}, seed {seed}, place {number}") from error
    return harmed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        print(run(Worn(Path(directory).resolve()), sys.argv[1], int(sys.argv[2]), sys.argv[3]))
