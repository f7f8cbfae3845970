"""The laws of the merge, and that a history outlasts its way through a file or a store."""

import functools
import tempfile
from pathlib import Path

import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qey.shared.changes import Effect
from qey.shared.kinds import BY_NUMBER, Purpose, Tally
from qey.shared.limits import MOST_COVERED, hash_pin
from qey.shared.modes import FILE, MODES
from qey.shared.recovery_code import RecoveryCode
from qey.shared.summary import LATEST_TIME, Summary
from qey.storage.backups import archive
from qey.storage.backups.backup import Backup
from qey.storage.history import blobs, changes, keys, layout, policy
from qey.storage.history.items import Item
from qey.storage.history.merging import merge
from qey.storage.history.things import Thing
from qey.storage.medium.power import PowerUp
from qey.storage.store import Store
from tests.properties.histories import histories, is_retired, seeded
from tests.support.rig import PIN
from tests.support.vendor import NOW

CODE = RecoveryCode(b"c" * 20)
SUMMARY = Summary(bytes(8), bytes(8), "main", NOW, FILE, False, bytes(16), Tally(0))


def as_sets(history):
    """The order of the ring and of the items only serves to list them."""
    return history._replace(ring=frozenset(history.ring), items=dict(history.items))


def backup_of(history):
    return Backup(history, SUMMARY, frozenset(), False, len(PIN), False)


@seeded(60)
@given(histories, histories, histories)
def test_a_merge_is_commutative_associative_and_idempotent(a, b, c):
    assert as_sets(merge(a, b)) == as_sets(merge(b, a))
    assert as_sets(merge(merge(a, b), c)) == as_sets(merge(a, merge(b, c)))
    assert merge(a, a) == a
    assert merge(merge(a, b), b) == merge(merge(a, b), a) == merge(a, b)


@seeded(60)
@given(histories, histories)
def test_a_version_goes_if_and_only_if_it_was_deleted_or_edited(a, b):
    merged = merge(a, b)
    assert merged.items.keys() == a.items.keys() | b.items.keys()
    for key, item in merged.items.items():
        one, other = a.items.get(key, Item()), b.items.get(key, Item())
        assert item.versions == {
            each
            for each in one.versions | other.versions
            if not (is_retired(each.id, one) or is_retired(each.id, other))
        }
        assert item.counter == max(one.counter, other.counter)
    for secret in (*a.ring, *b.ring):
        [now] = (each for each in merged.ring if each.value == secret.value)
        assert now.exposed >= secret.exposed and now.level <= secret.level


@seeded(30)
@given(histories, histories)
def test_a_deletion_takes_only_what_its_key_had_seen(a, b):
    for key in a.items.keys() & b.items.keys():
        own, twins = a.items[key], b.items[key]
        both = own.joined(twins)
        assert not both.deleted().joined(own).joined(twins).versions
        edited = both.edited(b"later")
        assert edited.joined(own).joined(twins) == edited
        assert [it.value for it in edited.joined(both.deleted()).versions] == [b"later"]
        kept = own.kept().joined(both.deleted())
        assert {it.value for it in kept.versions} == {it.value for it in own.versions}


@seeded(50)
@given(st.lists(histories, min_size=2, max_size=3), st.randoms(use_true_random=True))
def test_what_a_key_shows_depends_on_no_order(several, chance):
    one = functools.reduce(merge, several).items
    chance.shuffle(several)
    other = [*functools.reduce(merge, several * 2).items.items()]
    chance.shuffle(other)
    in_use = {key for key in one if chance.random() < 0.3}
    assert layout.lay_out(one, in_use) == layout.lay_out(dict(other), in_use)
    assert sorted(layout.blob_entries(one)) == sorted(layout.blob_entries(dict(other)))
    for setting in policy.SETTINGS:
        assert policy.value_of(one, setting) == policy.value_of(dict(other), setting)


@seeded(60)
@given(histories)
def test_each_thing_gets_a_row_and_each_handle_one_row_in_use(history):
    shown = layout.lay_out(history.items)
    live = {key for key, item in history.items.items() if item.versions}
    assert shown.keys() == {key for key in live if key.startswith(keys.ROW)}
    handles = {key: (it.thing.rp_id_hash, it.thing.handle) for key, it in shown.items()}
    assert sorted(handles[key] for key in layout.in_use(shown)) == sorted({*handles.values()})
    assert layout.lay_out(history.items, layout.in_use(shown)) == shown


