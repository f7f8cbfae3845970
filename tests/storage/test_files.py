"""What lies on the card, and what happens when it is not what was written."""

import contextlib
import hashlib
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from qey.storage import health
from qey.storage.backups import snapshot
from qey.storage.contents.counter import COUNTER_MAX
from qey.storage.errors import StoreError
from qey.storage.medium import disk
from qey.storage.medium.vital import VitalFiles
from qey.storage.store import Store
from tests.support import commands
from tests.support.rig import ERR, PIN, RP, CoreRig, creation, descriptor, fails, sha256, verify


def sql(directory, statement):
    with contextlib.closing(sqlite3.connect(directory / "passkeys.db")) as database, database:
        return database.execute(statement).fetchall()


def damage_sector(path, sector):
    with path.open("r+b") as file:
        file.seek(sector * 512)
        file.write(bytes(512))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits.")
def test_permissions(tmp_path):
    tmp_path.chmod(0o755)
    with contextlib.closing(CoreRig(tmp_path)) as core:
        core.passkey()
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}
    tmp_path.chmod(0o1777)
    with pytest.raises(StoreError, match="shared by all users"):
        Store.open(tmp_path)


def test_no_site_or_name_can_be_read_or_measured(core):
    user = {"id": b"the-user-handle", "name": "the-user-name", "displayName": "The Display Name"}
    made = core.passkey(user=user, extensions={"credBlob": b"the-cred-blob"})
    core.passkey(rp="a.b")
    core.config().set_min_pin_length(rp_ids=[RP])
    card = b"".join(commands.snapshot(core.directory).values())
    texts = [RP, PIN, user["name"], user["displayName"], "the-user-handle", "the-cred-blob"]
    for secret in [*map(str.encode, texts), sha256(RP), sha256(PIN)[:16], descriptor(made)["id"]]:
        assert secret not in card
    assert len(sql(core.directory, "SELECT DISTINCT length(packed) FROM passkey")) == 1


def test_the_largest_passkey_fits_its_row(core):
    user = {"id": bytes(64), "name": "n" * 64, "displayName": "d" * 64}
    core.passkey(rp="r" * 999, user=user, extensions={"credBlob": bytes(32)})
    assert core.sign_in(rp="r" * 999, uv=True).user == user


def test_deleted_and_reset_rows_are_overwritten(core):
    made = [core.passkey() for _ in range(2)]
    rows = [row for (row,) in sql(core.directory, "SELECT packed FROM passkey")]
    core.credman().delete_cred(descriptor(made[0]))
    card = (core.directory / "passkeys.db").read_bytes()
    assert [row in card for row in rows] == [False, True]
    core.ctap.reset()
    assert rows[1] not in (core.directory / "passkeys.db").read_bytes()


def rewrite_record(directory, **changes):
    vital = VitalFiles(directory, None)
    vital.save(vital.record._replace(**changes))


def newer_database(directory):
    rewrite_record(directory, database_version=2)
    sql(directory, "PRAGMA user_version = 2")


def newer_vital(directory):
    content = bytearray((directory / "vital.1").read_bytes()[:-32])
    content[9] = 99
    (directory / "vital.1").write_bytes(content + hashlib.sha256(content).digest())


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda d: [damage_sector(d / f"vital.{n}", 1) for n in (0, 1)], "Both copies"),
        (lambda d: [(d / f"vital.{n}").unlink() for n in (0, 1)], "Both copies"),
        (lambda d: [(d / f"vital.{n}").write_bytes(b"") for n in (0, 1)], "Both copies"),
        (lambda d: (d / "passkeys.db").unlink(), "is missing"),
        (lambda d: (d / "passkeys.db").write_bytes(b""), "is empty"),
        (lambda d: damage_sector(d / "passkeys.db", 0), "is damaged"),
        (lambda d: sql(d, "PRAGMA user_version = 2"), "is damaged"),  # the record says 1
        (newer_database, "passkeys.db has format version 2"),
        (newer_vital, "format version 99"),
    ],
)
def test_an_unreadable_or_newer_store_stops_the_key_untouched(core, harm, message):
    core.passkey()
    core.close()
    harm(core.directory)
    before = commands.snapshot(core.directory)
    result = commands.qey("run", "--transport", "udp", "--port", 0, "--state", core.directory)
    assert message in commands.refusal(result)
    assert commands.snapshot(core.directory) == before


