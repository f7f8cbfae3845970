"""Sealed records, as an application would use them."""

import contextlib

import pytest

from qey.shared.code import Code
from qey.shared.kinds import Purpose
from qey.storage.errors import Locked
from qey.storage.records import MAX_DATA_SIZE, MAX_HANDLE_SIZE, SealedRecord
from tests.support import vendor
from tests.support.rig import PIN, CoreRig

CODE = Code(b"c" * 20)
LARGEST = SealedRecord(b"h" * MAX_HANDLE_SIZE, "n" * 64, b"d" * MAX_DATA_SIZE, 5, b"a label")
HELD = [(LARGEST._replace(label=None), True)]


def records(key, purpose=Purpose.OTP):
    return key.store.records(purpose)


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as opened:
        yield lambda name, protect: opened.enter_context(
            contextlib.closing(CoreRig(tmp_path / name, protect, recovery=CODE.card_part()))
        )


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_they_are_sealed_replaced_backed_up_and_deleted_like_passkeys(start, protect):
    old, new = start("old", protect), start("new", protect)
    old.pin.set_pin(PIN)
    for record in (LARGEST._replace(data=b"earlier"), LARGEST):
        records(old).put(record)
    assert list(records(old)) == HELD and not list(records(old, Purpose.SETTING))
    old.replug()
    assert not list(records(old)) and records(old).labels() == {LARGEST.handle: b"a label"}
    with pytest.raises(Locked):
        records(old).put(LARGEST)
    vendor.restore(new, vendor.backup(old), CODE, pin=PIN)
    new.token()
    assert list(records(new)) == HELD and records(new).labels() == records(old).labels()
    records(new).delete(LARGEST.handle)
    assert not list(records(new)) and not records(new).labels()


@pytest.mark.parametrize("field", ["handle", "name", "data"])
def test_one_that_is_too_large_is_refused_before_anything_is_written(start, field):
    key, value = start("key", "file"), getattr(LARGEST, field)
    with pytest.raises(ValueError, match="does not fit"):
        records(key).put(LARGEST._replace(**{field: value + value[:1]}))
    assert key.store.empty