@seeded(60)
@given(histories, histories)
def test_an_update_names_each_secret_that_it_deletes(a, b):
    def secrets(shown):
        things = {key: each.thing for key, each in shown.items()}
        return {
            key: it.data[:34] if it.purpose is Purpose.OTP else it.id  # a copy has the same secret
            for key, it in things.items()
            if it.purpose is not Purpose.SETTING
        }

    before, merged = layout.lay_out(a.items), merge(a, b).items
    after = layout.lay_out(merged, layout.in_use(before))
    named = changes.between(a.items, before, merged, after).named
    deleted = {secrets(before)[each.item] for each in named if each.effect is Effect.DELETED}
    assert deleted == {*secrets(before).values()} - {*secrets(after).values()}


@seeded(30)
@given(histories)
def test_a_history_comes_back_from_its_file(history):
    for key, item in history.items.items():
        assert Item.from_plain(cbor2.loads(cbor2.dumps(item.to_plain()))) == item
        for _, value in item.versions if key.startswith(keys.ROW) else ():
            thing = Thing.decode(value)
            assert thing.encode() == value
            assert Thing.from_row(*thing.to_row(item.counter)) == (thing, item.counter)
    backup = backup_of(history)._replace(aside=frozenset([*history.items][:2]))
    opened = archive.open_backup(archive.seal_backup(backup, CODE.recipient()), CODE, "It")
    assert opened._replace(ids=(), summary=SUMMARY) == backup
    assert [*opened.history.items] == [*history.items]


@seeded(60)
@given(
    st.builds(
        SUMMARY._replace,
        key_name=st.text(max_size=16),
        created=st.integers(0, LATEST_TIME),
        mode=st.sampled_from([*MODES.values()]),
        partial=st.booleans(),
        covers=st.lists(st.binary(min_size=16, max_size=16), max_size=MOST_COVERED),
    ),
    st.lists(st.sampled_from([it for it in BY_NUMBER.values() if it is not Purpose.SETTING])),
)
def test_a_summary_comes_back(summary, purposes):
    decoded = Summary.decode(summary._replace(held=Tally.of_purposes(purposes)).encode())
    assert decoded._replace(held=summary.held) == summary
    assert all(decoded.held.of(each) == purposes.count(each) for each in BY_NUMBER.values())


VALUES = st.recursive(
    st.integers() | st.binary(max_size=300) | st.text() | st.floats() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(st.integers(), inner),
    max_leaves=6,
)


@seeded(60)
@given(st.lists(VALUES.map(cbor2.dumps), max_size=30), st.binary())
def test_the_entries_of_a_large_blob_array_come_back(entries, junk):
    assert blobs.entries_of(blobs.array_of(entries)) == entries
    of_junk = blobs.entries_of(junk + bytes(16))
    assert blobs.entries_of(blobs.array_of(of_junk)) == of_junk


@pytest.mark.usefixtures("cheap_pins")
@seeded(40)
@given(st.lists(histories, min_size=2, max_size=3))
def test_a_store_gives_back_the_history_that_a_restore_and_updates_wrote(several):
    def comparable(history):
        """A store keeps a counter only in a row."""
        items = {
            key: item if item.versions else item._replace(counter=0)
            for key, item in history.items.items()
        }
        return {each.value for each in history.ring}, items, history.knows_deletions

    def require_stored(store, history):
        read, expected = store.backups.take(NOW)[0].history, comparable(history)
        shown = layout.lay_out(history.items)  # in which copies of an account share their counter
        expected[1].update(
            {key: history.items[key]._replace(counter=it.counter) for key, it in shown.items()}
        )
        assert comparable(read) == expected
        return read

    with tempfile.TemporaryDirectory() as directory, Store.open(Path(directory)) as store:
        store.restorer.restore(backup_of(several[0]), NOW, CODE.recipient(), PIN)
        assert store.pin.attempt(hash_pin(PIN), PowerUp())
        held = require_stored(store, several[0])
        for each in several[1:]:
            store.twins.plan(backup_of(each)).carry_out(NOW)
            held = require_stored(store, merge(held, each))
