"""What voids a listing or a page of the screen, and what leaves it valid."""

import contextlib

import pytest

from qey.shared.kinds import Purpose
from qey.shared.limits import hash_pin
from qey.shared.recovery_code import RecoveryCode
from qey.storage.contents.records import SealedRecord
from tests.support import vendor
from tests.support.rig import PIN, CoreRig

RECORD = SealedRecord(b"handle", "name", b"secret", label=b"label")


@pytest.fixture
def key(tmp_path):
    recipient = RecoveryCode(b"c" * 20).recipient()
    with contextlib.closing(CoreRig(tmp_path, "file", recovery=recipient)) as key:
        key.pin.set_pin(PIN)
        key.store.records(Purpose.OTP).put(RECORD)
        yield key


VOIDING = {
    "a new passkey": lambda key: key.passkey(),
    "a counted record": lambda key: key.store.records(Purpose.OTP).count_on(RECORD),
    "a deleted record": lambda key: key.store.records(Purpose.OTP).delete(RECORD.handle),
    "a setting": lambda key: key.store.policy.toggle_always_uv(),
    "a recovery code": lambda key: key.store.recovery_codes.keep(
        RecoveryCode(b"d" * 20).recipient()
    ),
    "a wrong PIN": lambda key: key.core.pin.attempt(hash_pin("not the PIN")),
    "a lock": lambda key: key.store.pin.lock(),
    "a withdrawal": lambda key: key.core.withdraw_permissions(),
    "a fault": lambda key: key.core.report_fault("The card has failed."),
}
ROUTINE = {
    "the right PIN": lambda key: key.token(),
    "a second factor": lambda key: key.sign_in(key.register()),
    "a first U2F credential": lambda key: key.store.counter.note_counting_id(),
    "a block of the counter": lambda key: key.store.counter.next(),
    "announcing the lock": lambda key: key.store.policy.announce_lock(),
    "a new label": lambda key: key.store.records(Purpose.OTP).relabel(RECORD.handle, b"other"),
    "a backup": vendor.backup,
}


@pytest.mark.parametrize("event", [*VOIDING, *ROUTINE])
def test_only_what_outdates_a_listing_counts(key, event):
    before = key.core.changes
    (VOIDING | ROUTINE)[event](key)
    assert (key.core.changes != before) == (event in VOIDING)


def test_an_unlock_counts(key):
    key.replug()
    before = key.core.changes
    key.token()
    assert key.core.changes != before
