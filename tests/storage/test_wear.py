"""Only rows that are themselves hit are lost, and the doctor's verdict is the key's."""

import contextlib
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from qey.storage import health
from qey.storage.backups import snapshot
from tests.storage import wear
from tests.support import commands, preload
from tests.support.rig import CoreRig, verify

PASSPHRASE = "six random words would be better\n"


@pytest.fixture(scope="module")
def worn(tmp_path_factory):
    return wear.Worn(tmp_path_factory.mktemp("wear"))


@pytest.fixture
def bad_sector(tmp_path_factory):
    """Made for each test, so that this environment has that test's own folder for backups."""
    source = Path(__file__).with_name("bad_sector.c")
    return preload.environment(source, tmp_path_factory.mktemp("preload"))


@pytest.fixture
def card(worn, tmp_path):
    return shutil.copytree(worn.scratch / "whole", tmp_path.resolve() / "card")


@pytest.mark.parametrize(
    "kind",
    [
        *("header", "schema", "page_header", "anywhere", "note"),
        *("garbage_sector", "cut_short", "cut_in_commit"),
    ],
)
def test_seeded_damage(worn, kind):
    assert wear.run(worn, kind, count=16, seed=1) > 0


@pytest.mark.parametrize(("at", "bit"), [(47, 0), (47, 3), (63, 0), (63, 1), (4096, 3)])
def test_bits_that_make_sqlite_give_up_or_go_astray(worn, at, bit):
    assert not worn.flip(at, bit)


def test_seeded_unreadable_sectors(bad_sector):
    command = [sys.executable, "-m", "tests.storage.wear", "unreadable_sector", "16", "1"]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, env=bad_sector, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 8


def test_damage_while_the_key_runs_is_not_written_into(worn, card):
    with contextlib.closing(CoreRig(card)) as core:
        core.passkey()
        with (card / "passkeys.db").open("r+b") as file:
            file.seek(4096)
            file.write(bytes([worn.data[4096] ^ 8]))
        for _ in range(12):
            core.passkey()
    assert len(snapshot.take(card, None).contents.rows) >= 40 + 13


def rescue(worn, card, tmp_path, run):
    done = run("backup", tmp_path / "rescue", "--state", card)
    assert done.returncode == 0 and "40 passkeys" in done.stdout, done
    assert "Traceback" not in done.stderr + run("doctor", "--state", card).stderr
    commands.qey("restore", tmp_path / "rescue", "--state", tmp_path / "new", input=PASSPHRASE)
    with contextlib.closing(CoreRig(tmp_path / "new")) as core:
        for site, made in worn.passkeys.items():
            verify(made, core.sign_in(rp=site))
        assert core.store.large_blob.read() == wear.BLOB


def test_the_commands_rescue_past_an_unreadable_first_sector(worn, card, tmp_path, bad_sector):
    env = bad_sector | {"BAD_SECTOR": f"{card}/passkeys.db:0"}
    rescue(worn, card, tmp_path, lambda *words: commands.qey(*words, input=PASSPHRASE, env=env))


def test_the_commands_rescue_a_read_only_card_cut_in_a_commit(worn, card, tmp_path):
    mount = ["unshare", "--mount", "sh", "-c", 'mount -o bind,ro "$0" "$0" && exec "$@"', card]
    if sys.platform != "linux" or subprocess.run([*mount, "true"]).returncode:
        pytest.skip("A read-only mount needs root on Linux.")

    def run(*words):
        command = [*mount, sys.executable, "-m", "qey", *words]
        return subprocess.run(command, input=PASSPHRASE, capture_output=True, text=True)

    wear.leave_hot_journal(card / "passkeys.db", rows=30)
    rescue(worn, card, tmp_path, run)
    assert "read-only" in run("doctor", "--state", card).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot lock a directory.")
def test_the_doctor_sees_no_damage_beside_a_busy_key(tmp_path):
    started, stop = threading.Event(), threading.Event()

    def keep_busy():
        with contextlib.closing(CoreRig(tmp_path)) as core:
            while not stop.is_set():
                core.passkey()
                core.config().toggle_always_uv()
                core.config().toggle_always_uv()
                started.set()

    key = threading.Thread(target=keep_busy)
    key.start()
    try:
        assert started.wait(60)
        verdicts = [health.examine(tmp_path, None) for _ in range(40)]
    finally:
        stop.set()
        key.join()
    assert not [each for verdict in verdicts for each in verdict.problems if "damaged" in each]