@pytest.mark.parametrize("name", ["vital.0", "vital.1"])
def test_a_damaged_vital_sector_loses_nothing_and_is_mended(core, name):
    made = core.register_u2f()
    for sector in range(8):
        core.token()
        with fails(ERR.PIN_INVALID):
            core.token(pin="wrong")
        count = core.sign_in(made).auth_data.counter
        damage_sector(core.directory / name, sector)
        assert name in health.examine(core.directory, None).problems[0]
        core.replug()
        assert core.pin.get_pin_retries()[0] == 7
        assert health.examine(core.directory, None).problems == []
        assert core.sign_in(made).auth_data.counter > count


@pytest.mark.parametrize(
    "change",
    ["packed = zeroblob(length(packed))", "packed = 'text'", "cred_protect = 1", "account = x'00'"],
)
def test_a_damaged_row_costs_only_the_listing_of_that_passkey(core, change):
    made = [core.passkey(extensions={"credProtect": 2}) for _ in range(3)]
    sql(core.directory, f"UPDATE passkey SET {change} WHERE position = 2")
    core.replug()
    with fails(ERR.PUAT_REQUIRED):
        core.sign_in(made[1])
    core.token()
    verify(made[1], core.sign_in(made[1]))  # its id is enough, where the site names it
    with fails(ERR.NO_CREDENTIALS):
        core.sign_in()  # lowering credProtect in the file reveals nothing
    first = core.sign_in(uv=True)
    assert first.number_of_credentials == 2
    verify(made[2], first)
    verify(made[0], core.ctap.get_next_assertion())
    assert len(core.credman().enumerate_creds(sha256(RP))) == 2
    found = health.examine(core.directory, None)
    assert (found.passkeys, found.damaged_passkeys, len(found.problems)) == (2, 1, 1)


def test_a_passkey_that_cannot_be_looked_up_is_not_called_absent(core):
    passkey, other = core.passkey(), core.register()
    [(page,)] = sql(core.directory, "SELECT rootpage FROM sqlite_master WHERE name = 'passkey'")
    damage_sector(core.directory / "passkeys.db", (page - 1) * 8)
    core.replug()
    for request in (
        lambda: core.sign_in(passkey),
        lambda: core.register(exclude_list=[descriptor(passkey)]),
        lambda: core.credman().delete_cred(descriptor(passkey)),
    ):
        with fails(ERR.OTHER):
            request()
    verify(other, core.sign_in(passkey, other))


def test_doctor_reports_a_damaged_row(core):
    core.passkey()
    sql(core.directory, "UPDATE passkey SET packed = x'00'")
    result = commands.qey("doctor", "--state", core.directory)
    assert result.returncode == 1 and "1 passkey, key or account is damaged" in result.stdout


