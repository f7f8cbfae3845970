"""The counter across restores, on a clock that the test holds."""

import random

import pytest

from qey.storage.backups import snapshot
from qey.storage.backups.backup import Backup
from qey.storage.contents import counter
from qey.storage.errors import StoreError
from qey.storage.store import Store

NOW = 1_800_000_000
HOUR, DAY = 3600, 86_400


@pytest.mark.parametrize("seed", range(4))
def test_it_rises_whichever_backup_is_restored(tmp_path, seed):
    """Restores are an hour or more apart, with ten plug-ins and sign-ins in each such hour."""
    chance, now, highest, backups = random.Random(seed), NOW, 0, []
    for life in range(8):
        directory = tmp_path / str(life)
        with Store.open(directory) as store:
            if backups:
                store.restorer.restore(chance.choice(backups), now)
            store.credentials.vault_to_write()
        for _ in range(10):
            with Store.open(directory) as store:
                count = store.counter.next()
            assert count > highest
            highest = count
            if not backups or chance.random() < 0.2:
                backups.append(Backup.of(snapshot.take(directory, None).contents, now))
        now += chance.choice([HOUR, HOUR, 400 * DAY])


def test_it_passes_a_key_that_was_restored_four_times_under_version_1():
    assert counter.after_restore(4096, NOW - DAY, NOW) > 4 * (2**25 + 365 * DAY)


@pytest.mark.parametrize("now", [0, NOW - 2 * DAY])
def test_with_a_clock_that_is_behind_it_leaps(now):
    ceiling = counter.after_restore(0, NOW, NOW)
    assert counter.after_restore(ceiling, NOW, now) >= ceiling + 2**25


def test_no_wrong_date_uses_it_up():
    for created, now in [(0, NOW), (2**33, NOW), (NOW, 2**40)]:
        assert counter.after_restore(2**29, created, now) <= 3 * 2**30
    with pytest.raises(StoreError, match="too high"):
        counter.after_restore(2**32 - 2**25, NOW, NOW)