def test_whichever_database_sector_is_damaged_the_rest_can_be_saved(blank_core, tmp_path):
    for _ in range(12):
        blank_core.passkey()
    ring = blank_core.store.pin.ring
    blank_core.close()
    copy = tmp_path / "copy"
    for sector in range((blank_core.directory / "passkeys.db").stat().st_size // 512):
        shutil.copytree(blank_core.directory, copy, dirs_exist_ok=True)
        damage_sector(copy / "passkeys.db", sector)
        saved = snapshot.take(copy, None).contents
        assert saved.record.ring == ring
        assert len(saved.rows) >= 10, sector  # one sector overlaps two rows at most

        # A registration on the damaged store is refused, or it works and displaces no other.
        with contextlib.suppress(StoreError), contextlib.closing(CoreRig(copy)) as core:
            if core.status(0x01, creation(p7={"rk": True})) == 0:
                assert len(snapshot.take(copy, None).contents.rows) > len(saved.rows), sector
            core.ctap.reset()
            verify(core.passkey(), core.sign_in())


def test_the_counter_reserves_blocks_and_never_wraps(core, monkeypatch):
    syncs = []
    monkeypatch.setattr(os, "fsync", syncs.append)
    counts = [core.store.counter.next() for _ in range(5000)]
    assert counts == sorted(set(counts)) and len(syncs) <= 5000 / 50

    made = core.register_u2f()
    rewrite_record(core.directory, counter_ceiling=COUNTER_MAX - 20)
    core.replug()
    with pytest.raises(StoreError, match="used up"):
        for _ in range(21):
            assert core.store.counter.next() <= COUNTER_MAX
    core.replug()
    with fails(ERR.OTHER):
        core.sign_in(made)
    core.ctap.reset()
    assert core.store.counter.next() <= 8


def test_volatile_storage_is_refused(tmp_path):
    if sys.platform == "win32":
        pytest.skip("The mount table is Linux's.")
    mounts = tmp_path / "mounts"
    mounts.write_text("overlay / overlay rw 0 0\n/dev/mmcblk0p3 /the\\040card ext4 rw 0 0\n")
    disk.require_durable(tmp_path.parents[-1] / "the card" / "qey", mounts)
    with pytest.raises(StoreError, match="forgets everything"):
        disk.require_durable(tmp_path, mounts)


def test_a_position_is_never_used_twice(core):
    made = core.passkey()
    core.credman().delete_cred(descriptor(made))
    core.replug()
    core.passkey()
    assert sql(core.directory, "SELECT position FROM passkey") == [(2,)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"counter_ceiling": COUNTER_MAX}, "counter is used up"),
        ({"pin_retries": 0}, "Second factors still work"),
        ({"pin_retries": 0, "always_uv": True}, "signs nothing"),
        ({"sealed_secret": None, "always_uv": True}, "has none"),
    ],
)
def test_the_doctor_fails_a_key_that_cannot_start_or_sign(core, changes, message):
    rewrite_record(core.directory, **changes)
    result = commands.qey("doctor", "--state", core.directory)
    assert result.returncode == 1 and message in result.stdout


def test_a_passkey_can_be_deleted_from_a_full_card(tmp_path):
    mount = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=1m card "$0" && exec "$@"']
    if sys.platform != "linux" or subprocess.run([*mount, tmp_path, "true"]).returncode:
        pytest.skip("A small file system needs root on Linux.")
    program = f"from {__name__} import *; fill_and_delete(Path({str(tmp_path)!r}))"
    subprocess.run(
        [*mount, tmp_path, sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=True
    )


def fill_and_delete(card):
    with contextlib.closing(CoreRig(card / "key")) as core:
        core.pin.set_pin(PIN)
        made = [core.passkey() for _ in range(30)]
        with (card / "ballast").open("wb", buffering=0) as ballast:
            for each in made[:-1]:
                with pytest.raises(OSError, match="No space"):
                    while True:
                        ballast.write(bytes(4096))
                with fails(ERR.KEY_STORE_FULL):
                    core.passkey()
                core.credman().delete_cred(descriptor(each))
        verify(made[-1], core.sign_in())
        assert "card is full" in health.examine(core.directory, None).problems[0]
        core.ctap.reset()
    assert sql(card / "key", "SELECT * FROM passkey") == []


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits.")
def test_the_doctor_sees_a_file_that_the_key_cannot_write(core):
    (core.directory / "vital.0").chmod(0o400)
    assert "cannot write" in health.examine(core.directory, None).problems[0]


def test_an_empty_key_with_a_damaged_database_gets_advice_that_works(blank_core):
    blank_core.close()
    damage_sector(blank_core.directory / "passkeys.db", 0)
    with pytest.raises(StoreError, match="delete that file"):
        blank_core.replug()
    (blank_core.directory / "passkeys.db").unlink()
    blank_core.replug()
    verify(blank_core.passkey(), blank_core.sign_in())
